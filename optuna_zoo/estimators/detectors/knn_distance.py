"""The distance to the nearest training rows."""

import copy
import math
from typing import Self

import numpy as np

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, positional, whole
from optuna_zoo.estimators.detectors.base import Detector, central_rows, sample_rows
from optuna_zoo.estimators.detectors.neighbours import METRICS, index_of, neighbours, not_copied

_CROWD_ROWS = 500  # A sample of this many tells how crowded a row's surroundings are.
_CROWD_SHARE = 0.05  # A group of anomalies smaller than this share of the rows is no crowd.


@parameters
class KNNDistanceDetector(Detector):
    """Scores a row by minus its distance to its nearest training rows, leaving out one exact copy of it.

    Args:
        n_neighbors: How many neighbours count.
        method: "largest" takes the farthest of them, "mean" their mean distance.
        metric: "euclidean", "manhattan" or "chebyshev".
        support_fraction: Below 1, only this share of the training rows can be neighbours: those nearest to
            a twentieth of the others. Anomalies among the training rows then do not vouch for each other.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to keep; None for all.

    Examples:
        >>> from optuna_zoo.estimators import KNNDistanceDetector
        >>> detector = KNNDistanceDetector(n_neighbors=1).fit([[0.0], [1.0], [2.0]])
        >>> detector.score_samples([[1.5], [9.0]]).tolist()
        [-0.5, -7.0]
    """

    n_neighbors: int = positional(whole(5))
    method: str = one_of("largest", "mean")
    metric: str = one_of(*METRICS)
    support_fraction: float = number(1.0, "[0.5, 1]")
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(4000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        if self.support_fraction < 1:
            crowd = sample_rows(X, _CROWD_ROWS, rng)
            reach = math.ceil(_CROWD_SHARE * len(crowd))
            remoteness = neighbours(index_of(crowd, self.metric), X, reach)[0][:, -1]
            X = X[central_rows(X, remoteness, self.support_fraction)]
        self.rows_, self.index_ = X, index_of(X, self.metric)

    def _without(self, X: np.ndarray) -> Self:
        other = copy.copy(self)
        other.index_ = index_of(self.rows_[not_copied(self.rows_, X)], self.metric)
        return other

    def _values_a_row(self) -> int:
        return self.n_neighbors

    def _score(self, X: np.ndarray) -> np.ndarray:
        distances = neighbours(self.index_, X, self.n_neighbors)[0]
        return -(distances[:, -1] if self.method == "largest" else distances.mean(axis=1))
