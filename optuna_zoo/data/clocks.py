"""Columns that only tell the time. Every new row lies beyond their training values, which is no anomaly."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from optuna_zoo._types import Table
from optuna_zoo.data.column import LEFT_OUT, Column
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import as_table, random_rows, take

_SAMPLED_ROWS = 2000
_IN_STEP = 0.99  # A clock's rank correlation with the time. A coarser clock, such as a day, falls short of 1.
_CYCLES = ("weekday", "hour")  # They come round within any useful stretch of training rows.


def without_clocks(schema: Schema, X: Table, order: np.ndarray, kept: Collection[Hashable]) -> Schema:
    """`schema`, less the numbers and the long-term parts of the dates that rise with `order`.

    Columns in `kept` stay as they are, and so does a table that holds nothing else.
    """
    if schema.sparse:
        return schema
    rows = random_rows(X, _SAMPLED_ROWS)
    table = as_table(take(X, rows))
    columns = tuple(
        _cyclic(column) if column.name not in kept and _is_clock(column, table, order[rows]) else column
        for column in schema.columns
    )
    return schema if all(column.kind in LEFT_OUT for column in columns) else replace(schema, columns=columns)


def _is_clock(column: Column, table: pd.DataFrame, order: np.ndarray) -> bool:
    if column.kind not in ("number", "date"):
        return False
    cells = table.iloc[:, column.place]
    values = column.read(cells).values
    known = pd.notna(values)
    ours, times = rankdata(values[known].astype(np.float64)), rankdata(order[known])
    return bool(known.any() and np.ptp(ours) and np.ptp(times) and np.corrcoef(ours, times)[0, 1] > _IN_STEP)


def _cyclic(column: Column) -> Column:
    if parts := tuple(part for part in column.parts if part in _CYCLES):
        used = " and ".join(parts)
        return replace(
            column, parts=parts, is_clock=True, remark=f"tells the time, so the detector sees only its {used}"
        )
    return replace(
        column, kind="ignore", parts=(), is_clock=True, remark="only tells the time, so it is left out"
    )
