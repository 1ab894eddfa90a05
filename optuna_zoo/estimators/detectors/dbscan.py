"""DBSCAN's noise points, with a score for any row."""

import copy
from typing import Self

import numpy as np

from optuna_zoo._types import Table
from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, positional, whole
from optuna_zoo.estimators.detectors.base import Detector
from optuna_zoo.estimators.detectors.neighbours import METRICS, index_of, neighbours, not_copied


@parameters
class DBSCANDetector(Detector):
    """Scores a row by minus the smallest `eps` at which DBSCAN would not call it noise.

    One exact copy of the row among the training rows stands for the row itself, so on those rows the
    anomalies are exactly DBSCAN's noise.

    Args:
        eps: The radius, in the units of `X`. None takes the one that flags `contamination` of the rows.
        min_samples: A core row has this many rows within `eps`, itself included.
        metric: "euclidean", "manhattan" or "chebyshev".
        border: Rows within `eps` of a core row are normal. Without it only core rows are, and the score
            is minus the distance to neighbour number `min_samples - 1`.
        contamination: The share of the training rows that is flagged when `eps` is None.
        max_samples: The most rows to keep; None for all. With `eps` given, `min_samples` shrinks with the
            sample, so that it asks for the same density.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import DBSCANDetector
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> DBSCANDetector(random_state=0).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    eps: float | None = positional(optional(number(None)))
    min_samples: int = whole(10, least=2)
    metric: str = one_of(*METRICS)
    border: bool = one_of(True, False)
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(4000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        others = round((self.min_samples - 1) * (1 if self.eps is None else self.sampled_share_))
        self.n_neighbors_ = int(np.clip(others, 1, len(X) - 1))
        self.rows_, self.index_ = X, index_of(X, self.metric)
        if self.border:
            self.core_distances_ = neighbours(self.index_, X, self.n_neighbors_)[0][:, -1]

    def _without(self, X: np.ndarray) -> Self:
        other, kept = copy.copy(self), not_copied(self.rows_, X)
        other.index_ = index_of(self.rows_[kept], self.metric)
        if self.border:
            other.core_distances_ = self.core_distances_[kept]
        return other

    def _values_a_row(self) -> int:
        return self.n_neighbors_

    def _score(self, X: np.ndarray) -> np.ndarray:
        distances, rows = neighbours(self.index_, X, self.n_neighbors_)
        radius = distances[:, -1]
        if self.border:
            radius = np.minimum(radius, np.maximum(distances, self.core_distances_[rows]).min(axis=1))
        return -radius

    def _offset(self, X: Table, rng: np.random.RandomState) -> float:
        return super()._offset(X, rng) if self.eps is None else -float(self.eps)
