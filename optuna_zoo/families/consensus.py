"""The ensemble that a search without labels measures its trials against."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import cleans, first, flagged_share
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Int, Space


class Ensemble(Family):
    """Each member scales the columns in its own way, so no scaler is searched."""

    name = "consensus"
    estimators = {"anomaly": Consensus}
    max_rows, fit_growth, cheap_work = 1000, 1.5, 5e5

    def space(self, data: DataProfile) -> Space:
        if data.by_agreement and not (data.nested or data.given):  # No setting can beat the reference itself.
            return Space()
        return Space(
            n_neighbors=Int(1, data.rows_over(10, 5, 50), log=True),
            support_fraction=Float(0.5, 1.0),
            **flagged_share(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        if cleans(data):
            return first(data, labelled=[], unlabelled=[{}])
        return [{"support_fraction": 1.0}] if data.labelled else []
