"""The local outlier factor."""

from sklearn.neighbors import LocalOutlierFactor

from optuna_zoo._types import Params
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import LOOPED_COLUMNS, cleans, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Int, Space


class LOF(Family):
    name = "lof"
    estimators = {"anomaly": LocalOutlierFactor}
    max_rows, fit_growth, cheap_work = 4000, 2.0, 3e5

    def space(self, data: DataProfile) -> Space:
        both_norms = "metric" not in data.given and data.n_columns <= LOOPED_COLUMNS
        return Space(
            n_neighbors=Int(2, data.rows_over(2, 3, 300), log=True),
            **({"p": Choice([2, 1])} if both_norms else {}),
            **flagged_share(data),
            **scaler(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        near, far = {"n_neighbors": 20}, {"n_neighbors": 100}
        return first(
            data,
            labelled=[
                {**near, "scaler": "whitened"},
                {**far, "scaler": "minmax"},
                {**near, "scaler": "minmax"},
            ],
            unlabelled=[{**far, "scaler": "whitened"}, far],
        )

    def settings(self, data: DataProfile) -> Params:
        # Cleaning judges the training rows, which `novelty` would make their own neighbours.
        # Beyond a few columns a tree is slower than comparing all rows.
        return {"novelty": not cleans(data), **({"algorithm": "brute"} if data.n_columns > 6 else {})}
