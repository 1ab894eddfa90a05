"""Watches the columns that had one value in all of a detector's training rows, which no model can learn."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._types import Table
from optuna_zoo.data.cells import as_levels
from optuna_zoo.data.date_formats import look_like_dates
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.spellings import meaning
from optuna_zoo.data.table import as_rows, as_table, column_names, locate_columns

_HEAD_ROWS = 50  # Enough to rule out most columns.
_MOST_FALSE_ALARMS = 0.02


class Constants:
    """The one value of each such column, or None if it was empty. Dates are exempt, as they move on.

    Nothing is watched where normal rows often are the first to differ in some column, as in images.

    Args:
        rows: The positions of the rows in `X` that are not known to be anomalies.
    """

    def __init__(self, schema: Schema, X: Table, rows: np.ndarray) -> None:
        self.names, self.width = schema.names, schema.width
        self.values: dict[int, Hashable] = {}
        watched = {column.place for column in schema.of_kind("constant", "number", "category")}
        lone_rows = set()
        for place, values in self._columns(X, watched):
            if values.iloc[rows[:_HEAD_ROWS]].nunique() > 2:
                continue
            codes, meanings = _meanings(values.iloc[rows])
            counts = np.bincount(codes[codes >= 0], minlength=len(meanings))
            if len(meanings) <= 1 and not look_like_dates([str(value) for value in meanings]).any():
                self.values[place] = next(iter(meanings), None)
            elif len(meanings) == 2 and counts.min() == 1:
                lone_rows.add(int(np.argmax(codes == counts.argmin())))
        if len(lone_rows) > max(1, _MOST_FALSE_ALARMS * len(rows)):
            self.values = {}

    def changes(self, X: Table) -> np.ndarray | int:
        """For each row, how many of the columns hold another value. A gap or an absent column does not."""
        total: np.ndarray | int = 0
        for place, values in self._columns(X, set(self.values)):
            codes, meanings = _meanings(values)
            total = total + np.array([*(value != self.values[place] for value in meanings), False])[codes]
        return total

    def _columns(self, X: Table, places: set[int]) -> list[tuple[int, pd.Series]]:
        if not places:
            return []
        table, given = as_table(rows := as_rows(X)), column_names(rows)
        table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
        names = self.names
        there = sorted(p for p in places if names is None or given is None or names[p] in given)
        found = locate_columns(rows, names, self.width, there, table.shape[1])
        return [(place, table.iloc[:, at]) for place, at in zip(there, found, strict=True)]


def _meanings(values: pd.Series) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's code, or -1 for a gap, and what the codes mean in any spelling."""
    codes, names = as_levels(values, values.name)
    merged, meanings = pd.factorize(np.array([name and meaning(name) for name in names], dtype=object))
    return merged[codes], list(meanings)
