"""The order of rows in time, and how far apart they are."""

import contextlib
import datetime
from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from optuna_zoo._text import some
from optuna_zoo.data import date_formats, kinds
from optuna_zoo.data.column import Column

Gap = str | float | datetime.timedelta | np.timedelta64


def time_ranks(times: np.ndarray, name: Hashable = "time", reading: str | None = None) -> np.ndarray:
    """Each row's rank among the distinct times, which are numbers, dates or the text of either.

    They are read as a column of that `name` is, with `reading` as its entry in `columns`.
    """
    codes, distinct = pd.factorize(times)
    return _ranks(_readings(distinct, name, reading)[0])[codes]


def time_in_gaps(
    times: np.ndarray, gap: Gap, name: Hashable = "time", reading: str | None = None
) -> np.ndarray | None:
    """How many gaps each row comes after the first. None if the gap is zero."""
    codes, distinct = pd.factorize(times)
    is_number = isinstance(gap, Real) and not isinstance(gap, bool | np.timedelta64)
    length: Any = gap if is_number else _duration(gap)
    if pd.isna(length) or length == np.inf or length < 0 * length:
        raise ValueError(f"gap must be finite and not negative, not {gap!r}.")
    if not length:
        return None
    first, *others = (_elapsed(each, gap, is_number) / length for each in _readings(distinct, name, reading))
    if any(not first.equals(other) for other in others):
        raise ValueError(
            "time may have the day or the month first. For a gap, convert it with pandas.to_datetime."
        )
    return first.to_numpy(np.float64)[codes]


def _duration(gap: Gap) -> pd.Timedelta:
    # pandas reads "7" as nanoseconds.
    if isinstance(gap, datetime.timedelta | np.timedelta64 | pd.offsets.Tick) or (
        isinstance(gap, str) and any(map(str.isalpha, gap))
    ):
        with contextlib.suppress(ValueError):
            return pd.Timedelta(gap)
    raise ValueError(
        f"gap={gap!r} must be a number or a duration such as '7D'. Give months and years in days."
    )


def _elapsed(values: pd.Series, gap: Gap, is_number: bool) -> pd.Series:
    """The time since the first value: numbers if the gap is one, and else durations."""
    values = pd.Series(values.tolist()) if values.dtype == object else values
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.astype("int64") if is_number else values.dt.to_timestamp()
    if values.dtype == object:  # Dates without a time of day, or times in several zones.
        values = pd.to_datetime(values, utc=True)
    if is_number and values.dtype.kind in "mM":
        raise ValueError(f"time holds dates or durations, so gap={gap!r} needs a unit, as in gap='{gap}D'.")
    if not is_number and values.dtype.kind not in "mM":
        raise ValueError(f"time holds numbers, so gap must be a number in their unit, not {gap!r}.")
    return values - values.min()


def _readings(distinct: np.ndarray, name: Hashable, reading: str | None) -> list[pd.Series]:
    """The times as numbers or dates, under each format that fits them. All give the same order."""
    values, column = pd.Series(distinct), Column(name, 0, "number")
    reading = (
        reading if reading and (reading in ("number", "decimal comma", "date") or "%" in reading) else None
    )
    if reading is None and not any(isinstance(value, str) for value in distinct):
        _refuse_months_as_decimals(values, name)
        return [values]
    texts = kinds.Texts.of(column, values).texts
    if reading is None and date_formats.look_like_dates(texts).mean() > 0.5:
        readings = [
            replace(column, kind="date", date_format=f) for f in date_formats.fitting_formats(texts, name)
        ]
    else:
        readings = [kinds.settle(column, values, reading or _as_numbers(texts))]
    first, *others = (pd.Series(_read(each, values)) for each in readings)
    if any(not np.array_equal(_ranks(first), _ranks(other)) for other in others):
        entry = {name: readings[0].date_format.patterns[-1]}
        raise ValueError(
            f"time holds text such as {some(texts[:2], 2)}, which may have the day or the month first. "
            f"Convert it with pandas.to_datetime, or for a column of X pass an entry like columns={entry}."
        )
    return [first, *others]


def _as_numbers(texts: list[str]) -> str | None:
    """Digits are a number here, even with leading zeros."""
    return "number" if all(map(str.isdigit, texts)) else None


def _ranks(values: "pd.Series | np.ndarray") -> np.ndarray:
    return pd.factorize(values, sort=True)[0]


def _read(column: Column, values: pd.Series) -> np.ndarray:
    if column.kind == "constant":
        return np.zeros(len(values), dtype=int)
    odd = values
    if column.kind in ("number", "date"):
        if values.astype(str).str.fullmatch(r"\s*\d{16,18}\s*").all():  # Floats would round them.
            return values.map(int).to_numpy()
        # With no offsets of its own, a format gives every time in UTC.
        in_utc = replace(column, date_format=replace(column.date_format, zone=None, offsets=()))
        times, leftovers = in_utc.parse(values)
        odd = values[pd.isna(times)]
        if not len(odd) and (leftovers is None or len(np.unique(leftovers.codes)) == 1):
            return times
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
