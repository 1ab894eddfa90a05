"""DBSCAN's noise points."""

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.neighbors import NearestNeighbors

from optuna_zoo._types import Params
from optuna_zoo.data.table import random_rows
from optuna_zoo.estimators.detectors.dbscan import DBSCANDetector
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import LOOPED_COLUMNS, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class Noise(Family):
    name = "dbscan"
    estimators = {"anomaly": (DBSCANDetector, DBSCAN)}
    max_rows, fit_growth, cheap_work = 4000, 2.0, 3e5

    def space(self, data: DataProfile) -> Space:
        if isinstance(data.model, DBSCAN):
            # Here eps also shapes the score, the distance to a core row.
            min_samples = Int(2, data.rows_over(10, 3, 50), log=True)
            return Space(eps=Float(*self._radii(data), log=True), min_samples=min_samples, **scaler(data))
        free = "eps" not in data.given  # A radius is in the unit of one metric and one scaler.
        both_norms = free and data.n_columns <= LOOPED_COLUMNS
        return Space(
            min_samples=Int(2, data.rows_over(3, 3, 300), log=True),
            border=Choice([False, True]),
            **({"metric": Choice(["euclidean", "manhattan"])} if both_norms else {}),
            **(flagged_share(data) | scaler(data) if free else {}),
        )

    def _radii(self, data: DataProfile) -> tuple[float, float]:
        """From where half of the rows are core rows to where all are."""
        model, X = data.model, data.matrix
        X = X[random_rows(X, min(data.n_rows, 4000))]
        index = NearestNeighbors(metric=model.metric, p=model.p or 2, metric_params=model.metric_params)
        radii = index.fit(X).kneighbors(X[:500], min(5, X.shape[0]))[0][:, -1]
        widest = 1.5 * radii.max() or 1.0
        return float(np.median(radii)) or widest / 100, widest

    def first_trials(self, data: DataProfile) -> list[Params]:
        if isinstance(data.model, DBSCAN):
            low, high = self._radii(data)
            return [{"eps": low * (high / low) ** part, "min_samples": 5} for part in (0.5, 0.2, 0.8)]
        near, far = {"min_samples": 4}, {"min_samples": data.rows_over(20, 5, 200), "metric": "manhattan"}
        return first(
            data,
            labelled=[{**near, "scaler": name} for name in ("whitened", "minmax", "robust")],
            unlabelled=[{**far, "scaler": name} for name in ("minmax", "standard", "robust")],
        )
