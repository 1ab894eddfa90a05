"""Smooth learners for a handful of known anomalies."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.learners.positive_unlabelled import PositiveUnlabelledDetector
from optuna_zoo.families._detector import LearnerFamily, flagged_share
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class PositiveUnlabelled(LearnerFamily):
    """The ranges are narrow, since a few anomalies would often pick a bad setting by chance."""

    name = "positive_unlabelled"
    estimators = {"anomaly": PositiveUnlabelledDetector}
    max_rows = 10_000

    def space(self, data: DataProfile) -> Space:
        return Space(
            C=Float(0.05, 3.0, log=True),
            gamma=Float(0.2, 2.0, log=True),
            num_leaves=Int(4, 32, log=True),
            stacked=Choice([True, False]),
            **flagged_share(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"stacked": False}, {"C": 1.5, "gamma": 1.0, "num_leaves": 24}]
