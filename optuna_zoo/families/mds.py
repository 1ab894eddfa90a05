"""Multidimensional scaling."""

import numpy as np
from scipy.spatial.distance import pdist

from optuna_zoo._types import Estimator, Params, Table
from optuna_zoo.data.features import Preparation
from optuna_zoo.estimators.reduction.likelihood import sample_rows, share_a_unit
from optuna_zoo.estimators.reduction.mds import MDS
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Int, Space

_PRICE = 0.05  # Times log(dimensions): twice as many must lower the stress by 0.035.


def _most_dimensions(data: DataProfile) -> int:
    return max(2, min(data.n_columns, data.n_rows - 1, 100))


class MDSFamily(Family):
    name = "mds"
    estimators = {"reduction": MDS}
    preparation = Preparation(keeps_units=share_a_unit)
    score_name = "neg_penalised_stress"
    fit_growth = 1.0
    cheap_work = 1e4

    def space(self, data: DataProfile) -> Space:
        if data.given.get("metric") == "precomputed":
            raise ValueError(
                "Folds split the rows only, so mds cannot be tuned on distances. Pass the table."
            )
        nodes = {
            "n_components": Int(1, _most_dimensions(data), log=True),
            "method": Choice(["classical", "stress"]),
        }
        if data.task == "reduction":  # The metric defines the score, so it is not searched.
            return Space(nodes)
        return Space(nodes, metric=Choice(["euclidean", "manhattan", "cosine"]))

    def first_trials(self, data: DataProfile) -> list[Params]:
        """The dimensions at which a classical map of a sample scores best, once stretched to fit."""
        most = _most_dimensions(data)
        if data.task != "reduction":
            return [{"n_components": count} for count in (most, most // 3)]
        places = MDS(most, random_state=0).fit_transform(sample_rows(data.matrix, 200))
        maps = np.sqrt(np.cumsum([pdist(column[:, None], "sqeuclidean") for column in places.T], axis=0))
        maps /= np.linalg.norm(maps, axis=1, keepdims=True).clip(min=1e-300)
        stress = np.sqrt(np.maximum(1 - (maps @ maps[-1]) ** 2, 0))
        best = np.argsort(stress + _PRICE * np.log(np.arange(1, most + 1)))[:3] + 1
        return [
            {"n_components": int(k), "method": method} for k in best for method in ("classical", "stress")
        ]

    def held_out_score(self, model: Estimator, X: Table) -> float:
        return float(model.score(X) - _PRICE * np.log(model.n_components))
