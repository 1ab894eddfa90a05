"""Boosted trees for many known anomalies."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.learners.supervised import SupervisedDetector
from optuna_zoo.families._detector import LearnerFamily, flagged_share
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class Supervised(LearnerFamily):
    """The rounds are fixed, and the learning rate sets how far they go."""

    name = "supervised"
    estimators = {"anomaly": SupervisedDetector}
    max_rows = 30_000

    def space(self, data: DataProfile) -> Space:
        return Space(
            learning_rate=Float(0.015, 0.2, log=True),
            num_leaves=Int(4, 64, log=True),
            min_child_samples=Int(3, data.rows_over(10, 20, 60), log=True),
            colsample_bytree=Float(0.2, 1.0),
            tree_weight=Float(0.5, 20.0, log=True),
            stacked=Choice([True, False]),
            **flagged_share(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"tree_weight": 12.0, "num_leaves": 31, "stacked": False}, {"tree_weight": 0.7}]
