"""Nearest neighbours."""

import sklearn
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Int, Space


class KNN(Family):
    name = "knn"
    portfolio = learned("knn")
    estimators = {"classification": KNeighborsClassifier, "regression": KNeighborsRegressor}
    # Older releases fail on text labels under the Manhattan distance.
    preparation = Preparation(encode_labels=sklearn.__version__.startswith(("1.6.", "1.7.", "1.8.")))
    max_rows = 10_000  # Scoring compares every validation row with every training row.
    cheap_work = 1e5

    def space(self, data: DataProfile) -> Space:
        return Space(
            n_neighbors=Int(1, data.rows_over(3, 1, 300), log=True),
            weights=Choice(["uniform", "distance"]),
            **({} if "metric" in data.given else {"p": Choice([2, 1])}),
        )

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return times(setting, n_neighbors=data.n_rows**0.5)
