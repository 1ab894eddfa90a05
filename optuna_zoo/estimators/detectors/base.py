"""What the detectors share: sampling, scoring in chunks, and the threshold."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.random import sample_without_replacement
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._migration import Stored
from optuna_zoo._types import RandomState, Table, Vector
from optuna_zoo.estimators.common.parameters import check_parameters, parameters
from optuna_zoo.estimators.detectors.sketch import dense, sketch

_CHUNK_VALUES = 2**19
_THRESHOLD_ROWS = 10_000
_COMMON_SHARE, _COMMON_ROWS = 0.015, 4  # A category with fewer rows may well be a group of anomalies.


def sample_rows(X: Table, most: int | None, rng: np.random.RandomState) -> Table:
    if most is None or X.shape[0] <= most:
        return X
    return X[np.sort(sample_without_replacement(X.shape[0], most, random_state=rng))]


def total_variance(X: np.ndarray) -> float:
    """The mean squared distance from a row to the centre; 1 if the rows are all alike."""
    return float(X.var(axis=0).sum()) or 1.0


def two_valued(X: np.ndarray) -> np.ndarray:
    """Which columns are flags, such as those of a category."""
    low, high = X.min(axis=0), X.max(axis=0)
    return ((low == X) | (high == X)).all(axis=0) & (low < high)


def rarer_values(X: np.ndarray) -> np.ndarray:
    """For each two-valued column, which rows hold the rarer value."""
    flags = X[:, two_valued(X)]
    flags = flags > flags.min(axis=0)
    return flags ^ (flags.mean(axis=0) > 0.5)


def central_rows(X: np.ndarray, remoteness: np.ndarray, share: float) -> np.ndarray:
    """The positions of the least remote `share` of the rows, and of that share of each common category.

    Dropped whole, a category of a few percent would look as odd as one that was never seen.
    """
    order = np.argsort(remoteness, kind="stable")
    kept = np.arange(len(X)) < max(2, math.ceil(share * len(X)))
    for marked in rarer_values(X)[order].T:
        places = np.flatnonzero(marked)
        if len(places) >= max(_COMMON_SHARE * len(X), _COMMON_ROWS) and kept[places].mean() < share / 2:
            kept[places[: math.ceil(share * len(places))]] = True
    return np.sort(order[kept])


def rounding(X: np.ndarray) -> np.ndarray:
    """For each centred row, the squared distance within which another row is a copy of it."""
    return 1e-13 * np.einsum("ij,ij->i", X, X)


@parameters
class Detector(Stored, OutlierMixin, BaseEstimator, ABC):
    """A subclass sees dense rows less their mean, which keeps distances exact far from the origin.

    Attributes:
        offset_: Rows whose `score_samples` is below this are anomalies.
        centre_: The mean of the rows that the model learned from.
    """

    random_state: RandomState = None

    if TYPE_CHECKING:  # A subclass declares these with its own defaults. `SVDD` has no contamination.
        contamination: float
        max_samples: int | None

    @abstractmethod
    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None: ...

    @abstractmethod
    def _score(self, X: np.ndarray) -> np.ndarray: ...

    def _values_a_row(self) -> int:
        """How many values scoring one row holds in memory, beyond the row itself."""
        return 0

    def _offset(self, X: Table, rng: np.random.RandomState) -> float:
        scores = self._in_chunks(sample_rows(X, _THRESHOLD_ROWS, rng))
        return float(np.quantile(scores, self.contamination))

    def fit(self, X: Table, y: "Vector | None" = None) -> Self:
        """Learn from at most `max_samples` random rows of `X`. `y` is ignored."""
        X, rng = self._checked(X)
        self._learn(X, rng)
        self.offset_ = self._offset(X, rng)
        return self

    def fit_scores_only(self, X: Table) -> Self:
        """As `fit`, but flagging nothing. Placing the threshold can take longer than the learning."""
        self._learn(*self._checked(X))
        self.offset_ = -np.inf
        return self

    def _learn(self, X: Table, rng: np.random.RandomState) -> None:
        sample = sample_rows(X, self.max_samples, rng)
        self.sampled_share_ = sample.shape[0] / X.shape[0]
        self._fit(self._fit_centre(sample), rng)

    def _checked(self, X: Table) -> tuple[Table, np.random.RandomState]:
        check_parameters(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, ensure_min_samples=2)
        return X, check_random_state(self.random_state)

    def _fit_centre(self, X: Table) -> np.ndarray:
        self.sketches_ = sparse.issparse(X)
        rows = self._dense(X)
        self.centre_ = rows.mean(axis=0)
        return rows - self.centre_

    def _dense(self, X: Table) -> np.ndarray:
        return sketch(X) if self.sketches_ else dense(X)

    def _in_chunks(self, X: Table) -> np.ndarray:
        rows = max(256, _CHUNK_VALUES // (len(self.centre_) + self._values_a_row()))
        chunks = (self._dense(X[part]) - self.centre_ for part in gen_batches(X.shape[0], rows))
        return np.concatenate([self._score(chunk) for chunk in chunks])

    def score_samples(self, X: Table) -> np.ndarray:
        """Higher for more normal rows."""
        check_is_fitted(self, "offset_")
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=False)
        return self._in_chunks(X)

    def without(self, X: Table) -> Self:
        """This detector, less any of the rows `X` that it keeps and compares with.

        A training row with one value changed is no longer its own copy, and the original would vouch for it.
        """
        return self._without(self._dense(X) - self.centre_)

    def _without(self, X: np.ndarray) -> Self:
        return self

    def decision_function(self, X: Table) -> np.ndarray:
        """Negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Table) -> np.ndarray:
        """-1 for anomalies, +1 for normal rows."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
