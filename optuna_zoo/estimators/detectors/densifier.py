"""Sparse rows as dense ones, for detectors that centre and compare them."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd, row_norms

from optuna_zoo._types import Table

_KEPT_COLUMNS = 500  # Up to here, a few thousand dense rows are quick to compare.
_AXES = 100


class Densifier:
    """Keeps up to 500 columns as they are. Wider rows become their place on the 100 leading axes, and their
    distance from those axes, in which rare and unseen columns show.
    """

    def fit(self, X: Table) -> Self:
        self.axes_: np.ndarray | None = None
        if X.shape[1] > _KEPT_COLUMNS:
            X = sparse.csr_matrix(X, dtype=np.float64)
            self.columns_ = np.unique(X.indices) if X.nnz else np.arange(1)
            # With an axis for every row, no training row would have a distance.
            axes = int(np.clip(X.shape[0] // 4, 1, _AXES))
            self.axes_ = randomized_svd(X[:, self.columns_], axes, n_iter=2, random_state=0)[2].T
        return self

    def transform(self, X: Table) -> np.ndarray:
        if self.axes_ is None:
            return sparse.csr_matrix(X).toarray() if sparse.issparse(X) else np.asarray(X)
        X = sparse.csr_matrix(X, dtype=np.float64)
        places = X[:, self.columns_] @ self.axes_
        left = row_norms(X, squared=True) - row_norms(places, squared=True)
        return np.column_stack([places, np.sqrt(np.maximum(left, 0))])
