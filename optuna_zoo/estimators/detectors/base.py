"""What the detectors share: sampling, scoring in chunks, and the threshold."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.random import sample_without_replacement
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo.estimators.checks import check_counts, check_interval

_CHUNK_VALUES = 2**19
_THRESHOLD_ROWS = 10_000


def sample_rows(X: np.ndarray, most: int | None, rng: np.random.RandomState) -> np.ndarray:
    if most is None or len(X) <= most:
        return X
    return X[np.sort(sample_without_replacement(len(X), most, random_state=rng))]


def total_variance(X: np.ndarray) -> float:
    """The mean squared distance from a row to the centre; 1 if the rows are all alike."""
    return float(X.var(axis=0).sum()) or 1.0


def rounding(X: np.ndarray) -> np.ndarray:
    """For each centred row, the squared distance within which another row is a copy of it."""
    return 1e-13 * np.einsum("ij,ij->i", X, X)


class Detector(OutlierMixin, BaseEstimator, ABC):
    """A subclass sees rows less their mean, which keeps distances exact far from the origin.

    Attributes:
        offset_: Rows whose `score_samples` is below this are anomalies.
        centre_: The mean of the rows that the model learned from.
    """

    contamination: float
    max_samples: int | None
    random_state: Any

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None: ...

    @abstractmethod
    def _score(self, X: np.ndarray) -> np.ndarray: ...

    def _values_a_row(self) -> int:
        """How many values scoring one row holds in memory, beyond the row itself."""
        return 0

    def _offset(self, X: np.ndarray, rng: np.random.RandomState) -> float:
        scores = self._in_chunks(sample_rows(X, _THRESHOLD_ROWS, rng))
        return float(np.quantile(scores, self.contamination))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from at most `max_samples` random rows of `X`. `y` is ignored."""
        self._check_parameters()
        if self.max_samples is not None:
            check_counts(self, max_samples=2)
        if hasattr(self, "contamination"):
            check_interval(self, "contamination", "(0, 0.5]")
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        rng = check_random_state(self.random_state)
        sample = sample_rows(X, self.max_samples, rng)
        self.centre_, self.sampled_share_ = sample.mean(axis=0), len(sample) / len(X)
        self._fit(sample - self.centre_, rng)
        self.offset_ = self._offset(X, rng)
        return self

    def _in_chunks(self, X: np.ndarray) -> np.ndarray:
        rows = max(256, _CHUNK_VALUES // (X.shape[1] + self._values_a_row()))
        return np.concatenate([self._score(X[part] - self.centre_) for part in gen_batches(len(X), rows)])

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher for more normal rows."""
        check_is_fitted(self, "offset_")
        return self._in_chunks(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for anomalies, +1 for normal rows."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
