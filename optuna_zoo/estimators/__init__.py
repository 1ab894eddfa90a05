"""Plain scikit-learn estimators that work without tuning. Each is imported when it is first used."""

import importlib
from typing import Any

_MODULES = {
    ".data.choices": "Choices",
    ".data.features": "AsGiven TablePreparer",
    ".data.gaps": "AnomalyCoder PartialLabelCoder",
    ".data.schema": "Schema",
    ".data.skew": "SkewedTarget",
    ".data.target": "LabelCoder NoTarget TargetScaler",
    "prepared": "PreparedModel",
    "prepared_detector": "PreparedDetector",
    "prepared_reducer": "PreparedReducer",
    "blend": "Blend",
    "class_means": "ClassMeansClassifier",
    "fold_average": "FoldAverage",
    "detector_blend": "DetectorBlend",
    "detectors": "AutoencoderDetector DBSCANDetector ECODDetector GaussianDetector GaussianMixtureDetector "
    "KNNDistanceDetector ParzenDetector SVDD",
    "consensus": "Consensus",
    "learners": "PositiveUnlabelledDetector SupervisedDetector",
    "cleaning": "WithoutOutliers",
    "mds": "MDS",
    "genetic_selection": "GeneticFeatureSelector",
    "polynomial": "PolynomialClassifier PolynomialRegressor",
    "landmark_svm": "LandmarkSVC LandmarkSVR",
    "string_svm": "StringSVC StringSVR",
}
_NEURAL = (
    "NeuralNetClassifier NeuralNetRegressor RNNClassifier RNNRegressor LSTMClassifier LSTMRegressor "
    "PiModel TemporalEnsembling MeanTeacher DualStudent FastSWA VAT MixMatch"
)
_HOMES = {
    name: module for module, names in (_MODULES | {"neural": _NEURAL}).items() for name in names.split()
}

__all__ = [name for names in _MODULES.values() for name in names.split()]  # `import *` needs no PyTorch.


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
