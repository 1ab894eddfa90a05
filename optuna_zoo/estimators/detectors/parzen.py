"""Parzen windows."""

import copy
from typing import Self

import numpy as np
from scipy.special import gammaln
from sklearn.metrics.pairwise import euclidean_distances

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.detectors.base import Detector, rounding, total_variance
from optuna_zoo.estimators.detectors.neighbours import not_copied

KERNELS = ("gaussian", "exponential", "cauchy")


@parameters
class ParzenDetector(Detector):
    """Scores a row by the log of a kernel density estimate, which leaves out one exact copy of the row.

    Args:
        kernel: "gaussian", "exponential" or "cauchy". None of them ends, so remote rows keep their order.
        width: The bandwidth, as a share of the rows' root mean square distance from their centre.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to keep; None for all.

    Attributes:
        bandwidth_: The bandwidth in the units of `X`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import ParzenDetector
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> ParzenDetector(random_state=0).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    kernel: str = one_of(*KERNELS)
    width: float = number(0.25)
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(2000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        self.bandwidth_ = self.width * total_variance(X) ** 0.5
        self.rows_ = X / self.bandwidth_
        self.squared_norms_ = np.square(self.rows_).sum(axis=1)

    def _without(self, X: np.ndarray) -> Self:
        other, kept = copy.copy(self), not_copied(self.rows_, X / self.bandwidth_)
        other.rows_, other.squared_norms_ = self.rows_[kept], self.squared_norms_[kept]
        return other

    def _values_a_row(self) -> int:
        return len(self.rows_)

    def _log_kernel(self, squares: np.ndarray) -> tuple[np.ndarray, float]:
        """The log kernel, written over the squared distances, and the log of its integral."""
        columns = len(self.centre_)
        if self.kernel == "gaussian":
            return np.multiply(squares, -0.5, out=squares), columns / 2 * np.log(2 * np.pi)
        if self.kernel == "exponential":
            log_sphere = np.log(2) + columns / 2 * np.log(np.pi) - gammaln(columns / 2)
            return np.negative(np.sqrt(squares, out=squares), out=squares), log_sphere + gammaln(columns)
        power = (columns + 1) / 2
        logs = np.multiply(np.log1p(squares, out=squares), -power, out=squares)
        return logs, power * np.log(np.pi) - gammaln(power)

    def _score(self, X: np.ndarray) -> np.ndarray:
        X = X / self.bandwidth_
        squares = euclidean_distances(X, self.rows_, Y_norm_squared=self.squared_norms_, squared=True)
        nearest = squares.argmin(axis=1)
        copied = squares[np.arange(len(X)), nearest] <= rounding(X)
        squares[copied, nearest[copied]] = np.inf
        logs, log_integral = self._log_kernel(squares)
        top = logs.max(axis=1)
        logs -= top[:, None]
        np.maximum(logs, -60.0, out=logs)  # Terms this small add nothing, and underflow is slow.
        mean = np.exp(logs, out=logs).sum(axis=1) / (len(self.rows_) - copied)
        return top + np.log(mean) - log_integral - X.shape[1] * np.log(self.bandwidth_)
