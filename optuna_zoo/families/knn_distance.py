"""The distance to the nearest rows."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import LOOPED_COLUMNS, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class NeighbourDistance(Family):
    name = "knn_distance"
    estimators = {"anomaly": KNNDistanceDetector}
    max_rows, fit_growth, cheap_work = 4000, 2.0, 3e5

    def space(self, data: DataProfile) -> Space:
        return Space(
            n_neighbors=Int(1, data.rows_over(4, 2, 200), log=True),
            method=Choice(["largest", "mean"]),
            support_fraction=Float(0.5, 1.0),
            **({"metric": Choice(["euclidean", "manhattan"])} if data.n_columns <= LOOPED_COLUMNS else {}),
            **flagged_share(data),
            **scaler(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        near = {"n_neighbors": 3, "method": "mean"}
        central = {"n_neighbors": 5, "method": "mean", "support_fraction": 0.7}
        return first(
            data,
            labelled=[
                {**near, "scaler": "whitened"},
                {**central, "scaler": "minmax"},
                {**near, "scaler": "robust"},
            ],
            unlabelled=[{**central, "scaler": "minmax"}, {**central, "metric": "manhattan"}],
        )
