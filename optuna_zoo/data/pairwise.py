"""A precomputed kernel or matrix of distances, whose columns stand for rows too."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.table import shape_of


class Pairwise(BaseEstimator):
    """Keeps the columns of the rows that the model is fitted on.

    Attributes:
        columns_: Their positions in the user's square `X`.
    """

    names_ = None

    def on_rows(self, positions: np.ndarray | None) -> None:
        """Before `fit_transform`: which rows it will get. None for all."""
        self.columns_ = positions

    def fit_transform(
        self, X: Table, y: np.ndarray, inner: InnerSplitter | None = None, cache: dict | None = None
    ) -> Table:
        self.width_ = shape_of(X)[1]
        return self.transform(X)

    def transform(self, X: Table, cache: dict | None = None) -> Table:
        """`X` has a column for each row of the user's `X`, or only for each that the model was fitted on."""
        matrix: Any = sparse.csr_matrix(X) if sparse.issparse(X) else np.asarray(X)
        if self.columns_ is None or matrix.shape[1] != self.width_:
            return matrix
        return matrix[:, self.columns_]

    readable = transform


def is_pairwise(model: Estimator) -> bool:
    return hasattr(model, "__sklearn_tags__") and bool(get_tags(model).input_tags.pairwise)


def check_square(X: Table) -> None:
    shape = shape_of(X)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"X should be a square kernel matrix, or one of distances, but its shape is {shape}. "
            "The model is set to 'precomputed', so it needs a column for each row."
        )
