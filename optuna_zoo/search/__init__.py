"""The whole search: budget, storage and the final fit."""

from optuna_zoo.search.estimator import ZooSearchCV
from optuna_zoo.search.tuning import tune

__all__ = ["ZooSearchCV", "tune"]
