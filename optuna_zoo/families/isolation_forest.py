"""Isolation forests."""

from sklearn.ensemble import IsolationForest

from optuna_zoo._types import Params
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Int, Space


class Isolation(Family):
    """More trees only help, so their number is not searched."""

    name = "isolation_forest"
    estimators = {"anomaly": IsolationForest}
    max_rows, fit_growth, cheap_work = 20_000, 1.0, 1e6

    def space(self, data: DataProfile) -> Space:
        return Space(
            max_samples=Int(data.rows_over(4, 2, 16), data.rows_over(1, 2, 4096), log=True),
            **({"max_features": Float(0.1, 1.0)} if data.n_columns > 1 else {}),
            **flagged_share(data),
            **scaler(data, ["standard", "whitened"]),  # Its cuts ignore each column's unit.
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        whitened = {"max_samples": 256, "max_features": 1.0, "scaler": "whitened"}
        deep = {"max_samples": 2048, "max_features": 1.0}
        return first(data, labelled=[whitened, deep, whitened | deep], unlabelled=[deep, whitened])

    def default_position(self, data: DataProfile) -> Params:
        return {"max_samples": 256}
