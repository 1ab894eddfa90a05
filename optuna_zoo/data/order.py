"""The order of rows in time."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from optuna_zoo._text import some
from optuna_zoo.data import date_formats, kinds
from optuna_zoo.data.column import Column


def time_ranks(times: np.ndarray, name: Hashable = "time", reading: str | None = None) -> np.ndarray:
    """Each row's rank among the distinct times, which are numbers, dates or the text of either.

    They are read as a column of that `name` is, with `reading` as its entry in `columns`.
    """
    codes, distinct = pd.factorize(times)
    values, column = pd.Series(distinct), Column(name, 0, "number")
    reading = (
        reading if reading and (reading in ("number", "decimal comma", "date") or "%" in reading) else None
    )
    if reading is None and not any(isinstance(value, str) for value in distinct):
        _refuse_months_as_decimals(values, name)
        return _ranks(values)[codes]
    texts = kinds.Texts.of(column, values).texts
    if reading is None and date_formats.look_like_dates(texts).mean() > 0.5:
        readings = [
            replace(column, kind="date", date_format=f) for f in date_formats.fitting_formats(texts, name)
        ]
    else:
        readings = [kinds.settle(column, values, reading or _as_numbers(texts))]
    first, *others = (_read_ranks(each, values) for each in readings)
    if any(not np.array_equal(first, other) for other in others):
        entry = {name: readings[0].date_format.patterns[-1]}
        raise ValueError(
            f"time holds text such as {some(texts[:2], 2)}, which may have the day or the month first. "
            f"Convert it with pandas.to_datetime, or for a column of X pass an entry like columns={entry}."
        )
    return first[codes]


def _as_numbers(texts: list[str]) -> str | None:
    """Digits are a number here, even with leading zeros."""
    return "number" if all(map(str.isdigit, texts)) else None


def _ranks(values: "pd.Series | np.ndarray") -> np.ndarray:
    return pd.factorize(values, sort=True)[0]


def _read_ranks(column: Column, values: pd.Series) -> np.ndarray:
    if column.kind == "constant":
        return np.zeros(len(values), dtype=int)
    odd = values
    if column.kind in ("number", "date"):
        if values.astype(str).str.fullmatch(r"\s*\d{16,18}\s*").all():  # Floats would round them.
            return _ranks(values.map(int))
        # With no offsets of its own, a format gives every time in UTC.
        in_utc = replace(column, date_format=replace(column.date_format, zone=None, offsets=()))
        times, leftovers = in_utc.parse(values)
        odd = values[pd.isna(times)]
        if not len(odd) and (leftovers is None or len(np.unique(leftovers.codes)) == 1):
            return _ranks(times)
        if not len(odd) and leftovers is not None:
            odd = values[np.unique(leftovers.codes, return_index=True)[1]]
    raise ValueError(
        f"time holds text such as {some(odd[:2].tolist(), 2)}, which is neither numbers nor dates of one "
        "format. Convert it with pandas.to_datetime(..., format=...)."
    )


def _refuse_months_as_decimals(values: pd.Series, name: Hashable) -> None:
    """A CSV reader turns `03.2021` into the number 3.2021, which sorts by the month."""
    if values.dtype.kind != "f" or not values.between(1, 13).all():
        return
    if (values.round(4) == values).all() and date_formats.are_months([f"{v:.4f}" for v in values]).all():
        raise ValueError(
            f"time holds numbers such as {values[0]:.4f}, which may be a month and a year. "
            f"Pass them as text, or for a column of X pass columns={{{name!r}: 'number'}}."
        )
