"""Networks in PyTorch, as scikit-learn estimators."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "The neural and semi-supervised models need PyTorch. Install the extra `torch`, as in "
        '`pip install ".[torch]"` in a clone, or run `pip install torch`.'
    ) from error

from optuna_zoo.estimators.neural.dual_student import DualStudent
from optuna_zoo.estimators.neural.fast_swa import FastSWA
from optuna_zoo.estimators.neural.mean_teacher import MeanTeacher
from optuna_zoo.estimators.neural.mixmatch import MixMatch
from optuna_zoo.estimators.neural.neural_net import NeuralNetClassifier, NeuralNetRegressor
from optuna_zoo.estimators.neural.pi_model import PiModel
from optuna_zoo.estimators.neural.recurrent import LSTMClassifier, LSTMRegressor, RNNClassifier, RNNRegressor
from optuna_zoo.estimators.neural.temporal_ensembling import TemporalEnsembling
from optuna_zoo.estimators.neural.vat import VAT

__all__ = [
    "VAT",
    "DualStudent",
    "FastSWA",
    "LSTMClassifier",
    "LSTMRegressor",
    "MeanTeacher",
    "MixMatch",
    "NeuralNetClassifier",
    "NeuralNetRegressor",
    "PiModel",
    "RNNClassifier",
    "RNNRegressor",
    "TemporalEnsembling",
]
