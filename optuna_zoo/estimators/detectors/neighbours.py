"""Nearest neighbours among which a training row does not count itself."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from optuna_zoo.estimators.detectors.base import rounding

METRICS = ("euclidean", "manhattan", "chebyshev")
_TREE_COLUMNS = 6  # Beyond these, a tree is slower than comparing all rows.


def index_of(X: np.ndarray, metric: str = "euclidean") -> NearestNeighbors:
    algorithm = "kd_tree" if X.shape[1] <= _TREE_COLUMNS else "brute"
    return NearestNeighbors(metric=metric, algorithm=algorithm).fit(X)


def neighbours(index: NearestNeighbors, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of up to `k` neighbours, less one exact copy if the index has others."""
    if index.n_samples_fit_ == 1:
        return index.kneighbors(X, 1)
    distances, rows = index.kneighbors(X, min(k + 1, index.n_samples_fit_))
    distances[distances**2 <= rounding(X)[:, None]] = 0
    copied = distances[:, :1] == 0
    return np.where(copied, distances[:, 1:], distances[:, :-1]), np.where(copied, rows[:, 1:], rows[:, :-1])


def not_copied(rows: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Which of `rows` are left once one copy of each row of `X` is taken out; all, if too few would be."""
    distances, nearest = index_of(rows).kneighbors(X, 1)
    kept = ~np.isin(np.arange(len(rows)), nearest[distances[:, 0] ** 2 <= rounding(X)])
    return kept if kept.sum() >= max(2, len(rows) / 2) else np.ones(len(rows), dtype=bool)
