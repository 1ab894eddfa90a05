"""Detectors that learn from known anomalies, and still catch other kinds."""

from optuna_zoo.estimators.learners.base import Learner
from optuna_zoo.estimators.learners.positive_unlabelled import PositiveUnlabelledDetector
from optuna_zoo.estimators.learners.supervised import SupervisedDetector

__all__ = ["Learner", "PositiveUnlabelledDetector", "SupervisedDetector"]
