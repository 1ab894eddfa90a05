"""Support vector machines on strings."""

import warnings
from collections.abc import Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import Hamming, Levenshtein
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.svm import SVC, SVR
from sklearn.utils import Tags, check_consistent_length, gen_batches
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import ClassWeight, Estimator, Table, Vector
from optuna_zoo.estimators.common.parameters import (
    check_parameters,
    number,
    one_of,
    parameters,
    positional,
    whole,
)
from optuna_zoo.estimators.common.protocol import fresh
from optuna_zoo.estimators.common.weights import checked_weights
from optuna_zoo.estimators.kernels.subsequences import subsequence_kernel

_BLOCK_CELLS = 2**24
_WANTED = "X must be a list, a Series or one column of strings"

# One string a row, as a list or as a table of one column.
Strings: TypeAlias = Sequence[str] | Vector | Table


def as_strings(X: Strings) -> list[str]:
    """One string for each row. A missing one is empty."""
    if isinstance(X, str | bytes) or sparse.issparse(X):
        raise ValueError(f"{_WANTED}, not {type(X).__name__}. For one string, pass [string].")
    cells = np.array(X if isinstance(X, list | tuple) else np.asarray(X), dtype=object)
    if not cells.size or cells.shape[1:] not in ((), (1,)) or not cells.ndim:
        raise ValueError(
            f"{_WANTED}, but its shape is {cells.shape}. Pick one column, or join several with "
            "X.agg(''.join, axis=1)."
        )
    strings = np.where(pd.isna(cells), "", cells).ravel().tolist()
    for row, value in enumerate(strings):
        if not isinstance(value, str):
            raise ValueError(f"{_WANTED}, but row {row} holds {value!r:.40}. Convert it with str or decode.")
    return strings


def edit_distances(first: Sequence[str], second: Sequence[str], anchoring: float = 0.0) -> np.ndarray:
    """Levenshtein distances over the longer string's length; the share `anchoring` allows no shifts."""
    distances = np.zeros((len(first), len(second)))
    for metric, share in ((Levenshtein, 1 - anchoring), (Hamming, anchoring)):
        if share:
            part = process.cdist(first, second, scorer=metric.normalized_distance, dtype=np.float32)
            distances += np.multiply(part, share, out=part)
    return distances


def make_definite(kernel: np.ndarray) -> None:
    """Raise the diagonal until no eigenvalue is negative, which makes an SVM's problem convex."""
    n, tolerance = len(kernel), 1e-3
    if n <= 300:
        lowest = linalg.eigvalsh(kernel)[0]
    else:
        # Lanczos's tolerance is relative, so it is kept away from an eigenvalue of zero.
        shifted = LinearOperator((n, n), lambda vector: kernel @ vector - vector, dtype=np.float64)
        start = np.random.default_rng(0).uniform(-1, 1, n)
        found = eigsh(shifted, 1, which="SA", tol=tolerance, v0=start, return_eigenvectors=False)[0]
        lowest = found + 1 - tolerance * abs(found)
    kernel[np.diag_indices(n)] -= min(lowest, 0.0)


@parameters
class _StringSVM(BaseEstimator):
    kernel: str = positional(one_of("levenshtein", "subsequence"))
    C: float = number(1.0)
    gamma: float = number(2.0)
    anchoring: float = number(0.0, "[0, 1]")
    length: int = whole(3)
    decay: float = number(0.5, "(0, 1]")
    max_chars: int = whole(2000)
    max_rows: int = whole(15_000)
    max_iter: int = -1

    def _machine(self) -> Estimator:
        raise NotImplementedError

    def fit(self, X: Strings, y: Vector, sample_weight: Vector | None = None) -> Self:
        check_parameters(self)
        strings = as_strings(X)
        check_consistent_length(strings, y, sample_weight)
        if len(strings) > self.max_rows:
            raise MemoryError(
                f"The kernel of {len(strings):,} strings takes {8e-9 * len(strings) ** 2:.1f} GB. "
                f"Fit on at most max_rows={self.max_rows:,} of them, or raise max_rows."
            )
        if cut := sum(len(string) > self.max_chars for string in strings):
            warnings.warn(
                f"Only the first {self.max_chars:,} characters of {cut:,} longer strings are read. "
                "Raise max_chars to read more.",
                stacklevel=2,
            )
        strings, y = [string[: self.max_chars] for string in strings], np.asarray(y)
        if sample_weight is not None:  # libsvm would number its support vectors without these rows.
            rows = np.flatnonzero(weights := checked_weights(sample_weight, len(strings)))
            strings, y, sample_weight = [strings[row] for row in rows], y[rows], weights[rows]
        kernel = self._kernel(strings)
        if self.kernel == "levenshtein":
            make_definite(kernel)
        self.svm_ = self._machine().fit(kernel, y, sample_weight=sample_weight)
        self.support_strings_, self.n_iter_ = [strings[row] for row in self.svm_.support_], self.svm_.n_iter_
        return self

    def _kernel(self, first: list[str], second: list[str] | None = None) -> np.ndarray:
        if self.kernel == "subsequence":
            return subsequence_kernel(first, second, length=self.length, decay=self.decay)
        distances = edit_distances(first, first if second is None else second, self.anchoring)
        distances *= -self.gamma
        return np.exp(distances, out=distances)

    def _ask(self, method: str, X: Strings) -> np.ndarray:
        check_is_fitted(self, "svm_")
        strings, width = [string[: self.max_chars] for string in as_strings(X)], self.svm_.shape_fit_[0]
        answers = []
        for rows in gen_batches(len(strings), max(1, _BLOCK_CELLS // width)):
            kernel = np.zeros((len(strings[rows]), width))  # libsvm reads only the support vectors' columns.
            kernel[:, self.svm_.support_] = self._kernel(strings[rows], self.support_strings_)
            answers.append(getattr(self.svm_, method)(kernel))
        return np.concatenate(answers)

    def predict(self, X: Strings) -> np.ndarray:
        return self._ask("predict", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


@parameters
class StringSVC(ClassifierMixin, _StringSVM):
    """A support vector classifier on a list, a Series or one column of strings. A missing one is empty.

    Args:
        kernel: "levenshtein" is `exp(-gamma * edits / longer length)`, with the diagonal raised until no
            eigenvalue is negative. "subsequence" is the cosine between counts of the subsequences of
            `length` letters, each weighted by `decay` to the power of the letters that it skips.
        anchoring: For "levenshtein", the share of `edits` that is counted with no shifts allowed (Hamming's
            distance). It suits strings in which a letter's place has a meaning.
        C: The cost of the loss, against the penalty.
        class_weight: A dict by label, or "balanced".
        max_iter: The most steps of the solver; -1 for no limit.
        max_chars: Only this many characters of a string are read; `fit` warns of longer ones.
        max_rows: More training rows raise a `MemoryError`, since their kernel is held in memory.

    Attributes:
        svm_: The fitted `SVC`.
        support_strings_: Its support vectors.

    Examples:
        >>> from optuna_zoo.estimators import StringSVC
        >>> words = ["walking", "talking", "jumped", "bumped"]
        >>> model = StringSVC().fit(words, ["now", "now", "past", "past"])
        >>> model.predict(["stalking", "pumped"]).tolist()
        ['now', 'past']
    """

    class_weight: ClassWeight = None

    def _machine(self) -> SVC:
        return SVC(
            kernel="precomputed",
            C=self.C,
            class_weight=self.class_weight,
            max_iter=self.max_iter,
            random_state=0,
        )

    @property
    def classes_(self) -> np.ndarray:
        return self.svm_.classes_

    def decision_function(self, X: Strings) -> np.ndarray:
        return self._ask("decision_function", X)


@parameters
class StringSVR(RegressorMixin, _StringSVM):
    """As `StringSVC`, for amounts. `C`, `epsilon` and `tol` are `SVR`'s, in the target's unit.

    Examples:
        >>> from optuna_zoo.estimators import StringSVR
        >>> model = StringSVR(C=10).fit(["aaaa", "aaab", "abbb", "bbbb"], [0, 1, 3, 4])
        >>> model.predict(["aabb"]).round().tolist()
        [2.0]
    """

    epsilon: float = 0.1
    tol: float = 1e-3

    def _machine(self) -> SVR:
        return fresh(
            SVR(kernel="precomputed", C=self.C, epsilon=self.epsilon, tol=self.tol, max_iter=self.max_iter)
        )
