"""Settles what kind of thing a column holds, from its cells and from what the user says of it."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from optuna_zoo._text import count, did_you_mean
from optuna_zoo.data import amounts, cells, dates
from optuna_zoo.data.column import Column
from optuna_zoo.data.counters import counter_step

SHORT_LIST = 32  # Up to this many categories can each have a column of their own.
READINGS = ("number", "decimal comma", "category", "date", "text", "ignore")
SENTENCE_MODEL = "text:"

_ID_NAME = re.compile(
    r"(?i:^(|index|idx|key|pk|level_0|unnamed[:_ ]*\d+(\.\d+)?|__index_level_\d+__)$"
    r"|^(row|record)[\W_]?(n[or]|num|number|index)?$"
    r"|(^|[\W_])(id|uuid|guid)($|[\W_])"
    r"|^(row|record|user|cust|customer|client|account|order|item|product|passenger|patient|sample|case"
    r"|employee|student|member|transaction|session)id$)"
    r"|[a-z](Id|ID)$"
)
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese.
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}_/|,;]+")
_CODE = re.compile(r"[-\w+=#:{}]*\d[-\w+=#:{}]*", re.ASCII)
_SAMPLE = 1000  # Distinct values that are enough to tell a column's kind.
_MOSTLY = 0.9
_FEWEST_VALUES = 20  # With fewer, a stray word among numbers is one more category.
_SENTENCE = 5  # Words.
_FILL_GAP = 1000  # A fill value is this many times as large as any measurement;
_NINES_GAP = 10  # or this many times, if it is written like 9999.
_MOST_FILLS = 3
_NEW_FILL_GAP = 1e6  # Where none was seen at fit.
_TAIL_POINTS = (0.01, 0.25, 0.75, 0.99)
_LONG_TAIL = 2.5  # Interquartile ranges beyond a quartile. A normal tail has 1.2, an exponential one 2.9.

T = TypeVar("T")


def check_reading(name: object, reading: object) -> None:
    """An entry of `columns` must be one of `READINGS`, a date format or a sentence model."""
    if not isinstance(reading, str):
        raise TypeError(f"columns[{name!r}] must be a string such as 'category', not {reading!r}.")
    if reading not in READINGS and "%" not in reading and not reading.partition(SENTENCE_MODEL)[2]:
        raise ValueError(
            f"columns[{name!r}] is {reading!r}, which is no kind of column. "
            f"{did_you_mean(reading, READINGS)} A date format is written like '%d/%m/%Y'."
        )


def settle(column: Column, values: pd.Series, reading: str | None) -> Column:
    """`column` with its kind and format. `reading` is the user's entry in `columns`, if any."""
    if reading == "ignore":
        return replace(column, kind="ignore")
    dtype = values.dtype
    if pd.api.types.is_complex_dtype(dtype):
        raise ValueError(
            f"Complex data not supported: split column {column.name!r} into real and imaginary parts."
        )
    if reading is not None:
        return _as_told(column, values, reading)
    if pd.api.types.is_numeric_dtype(dtype):
        return _number(column, values)
    if pd.api.types.is_datetime64_any_dtype(dtype) or isinstance(dtype, pd.PeriodDtype):
        return _date(column, values)
    if isinstance(dtype, pd.CategoricalDtype):
        return _strings(column, values, is_category=True)
    distinct = cells.factorize(values, column.name)[1]
    if pd.api.types.infer_dtype(distinct) in ("timedelta", "timedelta64"):
        return _number(column, values)
    texts = [text for text in cells.as_texts(distinct) if text]
    if texts and (typed := _typed_number(column, values, texts) or _typed_date(column, values, texts)):
        return typed
    return _strings(column, values, is_category=False)


def _as_told(column: Column, values: pd.Series, reading: str) -> Column:
    if reading == "category" or reading.startswith("text"):
        column = replace(column, n_distinct=len(set(_names(column, values))))
        if column.n_distinct <= 1:
            return replace(column, kind="constant")
        if reading == "category":
            return replace(column, kind="category")
        return replace(column, kind="text", sentence_model=reading.partition(SENTENCE_MODEL)[2] or None)
    if reading == "number" and values.dtype.kind in "biufm":
        return _number(column, values, told=True)
    texts = [text for text in cells.as_texts(cells.factorize(values, column.name)[1]) if text]
    column = replace(column, lenient=True)
    if reading in ("number", "decimal comma"):
        found = amounts.find_format(texts, column.name, preferred="." if reading == "number" else ",")
        column = replace(column, amounts=found if reading == "number" else replace(found, decimal=","))
        unread = np.isnan(column.numbers(values))
    else:
        formats = (reading,) if "%" in reading else dates.find_formats(texts, column.name)
        if not formats and values.dtype.kind in "iuf":
            formats = ("%Y%m%d",)
        column = replace(column, formats=formats)
        unread = np.isnat(column.times(values))
    bad = [text for text in cells.as_texts(values[unread].dropna().unique()) if text]
    is_date = reading not in ("number", "decimal comma")
    if len(bad) > len(texts) * (1 - _MOSTLY if is_date else 0.5) and (len(bad) > 1 or len(texts) == 1):
        raise ValueError(f"columns[{column.name!r}] is {reading!r}, but the column holds {bad[0]!r}.")
    column = _with_unread(column, bad)
    return _date(column, values) if is_date else _number(column, values, told=True)


def _sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: -(-len(items) // _SAMPLE)]


def _with_unread(column: Column, bad: list[str]) -> Column:
    remark = f"has {count(len(bad), 'unreadable value')}, read as missing" if bad else ""
    return replace(column, lenient=bool(bad), remark=remark)


def _typed_number(column: Column, values: pd.Series, texts: list[str]) -> Column | None:
    sample = _sample(texts)
    readable = ~np.isnan([amounts.AmountFormat(mark).parse(sample) for mark in ".,"]).all(axis=0)
    if readable.mean() < _MOSTLY or any(re.fullmatch(r"0\d+", text) for text in texts):
        return None  # Leading zeros mark codes, such as postcodes.
    if len(texts) <= _FEWEST_VALUES and any(text[0] in "<>≤≥" for text in texts):
        return None  # Bands.
    found = amounts.find_format(texts, column.name)
    bad = [texts[i] for i in np.flatnonzero(np.isnan(found.parse(texts)))]
    # Codes such as "V57" beside "428" repeat, and come in many forms; slips among measurements are few.
    most_bad = len(texts) * (1 - _MOSTLY) if len(texts) > len(values) / 2 else max(3, len(texts) / 100)
    if bad and (len(texts) <= _FEWEST_VALUES or len(bad) > most_bad):
        return None
    column = _with_unread(replace(column, amounts=found), bad)
    if len(units := [unit for unit in found.units or () if unit]) > 1:
        column = replace(column, remark=f"mixes the units {units[0]!r} and {units[1]!r}, which are ignored")
    return _number(column, values)


def _typed_date(column: Column, values: pd.Series, texts: list[str]) -> Column | None:
    sample = _sample(texts)
    if np.sum(~dates.look_like_dates(sample)) > max(len(sample) * (1 - _MOSTLY), min(1, len(sample) // 5)):
        return None
    formats = dates.find_formats(texts, column.name)
    bad = [texts[i] for i in np.flatnonzero(np.isnat(dates.parse(texts, formats, None)))]
    if len(bad) > max(len(texts) * (1 - _MOSTLY), min(1, len(texts) // 5)):
        return None
    return _date(_with_unread(replace(column, formats=formats), bad), values)


def _date(column: Column, values: pd.Series) -> Column:
    column = replace(column, zone=getattr(values.dtype, "tz", None))
    split = dates.split(column.times(values))
    parts = tuple(part for part, numbers in split.items() if len(pd.unique(numbers)) > 1)
    n_days = len(pd.unique(np.floor(split["days"])))
    return replace(column, kind="date" if parts else "constant", parts=parts, n_distinct=n_days)


def _number(column: Column, values: pd.Series, told: bool = False) -> Column:
    numbers = column.numbers(values)
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered) or (len(ordered) == len(numbers) and ordered[0] == ordered[-1]):
        return replace(column, kind="constant")
    remark = column.remark
    if len(ordered) < len(numbers) and (infinite := int(np.isinf(numbers).sum())):
        remark = f"has {count(infinite, 'infinite value')}, read as missing"
    limit = _limit(ordered)
    if max(-ordered[0], ordered[-1]) > limit:
        fill = max(ordered[0], ordered[-1], key=abs)
        remark = f"holds {fill:g}, which is so far from its other values that it is taken for a fill value"
    counts_rows = not told and counter_step(numbers, ordered) is not None
    is_whole = ordered[0].is_integer() and bool((np.floor(ordered) == ordered).all())
    if is_whole:
        column = replace(column, n_distinct=1 + int(np.count_nonzero(ordered[1:] != ordered[:-1])))
    if not told and not counts_rows and has_id_name(column) and is_whole:
        exact = values.dropna() if values.dtype.kind in "iu" else ordered  # Long ids collide as floats.
        if len(pd.unique(exact)) == len(exact) > len(values) / 2:
            return replace(column, kind="id")
    column = replace(column, long_tail=has_long_tail(ordered))
    return replace(column, kind="number", remark=remark, limit=limit, counts_rows=counts_rows)


def has_long_tail(ordered: np.ndarray) -> bool:
    """Whether the outer hundredths of these sorted values lie far beyond the rest. Flags have no tail."""
    lowest, low, high, highest = ordered[(np.array(_TAIL_POINTS) * len(ordered)).astype(int)]
    is_flag = ordered.searchsorted(lowest, "right") >= ordered.searchsorted(highest)
    return not is_flag and bool(max(highest - high, low - lowest) / _LONG_TAIL > high - low)


def _limit(ordered: np.ndarray) -> float:
    """A magnitude above every measurement and below every fill value."""
    largest = max(-ordered[0], ordered[-1])
    limit = float(largest) * _NEW_FILL_GAP or math.inf
    for _ in range(_MOST_FILLS):
        ordered = ordered[ordered.searchsorted(-largest, "right") : ordered.searchsorted(largest)]
        if not len(ordered) or ordered[0] == ordered[-1]:
            break
        below = max(-ordered[0], ordered[-1])
        gap = _NINES_GAP if re.fullmatch(r"9{3,}(\.9+)?", f"{largest:.12g}") else _FILL_GAP
        if largest / gap > below:
            limit = float(below) * _NINES_GAP
        largest = below
    return limit


def has_id_name(column: Column) -> bool:
    return isinstance(column.name, str) and _ID_NAME.search(column.name.strip()) is not None


def _names(column: Column, values: pd.Series) -> np.ndarray:
    codes, names = cells.as_levels(values, column.name)
    return np.array(names, dtype=object)[codes]


def _strings(column: Column, values: pd.Series, is_category: bool) -> Column:
    """Tells categories, ids and text apart."""
    names = _names(column, values)
    distinct = list(pd.unique(names))
    if len(distinct) <= 1:
        return replace(column, kind="constant")
    distinct = [name for name in distinct if name is not None]
    column = replace(column, n_distinct=len(distinct))
    share = len(distinct) / pd.notna(names).sum()
    if share == 1 and len(distinct) > len(values) / 2 and has_id_name(column):
        return replace(column, kind="id")
    sample = _sample(distinct)
    words = np.array([len(_WORD.findall(name)) for name in sample])
    is_prose = words.mean() >= _SENTENCE
    if len(distinct) <= SHORT_LIST:
        return replace(column, kind="text" if is_prose and share > 0.5 and not is_category else "category")
    if _are_codes(sample, words):
        return replace(column, kind="id" if share > 0.95 and len(distinct) > len(values) / 2 else "category")
    if share > 0.5 or is_prose:
        return replace(
            column, kind="category" if is_category else "text", both=is_category or share < _MOSTLY
        )
    return replace(column, kind="category", both=bool(np.mean(words > 1) > 0.25))


def _are_codes(names: Sequence[str], words: np.ndarray) -> bool:
    """Whether the letters say nothing: "order 17", a hash, or a booking code."""
    templates = {re.sub(r"\d+", "0", name) for name in names}
    if len(templates) <= 3:
        return True
    if np.mean([_CODE.fullmatch(name) is not None for name in names]) > 0.5:
        return True
    letters = set("".join(names))
    one_length = len(set(map(len, names))) == 1
    return bool(one_length and words.max() == 1 and len(letters) > 20 and "".join(letters).isascii())
