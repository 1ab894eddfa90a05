"""Plain scikit-learn estimators that work without tuning. Each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # For editors, type checkers and the API reference.
    from optuna_zoo.data.choices import Choices as Choices
    from optuna_zoo.data.features import AsGiven as AsGiven
    from optuna_zoo.data.features import TablePreparer as TablePreparer
    from optuna_zoo.data.gaps import AnomalyCoder as AnomalyCoder
    from optuna_zoo.data.gaps import PartialLabelCoder as PartialLabelCoder
    from optuna_zoo.data.relevance import Relevance as Relevance
    from optuna_zoo.data.schema import Schema as Schema
    from optuna_zoo.data.skew import SkewedTarget as SkewedTarget
    from optuna_zoo.data.survival import SurvivalTarget as SurvivalTarget
    from optuna_zoo.data.target import LabelCoder as LabelCoder
    from optuna_zoo.data.target import NoTarget as NoTarget
    from optuna_zoo.data.target import TargetScaler as TargetScaler
    from optuna_zoo.estimators.detectors.autoencoder import AutoencoderDetector as AutoencoderDetector
    from optuna_zoo.estimators.detectors.cleaning import WithoutOutliers as WithoutOutliers
    from optuna_zoo.estimators.detectors.consensus import Consensus as Consensus
    from optuna_zoo.estimators.detectors.dbscan import DBSCANDetector as DBSCANDetector
    from optuna_zoo.estimators.detectors.ecod import ECODDetector as ECODDetector
    from optuna_zoo.estimators.detectors.gaussian import GaussianDetector as GaussianDetector
    from optuna_zoo.estimators.detectors.gaussian_mixture import (
        GaussianMixtureDetector as GaussianMixtureDetector,
    )
    from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector as KNNDistanceDetector
    from optuna_zoo.estimators.detectors.parzen import ParzenDetector as ParzenDetector
    from optuna_zoo.estimators.detectors.svdd import SVDD as SVDD
    from optuna_zoo.estimators.kernels.landmark_svm import LandmarkSVC as LandmarkSVC
    from optuna_zoo.estimators.kernels.landmark_svm import LandmarkSVR as LandmarkSVR
    from optuna_zoo.estimators.kernels.laplace_kernel import (
        LaplaceKernelClassifier as LaplaceKernelClassifier,
    )
    from optuna_zoo.estimators.kernels.laplace_kernel import LaplaceKernelRegressor as LaplaceKernelRegressor
    from optuna_zoo.estimators.kernels.polynomial import PolynomialClassifier as PolynomialClassifier
    from optuna_zoo.estimators.kernels.polynomial import PolynomialRegressor as PolynomialRegressor
    from optuna_zoo.estimators.kernels.string_svm import StringSVC as StringSVC
    from optuna_zoo.estimators.kernels.string_svm import StringSVR as StringSVR
    from optuna_zoo.estimators.learners.positive_unlabelled import (
        PositiveUnlabelledDetector as PositiveUnlabelledDetector,
    )
    from optuna_zoo.estimators.learners.supervised import SupervisedDetector as SupervisedDetector
    from optuna_zoo.estimators.linear.class_means import ClassMeansClassifier as ClassMeansClassifier
    from optuna_zoo.estimators.linear.cox import CoxRegression as CoxRegression
    from optuna_zoo.estimators.linear.discriminant import DiscriminantClassifier as DiscriminantClassifier
    from optuna_zoo.estimators.neural.dual_student import DualStudent as DualStudent
    from optuna_zoo.estimators.neural.fast_swa import FastSWA as FastSWA
    from optuna_zoo.estimators.neural.mean_teacher import MeanTeacher as MeanTeacher
    from optuna_zoo.estimators.neural.mixmatch import MixMatch as MixMatch
    from optuna_zoo.estimators.neural.neural_net import NeuralNetClassifier as NeuralNetClassifier
    from optuna_zoo.estimators.neural.neural_net import NeuralNetRegressor as NeuralNetRegressor
    from optuna_zoo.estimators.neural.pi_model import PiModel as PiModel
    from optuna_zoo.estimators.neural.recurrent import LSTMClassifier as LSTMClassifier
    from optuna_zoo.estimators.neural.recurrent import LSTMRegressor as LSTMRegressor
    from optuna_zoo.estimators.neural.recurrent import RNNClassifier as RNNClassifier
    from optuna_zoo.estimators.neural.recurrent import RNNRegressor as RNNRegressor
    from optuna_zoo.estimators.neural.temporal_ensembling import TemporalEnsembling as TemporalEnsembling
    from optuna_zoo.estimators.neural.vat import VAT as VAT
    from optuna_zoo.estimators.per_label import PerLabelClassifier as PerLabelClassifier
    from optuna_zoo.estimators.reduction.genetic_selection import (
        GeneticFeatureSelector as GeneticFeatureSelector,
    )
    from optuna_zoo.estimators.reduction.mds import MDS as MDS
    from optuna_zoo.model.anomaly.blend import DetectorBlend as DetectorBlend
    from optuna_zoo.model.anomaly.detector import PreparedDetector as PreparedDetector
    from optuna_zoo.model.blend import Blend as Blend
    from optuna_zoo.model.fold_average import FoldAverage as FoldAverage
    from optuna_zoo.model.output.shift import QuantileShift as QuantileShift
    from optuna_zoo.model.prepared import PreparedModel as PreparedModel
    from optuna_zoo.model.reducer import PreparedReducer as PreparedReducer

_MODULES = {
    ".data.choices": "Choices",
    ".data.features": "AsGiven TablePreparer",
    ".data.gaps": "AnomalyCoder PartialLabelCoder",
    ".data.relevance": "Relevance",
    ".data.schema": "Schema",
    ".data.skew": "SkewedTarget",
    ".data.survival": "SurvivalTarget",
    ".data.target": "LabelCoder NoTarget TargetScaler",
    ".model.prepared": "PreparedModel",
    ".model.anomaly.detector": "PreparedDetector",
    ".model.reducer": "PreparedReducer",
    ".model.output.shift": "QuantileShift",
    ".model.blend": "Blend",
    "linear.class_means": "ClassMeansClassifier",
    "per_label": "PerLabelClassifier",
    "linear.cox": "CoxRegression",
    "linear.discriminant": "DiscriminantClassifier",
    "kernels.laplace_kernel": "LaplaceKernelClassifier LaplaceKernelRegressor",
    ".model.fold_average": "FoldAverage",
    ".model.anomaly.blend": "DetectorBlend",
    "detectors.autoencoder": "AutoencoderDetector",
    "detectors.dbscan": "DBSCANDetector",
    "detectors.ecod": "ECODDetector",
    "detectors.gaussian": "GaussianDetector",
    "detectors.gaussian_mixture": "GaussianMixtureDetector",
    "detectors.knn_distance": "KNNDistanceDetector",
    "detectors.parzen": "ParzenDetector",
    "detectors.svdd": "SVDD",
    "detectors.consensus": "Consensus",
    "learners.positive_unlabelled": "PositiveUnlabelledDetector",
    "learners.supervised": "SupervisedDetector",
    "detectors.cleaning": "WithoutOutliers",
    "reduction.mds": "MDS",
    "reduction.genetic_selection": "GeneticFeatureSelector",
    "kernels.polynomial": "PolynomialClassifier PolynomialRegressor",
    "kernels.landmark_svm": "LandmarkSVC LandmarkSVR",
    "kernels.string_svm": "StringSVC StringSVR",
}
_NEURAL = {
    "neural.neural_net": "NeuralNetClassifier NeuralNetRegressor",
    "neural.recurrent": "RNNClassifier RNNRegressor LSTMClassifier LSTMRegressor",
    "neural.pi_model": "PiModel",
    "neural.temporal_ensembling": "TemporalEnsembling",
    "neural.mean_teacher": "MeanTeacher",
    "neural.dual_student": "DualStudent",
    "neural.fast_swa": "FastSWA",
    "neural.vat": "VAT",
    "neural.mixmatch": "MixMatch",
}
_HOMES = {name: module for module, names in (_MODULES | _NEURAL).items() for name in names.split()}

if not TYPE_CHECKING:
    # `import *` needs no PyTorch.
    __all__ = [name for names in _MODULES.values() for name in names.split()]

    def __getattr__(name: str) -> type:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
