"""Settles what kind of thing a column holds, from its cells and from what the user says of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from optuna_zoo._text import count, did_you_mean, some
from optuna_zoo.data import amounts, cells, date_formats, dates, fills
from optuna_zoo.data.column import Column, Reading, shape

SHORT_LIST = 32  # Up to this many categories can each have a column of their own.
READINGS = ("number", "decimal comma", "category", "date", "text", "ignore")
SENTENCE_MODEL = "text:"

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese.
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}_/|,;]+")
_CODE = re.compile(r"(?=\D*+\d)[-\w+=#:{}]++", re.ASCII)
_LETTER_CODE = re.compile(r"[A-Z][A-Z./]*+ ?#.*")  # What "V57" or "PC 17599" leaves over.
_SIZE = re.compile(rf"(?<![^\W\d])(?:{'|'.join(amounts.SIZES)})\b|[<>≤≥~=+ ]")
_SAMPLE = 1000  # Values that are enough to tell a column's kind.
_MOSTLY = 0.9
_FEW_VALUES = 20  # With so few, categories serve as well as numbers do.
_SENTENCE = 5  # Words.
_TAIL_POINTS = (0.01, 0.25, 0.75, 0.99)
_LONG_TAIL = 2.5  # Interquartile ranges beyond a quartile. A normal tail has 1.2, an exponential one 2.9.

T = TypeVar("T")


class Texts(NamedTuple):
    """A column's distinct texts other than gaps, and how many rows hold each."""

    texts: list[str]
    rows: np.ndarray

    @classmethod
    def of(cls, column: Column, values: pd.Series) -> "Texts":
        codes, distinct = cells.factorize(values, column.name)
        if values.dtype.kind == "f":
            distinct = np.array(list(map(cells.level_name, distinct)), dtype=object)
        merged, texts = pd.factorize(
            np.array([text or None for text in cells.as_texts(distinct)], dtype=object)
        )
        codes = np.append(merged, -1)[codes]
        return cls(list(texts), np.bincount(codes[codes >= 0], minlength=len(texts)))

    def mostly(self, fit: np.ndarray) -> bool:
        """Whether the texts that `fit` set the column's kind. The others then go in as categories."""
        if fit.sum() <= _FEW_VALUES:
            return bool(fit.mean() >= 0.75)
        return bool(max(fit.mean(), np.average(fit, weights=self.rows)) > 0.5)

    def may_mostly(self, test: Callable[[list[str]], np.ndarray]) -> bool:
        """A quick `mostly` on a sample of the texts and one of the rows, which errs towards yes."""
        by_texts = np.array(_sample(range(len(self.texts))))
        by_rows = np.cumsum(self.rows).searchsorted(np.array(_sample(range(self.rows.sum()))), "right")
        tested = np.union1d(by_texts, by_rows)
        fit = test([self.texts[i] for i in tested])
        return any(fit[tested.searchsorted(sample)].mean() > 0.4 for sample in (by_texts, by_rows))


def check_reading(name: object, reading: object) -> None:
    """An entry of `columns` must be one of `READINGS`, a date format or a sentence model."""
    if not isinstance(reading, str):
        raise TypeError(f"columns[{name!r}] must be a string such as 'category', not {reading!r}.")
    if reading not in READINGS and "%" not in reading and not reading.partition(SENTENCE_MODEL)[2]:
        raise ValueError(
            f"columns[{name!r}] is {reading!r}, which is no kind of column. "
            f"{did_you_mean(reading, READINGS)} A date format is written like '%d/%m/%Y'."
        )


def settle(column: Column, values: pd.Series, reading: str | None, earlier: Column | None = None) -> Column:
    """`column` with its kind and format.

    Args:
        reading: The user's entry in `columns`, if any.
        earlier: The column at an earlier fit. Its format is taken where two fit.
    """
    if reading == "ignore":
        return replace(column, kind="ignore")
    dtype, earlier = values.dtype, earlier or column
    if pd.api.types.is_complex_dtype(dtype):
        raise ValueError(
            f"Complex data not supported: split column {column.name!r} into real and imaginary parts."
        )
    if reading is not None:
        return _as_told(column, values, reading, earlier)
    if pd.api.types.is_numeric_dtype(dtype):
        are_long_codes = dtype.kind in "iu" and _collide_as_floats(values.dropna().to_numpy())
        return _strings(column, values, is_category=False) if are_long_codes else _number(column, values)
    if pd.api.types.is_datetime64_any_dtype(dtype) or isinstance(dtype, pd.PeriodDtype):
        return _date(column, values)
    if isinstance(dtype, pd.CategoricalDtype):
        return _strings(column, values, is_category=True)
    if dtype.kind == "m" or pd.api.types.infer_dtype(values) in ("timedelta", "timedelta64"):
        return _number(column, values)
    typed = Texts.of(column, values)
    if typed.texts and typed.may_mostly(date_formats.look_like_dates):
        found = date_formats.find_format(typed.texts, column.name, earlier.date_format)
        if typed.mostly(~np.isnat(found.parse(typed.texts)["value"])):
            return _date(replace(column, date_format=found), values)
    if typed.texts and _are_numbers(typed):
        amount_format = amounts.find_format(typed.texts, column.name, earlier.amounts.decimal)
        return _number(replace(column, amounts=amount_format), values)
    return _strings(column, values, is_category=False)


def as_categories(column: Column, values: pd.Series) -> Column:
    distinct, n_gaps = _categories(column, values)
    n_distinct = len(distinct) + bool(n_gaps)
    return Column(
        column.name, column.place, "category" if n_distinct > 1 else "constant", n_distinct=n_distinct
    )


def _as_told(column: Column, values: pd.Series, reading: str, earlier: Column) -> Column:
    if reading == "category" or reading.startswith("text"):
        column = as_categories(column, values)
        if reading == "category" or column.kind == "constant":
            return column
        return replace(column, kind="text", sentence_model=reading.partition(SENTENCE_MODEL)[2] or None)
    if reading == "number" and values.dtype.kind in "biufm":
        return _number(column, values)
    texts, rows = Texts.of(column, values)
    is_date = reading not in ("number", "decimal comma")
    if is_date:
        patterns = (reading,) if "%" in reading else ("%Y%m%d",) if values.dtype.kind in "iuf" else ()
        found = date_formats.with_details(patterns, texts)
        if not patterns:
            found = date_formats.find_format(texts, column.name, earlier.date_format)
        column, parsed = replace(column, date_format=found), found.parse(texts)
    else:
        amount_format = amounts.find_format(texts, column.name, "." if reading == "number" else ",")
        if reading == "decimal comma":
            amount_format = replace(amount_format, decimal=",")
        column, parsed = replace(column, amounts=amount_format), amount_format.parse(texts)
    unread = pd.isna(parsed["value"])
    # Words can go in as categories, but dates in another format show that the entry is wrong.
    misfits = unread & date_formats.look_like_dates(texts) if is_date else unread & False
    if min(unread.sum() - len(texts) / 2, rows[unread].sum() - rows.sum() / 2) > 0:
        misfits = unread
    if misfits.sum() > len(texts) * (1 - _MOSTLY) and (misfits.sum() > 1 or len(texts) == 1):
        example = texts[misfits.argmax()]
        raise ValueError(f"columns[{column.name!r}] is {reading!r}, but the column holds {example!r}.")
    return _date(column, values) if is_date else _number(column, values)


def _sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: -(-len(items) // _SAMPLE)]


def _are_numbers(typed: Texts) -> bool:
    def parse(texts: list[str]) -> np.ndarray:
        parsed = amounts.AmountFormat(".").parse(texts)
        unread = np.flatnonzero(np.isnan(parsed["value"]))
        parsed[unread] = amounts.AmountFormat(",").parse([texts[i] for i in unread])
        return parsed

    if not typed.may_mostly(lambda texts: amounts.are_amounts(parse(texts))):
        return False
    parsed = parse(typed.texts)
    fit = amounts.are_amounts(parsed)
    units = pd.Series(typed.rows[fit]).groupby(parsed["leftover"][fit]).sum()
    n_names = len({_SIZE.sub("", unit) for unit in units.index} - {""})
    has_few_units = units.nlargest(SHORT_LIST).sum() >= _MOSTLY * units.sum() and n_names <= max(
        2, fit.sum() / 3
    )
    varies = len(typed.texts) == 1 or len(np.unique(parsed["value"][fit])) > 1
    return typed.mostly(fit) and has_few_units and varies and not _are_numbered_codes(typed, parsed, units)


def _are_numbered_codes(typed: Texts, parsed: np.ndarray, units: pd.Series) -> bool:
    """Whether the numbers name things, as postcodes, seats such as "12A" and diagnoses such as "V57" do."""
    digits = np.array([text.isascii() and text.isdigit() for text in typed.texts])
    lengths = np.array([len(text) for text in typed.texts])
    padded = digits & (lengths > 1) & np.array([text[0] == "0" for text in typed.texts])
    lettered = np.array([_LETTER_CODE.fullmatch(text) is not None for text in parsed["leftover"]])
    if padded.any() and np.average(lengths == lengths[padded][0], weights=typed.rows) > _MOSTLY:
        return True
    if any(
        marked.sum() > 3 and np.average(marked, weights=typed.rows) > 0.01 for marked in (padded, lettered)
    ):
        return True
    letters = {unit for unit in units.index if re.fullmatch("[A-Z]", unit)} - set(amounts.SIZES)
    long = digits & (lengths > 15) & (lengths <= cells.LONGEST_VALUE)
    wholes = np.array([int(typed.texts[i]) for i in np.flatnonzero(long)], dtype=object)
    return len(letters) > 2 or _collide_as_floats(wholes)


def _collide_as_floats(wholes: np.ndarray) -> bool:
    if not len(wholes) or max(int(wholes.max()), -int(wholes.min())) < 2**53:
        return False
    return len(pd.unique(wholes.astype(np.float64))) < len(pd.unique(wholes))


def _with_leftovers(column: Column, reading: Reading) -> Column:
    """`column`, whose limits are settled, with what its cells leave over."""
    column = replace(column, has_leftovers=True)
    if reading.leftovers is not None:
        names = [name or "" for name in reading.leftovers.names]
        unread = set(reading.leftovers.codes[pd.isna(reading.values)])
        odd = [name for i, name in enumerate(names) if name and (i in unread or not _is_unit(column, name))]
        shapes = frozenset(shape(name) for name in names if name)
        column = replace(column, leftovers=shapes, lenient=bool(odd))
    values, leftovers = column.without_placeholders(reading)
    assert leftovers is not None
    # The value's own gap already tells one kind of cell without a value from one kind with a value.
    usable = pd.notna(values) if column.kind == "date" else np.abs(values) < column.limit
    kinds = [pd.unique(leftovers.codes[rows]) for rows in (usable, ~usable)]
    shown = [leftovers.names[code] for codes in kinds for code in codes if code >= 0]
    if max(map(len, kinds)) > 1:
        return replace(column, remark=f"also goes in as categories, for {some(shown, 4)}")
    if len(kinds[1]) and kinds[1][0] >= 0:
        n_rows, what = (
            int((~usable).sum()),
            "fill value" if pd.notna(reading.values).all() else "unreadable value",
        )
        column = replace(column, remark=f"has {count(n_rows, what)}, {shown[-1]!r}, read as no measurement")
    return replace(column, has_leftovers=False)


def _is_unit(column: Column, leftover: str) -> bool:
    return column.kind == "date" or amounts.is_unit(leftover)


def _date(column: Column, values: pd.Series) -> Column:
    zone = getattr(values.dtype, "tz", column.date_format.zone)
    column = replace(column, kind="date", date_format=replace(column.date_format, zone=zone))
    reading = column.parse(values)
    days = np.unique(np.floor(dates.days(reading.values[~np.isnat(reading.values)])))
    if not len(days):
        return replace(column, kind="constant")
    column = _with_leftovers(replace(column, span=fills.date_span(days)), reading)
    split = dates.split(column.without_placeholders(reading).values)
    parts = tuple(part for part, numbers in split.items() if len(pd.unique(numbers)) > 1)
    if not parts:
        return _strings(column, values, True) if column.has_leftovers else replace(column, kind="constant")
    return replace(column, parts=parts, n_distinct=len(days))


def _number(column: Column, values: pd.Series) -> Column:
    column = replace(column, kind="number", n_distinct=0)
    reading = column.parse(values)
    numbers = reading.values
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered):
        return replace(column, kind="constant")
    # A size such as "3B" was typed by someone who meant it.
    limit, edge = fills.number_limits(ordered[[0, -1]] if column.amounts.multipliers else ordered)
    column = replace(column, limit=limit, edge=edge)
    if reading.leftovers is not None or edge is not None or len(ordered) < len(numbers):
        column = _with_leftovers(column, reading)
    if len(ordered) == len(numbers) and ordered[0] == ordered[-1] and not column.has_leftovers:
        return replace(column, kind="constant")
    if ordered[0].is_integer() and bool((np.floor(ordered) == ordered).all()):
        column = replace(column, n_distinct=1 + int(np.count_nonzero(ordered[1:] != ordered[:-1])))
    return replace(column, long_tail=has_long_tail(ordered))


def has_long_tail(ordered: np.ndarray) -> bool:
    """Whether the outer hundredths of these sorted values lie far beyond the rest. Flags have no tail."""
    lowest, low, high, highest = ordered[(np.array(_TAIL_POINTS) * len(ordered)).astype(int)]
    is_flag = ordered.searchsorted(lowest, "right") >= ordered.searchsorted(highest)
    return not is_flag and bool(max(highest - high, low - lowest) / _LONG_TAIL > high - low)


def _categories(column: Column, values: pd.Series) -> tuple[list[str], int]:
    """The distinct names, and the number of rows with none."""
    levels = column.strings(values)
    return [name for name in dict.fromkeys(levels.names) if name is not None], int(levels.gaps.sum())


def _strings(column: Column, values: pd.Series, is_category: bool) -> Column:
    """Tells categories and text apart. Distinct codes get the kind "id", until the target speaks for them."""
    distinct, n_gaps = _categories(column, values)
    column = Column(column.name, column.place, "constant", n_distinct=len(distinct))
    if len(distinct) + bool(n_gaps) <= 1:
        return column
    share = len(distinct) / (len(values) - n_gaps)
    sample = _sample(distinct)
    words = np.array([len(_WORD.findall(name)) for name in sample])
    is_prose = words.mean() >= _SENTENCE
    if len(distinct) <= SHORT_LIST:
        return replace(column, kind="text" if is_prose and share > 0.5 and not is_category else "category")
    if _are_codes(sample, words):
        return replace(column, kind="id" if share > 0.95 and len(distinct) > len(values) / 2 else "category")
    if share > 0.5 or is_prose:
        return replace(
            column, kind="category" if is_category else "text", both=bool(is_category or share < _MOSTLY)
        )
    return replace(column, kind="category", both=bool(np.mean(words > 1) > 0.25))


def _are_codes(names: Sequence[str], words: np.ndarray) -> bool:
    """Whether the letters say nothing: "order 17", a hash, or a booking code."""
    template, *others = {re.sub(r"\d+", "0", name) for name in names}
    if not others and template.count("0") <= _SENTENCE:
        return True
    if np.mean([_CODE.fullmatch(name) is not None for name in names]) > 0.5:
        return True
    letters = set("".join(names))
    one_length = len(set(map(len, names))) == 1
    return bool(one_length and words.max() == 1 and len(letters) > 20 and "".join(letters).isascii())
