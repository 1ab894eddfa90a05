"""Tables whose cells come from different rows of another table."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._types import Table
from optuna_zoo.data.table import as_table, column_names, shape_of


def as_columns(X: Table) -> Any:
    """As `as_table`, with a flat list of texts as one column."""
    return pd.DataFrame({0: list(X)}) if _is_flat(X) else as_table(X)


def _is_flat(X: Table) -> bool:
    return len(shape_of(X)) == 1 and column_names(X) is None  # A structured array has one dimension too.


@dataclass(frozen=True)
class Layout:
    """The form that `X` had, which a model without a preparation needs again.

    Attributes:
        kind: "flat" is a list of texts or other values, and "records" a list of dicts.
    """

    names: list[Hashable] | None
    kind: Literal["table", "flat", "records"] = "table"

    @classmethod
    def of(cls, X: Table) -> "Layout":
        if isinstance(X, list) and X and isinstance(X[0], dict):
            return cls(column_names(X), "records")
        return cls(column_names(X), "flat" if _is_flat(X) else "table")

    def table(self, rows: Table) -> Any:
        """Return some rows of `X` as a frame, or as a sparse matrix."""
        return pd.DataFrame(rows, columns=self.names) if self.kind == "records" else as_columns(rows)

    def restored(self, table: Any) -> Table:
        """Undo `table`."""
        if sparse.issparse(table):
            return table
        if self.kind == "flat":
            return table.iloc[:, 0].tolist()
        if self.names is None:
            return table.to_numpy()
        table = table.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)
        if self.kind == "records":
            return [
                {k: cell for k, cell in row.items() if pd.notna(cell)} for row in table.to_dict("records")
            ]
        return table


def _is_matrix(table: pd.DataFrame) -> bool:
    """Whether all columns hold numbers of one NumPy dtype, so that they can be handled as one array."""
    dtype, *others = set(table.dtypes)
    return not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def mixed(table: pd.DataFrame, sources: np.ndarray) -> pd.DataFrame:
    """Return a table whose cell `[i, j]` is that of row `sources[i, j]`. Its columns are numbered."""
    if _is_matrix(table):
        return pd.DataFrame(np.take_along_axis(table.to_numpy(), sources, axis=0))
    picked = (column.iloc[rows] for (_, column), rows in zip(table.items(), sources.T, strict=True))
    return pd.DataFrame({place: column.reset_index(drop=True) for place, column in enumerate(picked)})
