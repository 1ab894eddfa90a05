"""Why a row is an anomaly: how much its score rises when one column is given a usual value."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from scipy import sparse

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Table
from optuna_zoo.data.table import as_table, column_names, random_rows, take

Score = Callable[[Table], np.ndarray]

_SAMPLED_ROWS = 2000
_MOST_VALUES = 9  # Enough to find one that suits the row's other columns.
_VALUES_A_ROW = 500  # Wide tables try fewer values a column, so that the time grows slowly with the columns.
_BATCH_CELLS = 2**22
_EDGE = 0.02  # A number's usual range leaves out this share at each end.
_CLOSED_SHARE = 0.05  # With more categories a row, a new one is no surprise.
_MOST_NOVELTY = 2.0


class UsualValues:
    """A few common values of each column. Each column is sampled alone, so no whole row is stored."""

    def __init__(self, X: Table, rows: np.ndarray) -> None:
        """`rows` are those that are not known to be anomalies."""
        self.names = column_names(X)
        table = as_table(take(X, np.sort(rows[random_rows(rows, _SAMPLED_ROWS)])))
        self.width = table.shape[1]
        self.columns: list[_Column] = []
        if sparse.issparse(table):
            # Only a column that is mostly filled has a median other than zero.
            filled = np.flatnonzero(table.getnnz(axis=0) >= table.shape[0] / 2)
            medians = np.nanmedian(table[:, filled].toarray(), axis=0)
            self.medians = sparse.csr_matrix((medians, filled, [0, len(filled)]), shape=(1, self.width))
        else:
            most = int(np.clip(_VALUES_A_ROW // self.width, 1, _MOST_VALUES))
            self.columns = [_Column(table.iloc[:, place], most) for place in range(self.width)]

    def gains(self, score: Score, X: Table, levels_off: bool) -> np.ndarray:
        """For each cell, the most that any usual value in its place raises the row's `score`, or zero.

        If the score `levels_off`, a cell far outside the training values gets a multiple of its row's
        largest change on top.
        """
        table, names = as_table(X), column_names(X)
        if self.columns:
            frame = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
            return self._dense_gains(score, frame, names, levels_off)
        matrix = table if sparse.issparse(table) else sparse.csr_matrix(table.to_numpy(np.float64))
        places = self._places(names, matrix.shape[1])
        columns = np.argsort(places)[(places < 0).sum() :]  # In the training order.
        gains = np.zeros(matrix.shape)
        gains[:, columns] = self._sparse_gains(score, matrix[:, columns])
        return gains

    def _places(self, names: list[Hashable] | None, width: int) -> np.ndarray:
        """For each given column, its place among the training columns; -1 if it is not one."""
        if names is None or self.names is None or names == self.names:
            if width != self.width:
                raise ValueError(f"X has {width} columns, but the detector was fitted on {self.width}.")
            return np.arange(width)
        own = {name: place for place, name in enumerate(self.names)}
        return np.array([own.get(name, -1) for name in names])

    def _dense_gains(
        self, score: Score, frame: pd.DataFrame, names: list[Hashable] | None, levels_off: bool
    ) -> np.ndarray:
        def scores(rows: pd.DataFrame) -> np.ndarray:
            return score(rows if names else rows.to_numpy())

        before = scores(frame)
        gains, changes, novelty = np.zeros((3, *frame.shape))
        for column, place in enumerate(self._places(names, frame.shape[1])):
            if place < 0:
                continue
            cells, values = frame.iloc[:, column], self.columns[place].values
            # A cell that already holds a value gains nothing from it.
            picks, rows = np.nonzero([~cells.isin([value]).to_numpy() for value in values])
            for part in _batches(len(rows), frame.shape[1]):
                changed = frame.iloc[rows[part]].reset_index(drop=True)
                changed.isetitem(column, values.iloc[picks[part]].reset_index(drop=True))
                with no_warnings():  # Reading would warn that a column holds only one value.
                    steps = scores(changed) - before[rows[part]]
                np.maximum.at(gains[:, column], rows[part], steps)
                np.maximum.at(changes[:, column], rows[part], np.abs(steps))
            if levels_off and changes[:, column].any():
                novelty[:, column] = self.columns[place].novelty(cells)
        return gains + novelty * changes.max(axis=1, keepdims=True)

    def _sparse_gains(self, score: Score, matrix: sparse.csr_matrix) -> np.ndarray:
        medians = self.medians[np.zeros(matrix.shape[0], dtype=int)]
        matrix = matrix.copy()
        matrix.data[np.isnan(matrix.data)] = 0
        changes = (medians - matrix).tocoo()
        before = score(matrix)
        gains = np.zeros(matrix.shape)
        for part in _batches(changes.nnz, 1 + matrix.nnz // matrix.shape[0]):
            rows, columns = changes.row[part], changes.col[part]
            steps = (changes.data[part], columns, np.arange(len(rows) + 1))
            changed = matrix[rows] + sparse.csr_matrix(steps, shape=(len(rows), self.width))
            gains[rows, columns] = np.maximum(score(changed) - before[rows], 0)
        return gains


class _Column:
    """The usual values of one column.

    Attributes:
        values: Up to `most`, at even quantiles: of the numbers and dates, or of the rows by their category.
    """

    def __init__(self, column: pd.Series, most: int) -> None:
        self._range: tuple[float, float] | None = None
        self._categories: set[str] | None = None
        if is_numeric_dtype(column) or is_datetime64_any_dtype(column):
            codes = pd.factorize(column, sort=True)[0]
            order = np.argsort(codes, kind="stable")
        else:
            codes, categories = pd.factorize(_plain_text(column))
            order = np.lexsort((codes, np.bincount(codes)[codes]))
            if len(categories) <= _CLOSED_SHARE * len(column):
                self._categories = set(categories)
        if is_numeric_dtype(column) and np.isfinite(numbers := _numbers(column)).any():
            low, high = np.quantile(numbers[np.isfinite(numbers)], [_EDGE, 1 - _EDGE])
            self._range = (low, high) if low < high else None
        rows = order[((np.arange(most) + 0.5) / most * len(order)).astype(int)]
        self.values = column.iloc[rows[np.unique(codes[rows], return_index=True)[1]]].reset_index(drop=True)

    def novelty(self, cells: pd.Series) -> np.ndarray:
        """From 0 within the training values, to `_MOST_NOVELTY` a range beyond or in a new category."""
        if self._categories is not None:
            return _MOST_NOVELTY * ~_plain_text(cells).isin(self._categories).to_numpy()
        if self._range is None:
            return np.zeros(len(cells))
        (low, high), numbers = self._range, _numbers(cells)
        beyond = np.nan_to_num(np.maximum(low - numbers, numbers - high) / (high - low))
        return _MOST_NOVELTY * np.clip(beyond, 0, 1)


def _numbers(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _plain_text(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "").astype(str).str.strip().str.casefold()


def _batches(size: int, cells_a_row: int) -> Iterator[slice]:
    step = max(1, _BATCH_CELLS // cells_a_row)
    return (slice(start, start + step) for start in range(0, size, step))
