"""Sparse or wide rows as short, dense ones, for detectors that centre and compare them."""

import numpy as np
from scipy import sparse
from sklearn.utils import murmurhash3_32

from optuna_zoo._types import Table

_KEPT_COLUMNS = 500  # Up to here, a few thousand dense rows are quick to compare.
_WIDTH = 256  # Distances then change by about 5%.
_PLACES = 8  # Each column is spread over this many, so that two columns never merge.


def dense(X: Table) -> np.ndarray:
    return sparse.csr_matrix(X).toarray() if sparse.issparse(X) else np.asarray(X)


def sketch(X: Table) -> np.ndarray:
    """Dense rows. Beyond 500 columns they are a fixed random projection, which keeps their distances.

    Leading axes would be no use here: anomalies show in the rare and unseen columns, which those drop.
    """
    if X.shape[1] <= _KEPT_COLUMNS:
        return dense(X)
    if not sparse.issparse(X):
        return np.asarray(X) @ _projection(np.arange(X.shape[1])).toarray()
    rows = sparse.csr_matrix(X, dtype=np.float64)
    used, indices = np.unique(rows.indices, return_inverse=True)
    rows = sparse.csr_matrix((rows.data, indices, rows.indptr), shape=(rows.shape[0], len(used)))
    return dense(rows @ _projection(used))


def _projection(columns: np.ndarray) -> sparse.csr_matrix:
    """A row for each of `columns`, drawn from its position, so that nothing needs storing."""
    hashes = np.column_stack([murmurhash3_32(columns.astype(np.int32), seed) for seed in range(_PLACES)])
    block = _WIDTH // _PLACES
    places = hashes % block + block * np.arange(_PLACES)
    signs = np.where(hashes < 0, -1, 1) / _PLACES**0.5
    starts = np.arange(0, signs.size + 1, _PLACES)
    return sparse.csr_matrix((signs.ravel(), places.ravel(), starts), shape=(len(columns), _WIDTH))
