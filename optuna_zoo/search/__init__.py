"""The whole search: budget, storage and the final fit."""

from optuna_zoo.search.estimator import ZooSearchCV, tune

__all__ = ["ZooSearchCV", "tune"]
