"""The anomaly detectors that scikit-learn lacks."""

from optuna_zoo.estimators.detectors.autoencoder import AutoencoderDetector
from optuna_zoo.estimators.detectors.dbscan import DBSCANDetector
from optuna_zoo.estimators.detectors.ecod import ECODDetector
from optuna_zoo.estimators.detectors.gaussian import GaussianDetector
from optuna_zoo.estimators.detectors.gaussian_mixture import GaussianMixtureDetector
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.estimators.detectors.parzen import ParzenDetector
from optuna_zoo.estimators.detectors.svdd import SVDD

__all__ = [
    "SVDD",
    "AutoencoderDetector",
    "DBSCANDetector",
    "ECODDetector",
    "GaussianDetector",
    "GaussianMixtureDetector",
    "KNNDistanceDetector",
    "ParzenDetector",
]
