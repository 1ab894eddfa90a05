"""ECOD: how far out each column's value lies."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.ecod import ECODDetector
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Space


class Tails(Family):
    name = "ecod"
    estimators = {"anomaly": ECODDetector}
    max_rows, fit_growth, cheap_work = 10_000, 1.1, 1e6

    def space(self, data: DataProfile) -> Space:
        return Space(
            tails=Choice(["both", "skewed"]),
            # With no labels, nothing would show that a low weight misses far values.
            distance_weight=Float(0.0 if data.labelled else 2.0, 8.0),
            **flagged_share(data),
            **scaler(data, ["standard", "whitened"]),  # Its ranks ignore each column's unit.
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        whitened = {"scaler": "whitened"}
        return first(data, labelled=[whitened, {"tails": "skewed"}], unlabelled=[whitened])
