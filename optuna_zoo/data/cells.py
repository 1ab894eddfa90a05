"""One column of cells, however it is typed, as numbers, dates or category names."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

# How a gap is written in a column that otherwise holds numbers or dates.
_GAPS = ["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "<na>"]
_TRUTHS = {"true": "1", "false": "0"}
_EPOCH = pd.Timestamp("1970-01-01")
_DAY = pd.Timedelta(days=1)


def level_name(value: Any) -> str | None:
    """A category's name. It does not depend on the dtype: 3, 3.0 and "3" are one category."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip() or None


def factorize(column: pd.Series, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
    """Codes, -1 where missing, and the distinct values."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise TypeError(
            f"Column {name!r} holds lists, dicts or arrays, but each argument must be a string, "
            "a number or a date. Split it into columns, or drop it."
        ) from None
    return codes, np.asarray(values, dtype=object)


def as_levels(column: pd.Series, name: Hashable) -> tuple[np.ndarray, list[str | None]]:
    """Codes into a list of category names. The last name is None, so that -1 means missing."""
    codes, values = factorize(column, name)
    return codes, [*map(level_name, values), None]


def texts(values: np.ndarray) -> pd.Series:
    """Distinct values as stripped text, with the usual spellings of a gap as missing."""
    text = pd.Series([str(value).strip() for value in values], dtype="str")
    return text.mask(text.str.lower().isin(_GAPS))


def parse_numbers(text: pd.Series) -> np.ndarray:
    """NaN where the text is no number."""
    text = text.str.lower().replace(_TRUTHS)
    readable = pd.to_numeric(text, errors="coerce").notna()
    return text.where(readable).to_numpy(dtype=object, na_value=np.nan).astype(np.float64)  # Exact digits.


def parse_dates(text: pd.Series, zone: Any) -> pd.Series:
    """Wall-clock times in `zone`; NaT where the text is no ISO 8601 date."""
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    local = dates.dt.tz_convert(zone or "UTC").dt.tz_localize(None)
    has_offset = text.str.contains(r":\d\d(?:\.\d+)?\s?(?:Z|[+-]\d\d(?::?\d\d)?)$", na=False)
    return local.where(has_offset, dates.dt.tz_localize(None))


def _refuse_unread(text: pd.Series, unread: Any, name: Hashable, expected: str) -> None:
    if len(bad := text[text.notna() & unread]):
        raise ValueError(f"Column {name!r} held {expected} at fit, but now holds {bad.iloc[0]!r}.")


def as_numbers(column: pd.Series, name: Hashable) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, values = factorize(column, name)
    if len(values) and isinstance(values[0], datetime.timedelta | np.timedelta64):
        numbers = (pd.to_timedelta(values) / _DAY).to_numpy(dtype=np.float64)
    else:
        text = texts(values)
        numbers = parse_numbers(text)
        _refuse_unread(text, np.isnan(numbers), name, "numbers")
    return np.append(numbers, np.nan)[codes]


def as_dates(column: pd.Series, name: Hashable, zone: Any) -> pd.DatetimeIndex:
    """Wall-clock times in `zone`."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        dates = pd.DatetimeIndex(column)
        return dates if dates.tz is None else dates.tz_convert(zone or "UTC").tz_localize(None)
    codes, values = factorize(column, name)
    text = texts(np.append(values, ""))
    parsed = parse_dates(text, zone)
    _refuse_unread(text, parsed.isna(), name, "dates")
    return pd.DatetimeIndex(parsed)[codes]


def date_parts(dates: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    parts = {
        "days": (dates.as_unit("us") - _EPOCH) / _DAY,
        "month": dates.month,
        "day": dates.day,
        "weekday": dates.day_of_week,
        "hour": dates.hour + dates.minute / 60,
    }
    return {part: values.to_numpy(dtype=np.float64, na_value=np.nan) for part, values in parts.items()}
