"""Multidimensional scaling that can place new rows."""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.manifold import smacof
from sklearn.metrics import pairwise_distances
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from optuna_zoo._text import some
from optuna_zoo._types import Matrix, RandomState, Table
from optuna_zoo.estimators.common.parameters import (
    check_parameters,
    number,
    one_of,
    parameters,
    positional,
    ruled,
    whole,
)

_METRICS = ("euclidean", "manhattan", "cosine", "chebyshev", "canberra", "hamming", "precomputed")
_BLOCK_ROWS = 256


@parameters
class MDS(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Coordinates whose Euclidean distances match the distances between rows.

    Landmarks are embedded together. Every row is then placed by its distances to them alone.

    Args:
        n_components: The dimensions. Any that the distances do not fill are zero.
        method: "classical" takes the leading eigenvectors of the centred squared distances. "stress" goes on
            from there to minimise the squared error of the distances.
        metric: "euclidean", "manhattan", "cosine", "chebyshev", "canberra", "hamming", a function of two
            rows, or "precomputed": `X` then holds the distances to the training rows.
        n_landmarks: The most training rows to embed together, drawn at random.
        max_iter: "stress" stops after this many steps.
        tol: It also stops at a step that gains less than this share of the squared distances.

    Attributes:
        landmark_rows_: The landmarks' places among the training rows.
        embedding_: Their coordinates.

    Examples:
        >>> from sklearn.metrics import pairwise_distances
        >>> from optuna_zoo.estimators import MDS
        >>> distances = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
        >>> points = MDS(n_components=2, metric="precomputed").fit_transform(distances)
        >>> pairwise_distances(points)[1].round(3).tolist()
        [3.0, 0.0, 5.0]
    """

    n_components: int = positional(whole(2))
    method: str = one_of("classical", "stress")
    metric: str | Callable[[np.ndarray, np.ndarray], float] = ruled(
        "euclidean", f"a function or one of {some(_METRICS, 7)}", lambda v: callable(v) or v in _METRICS
    )
    n_landmarks: int = whole(500, least=2)
    max_iter: int = whole(100)
    tol: float = number(1e-6, "[0, inf)")
    random_state: RandomState = None

    def fit(self, X: Table, y: None = None) -> Self:
        check_parameters(self)
        X = self._checked(X, reset=True)
        if self.metric == "precomputed" and not (X.shape[0] == X.shape[1] and np.allclose(X, X.T)):
            raise ValueError("With metric='precomputed', X must be a square, symmetric matrix of distances.")
        rng = check_random_state(self.random_state)
        self.landmark_rows_ = np.sort(rng.permutation(X.shape[0])[: self.n_landmarks])
        self._landmarks = None if self.metric == "precomputed" else X[self.landmark_rows_]
        distances = self._distances(X[self.landmark_rows_])
        self._fit_classical(distances**2)
        self.embedding_, self.n_iter_ = self._classical, 1
        if self.method == "stress" and (unit := distances.mean()) > 0 and self._classical.any():
            scaled, _, self.n_iter_ = smacof(
                (distances + distances.T) / (2 * unit),
                n_components=self.n_components,
                init=self._classical / unit,
                max_iter=self.max_iter,
                eps=self.tol,
                random_state=rng,
                return_n_iter=True,
            )
            self.embedding_ = scaled * unit
        self._n_features_out = self.n_components
        return self

    def _fit_classical(self, squares: np.ndarray) -> None:
        self._mean_squares = squares.mean(axis=0)
        products = (self._mean_squares + self._mean_squares[:, None] - squares - squares.mean()) / 2
        values, vectors = linalg.eigh(products, driver="evd")
        count = min(self.n_components, int(np.sum(values > 1e-11 * np.abs(values).max())))
        values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
        vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
        padding = [(0, 0), (0, self.n_components - count)]
        self._classical = np.pad(vectors * np.sqrt(values), padding)
        self._projection = np.pad((vectors - vectors.mean(axis=0)) / (2 * np.sqrt(values)), padding)

    def transform(self, X: Table) -> np.ndarray:
        return np.concatenate([self._place(distances) for distances in self._blocks(X)])

    def score(self, X: Table, y: None = None) -> float:
        """Minus the stress: the relative error of the distances from the rows of `X` to the landmarks."""
        error = total = 0.0
        for distances in self._blocks(X):
            error += np.square(cdist(self._place(distances), self.embedding_) - distances).sum()
            total += np.square(distances).sum()
        return -float(np.sqrt(error / total)) if total else 0.0

    def _checked(self, X: Table, reset: bool) -> Matrix:
        accept = self.__sklearn_tags__().input_tags.sparse and "csr"
        X = validate_data(self, X, accept_sparse=accept, dtype=np.float64, reset=reset)
        if self.metric == "precomputed":
            check_non_negative(X, "MDS with metric='precomputed'")
        return X

    def _blocks(self, X: Matrix) -> Iterator[np.ndarray]:
        check_is_fitted(self, "embedding_")
        X = self._checked(X, reset=False)
        return (self._distances(X[rows]) for rows in gen_batches(X.shape[0], _BLOCK_ROWS))

    def _distances(self, X: Matrix) -> np.ndarray:
        if (landmarks := self._landmarks) is None:
            return X[:, self.landmark_rows_]
        if self.metric == "euclidean" and not (sparse.issparse(X) or sparse.issparse(landmarks)):
            # These distances come from dot products, which lose their digits far from the origin.
            X, landmarks = X - landmarks[0], landmarks - landmarks[0]
        return pairwise_distances(X, landmarks, metric=self.metric)

    def _place(self, distances: np.ndarray) -> np.ndarray:
        places = (self._mean_squares - distances**2) @ self._projection  # Gower's formula.
        if self.method == "classical":
            return places
        # Start with the move that the nearest landmark made, then majorise each row's own stress.
        anchors, moving = self.embedding_, np.arange(len(places))
        places += (anchors - self._classical)[distances.argmin(axis=1)]
        enough = self.tol * np.square(distances).mean(axis=1)
        touching = 1e-6 * np.abs(anchors).max()  # Nearer than this, a direction is only rounding.
        for _ in range(self.max_iter):
            now = places[moving]
            apart = cdist(now, anchors)
            ratios = np.divide(distances[moving], apart, out=np.zeros_like(apart), where=apart > touching)
            pushes = (ratios.sum(axis=1, keepdims=True) * now - ratios @ anchors) / len(anchors)
            places[moving] = anchors.mean(axis=0) + pushes
            moving = moving[np.square(places[moving] - now).sum(axis=1) > enough[moving]]
            if not len(moving):
                break
        return places

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric in ("euclidean", "manhattan", "cosine")
        return tags
