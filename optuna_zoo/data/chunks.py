"""Memory-mapped arrays that are too large to load, read a chunk at a time."""

import mmap
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from optuna_zoo._types import Table

CAP_BYTES = 32 * 2**20  # The most that is read at once, counted as 64-bit floats.


class Rows:
    """Some rows of a mapped array, unread. Picking few enough of them gives a plain array."""

    ndim = 2

    def __init__(self, array: np.ndarray, rows: np.ndarray | None = None) -> None:
        self.array, self.rows = array, rows
        self.shape = (len(array if rows is None else rows), array.shape[1])
        self.chunk_rows = max(1, CAP_BYTES // (8 * array.shape[1]))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, picked: np.ndarray) -> Table:
        part = self.part(picked)
        return np.asarray(part) if len(part) <= self.chunk_rows else part

    def part(self, picked: np.ndarray) -> "Rows":
        return Rows(self.array, picked if self.rows is None else self.rows[picked])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.array if self.rows is None else self.array[self.rows], dtype=dtype)

    def batches(self, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """The positions in each chunk: in order, or at random so that sorted rows do no harm."""
        order = np.arange(len(self)) if rng is None else rng.permutation(len(self))
        return [np.sort(part) for part in np.array_split(order, -(-len(self) // self.chunk_rows))]

    def chunks(self) -> Iterator[np.ndarray]:
        return (self[batch] for batch in self.batches())

    def extremes(self) -> np.ndarray:
        """A few rows with each column's least and greatest value and any gap: enough to tell its kind."""
        rows = []
        for chunk in self.chunks():
            finite = chunk if np.isfinite(chunk).all() else np.where(np.isinf(chunk), np.nan, chunk)
            rows += [np.fmin.reduce(finite), np.fmax.reduce(finite), finite.min(axis=0)]
        return np.array(rows)


def lazily(X: Table) -> "Table | Rows":
    """`Rows` if `X` is a mapped array of numbers over the cap; else `X`."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype.kind not in "biuf" or 8 * X.size <= CAP_BYTES:
        return X
    base: object = X
    while isinstance(base, np.ndarray):
        base = base.base
    return Rows(X) if isinstance(base, mmap.mmap) else X
