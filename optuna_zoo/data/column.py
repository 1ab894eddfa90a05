"""How one of the user's columns is read. This is the only reading of a cell, at fit and at predict."""

import datetime
import math
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from optuna_zoo._migration import Stored
from optuna_zoo.data import cells, dates
from optuna_zoo.data.amounts import AmountFormat
from optuna_zoo.data.cells import Levels
from optuna_zoo.data.dates import DateFormat

Kind = Literal["number", "category", "date", "text", "id", "constant", "ignore"]
LEFT_OUT: tuple[Kind, ...] = ("id", "constant", "ignore")
Parse = Callable[[Sequence[str]], np.ndarray]
# Calls a parser on a column's distinct texts, perhaps through a memo.
Apply = Callable[["Column", Sequence[str], Parse], np.ndarray]
_NOTHING_LEFT = "(plain)"  # The category of a cell that is only a number or a date.


def _directly(column: "Column", texts: Sequence[str], parse: Parse) -> np.ndarray:
    return parse(texts)


class Reading(NamedTuple):
    """A column of numbers or dates, read.

    Attributes:
        values: Floats with NaN for a gap, or wall-clock times with NaT. A duration is in days.
        leftovers: What each cell holds besides, such as a unit. None if the cells were not text.
    """

    values: np.ndarray
    leftovers: Levels | None = None


@dataclass(frozen=True)
class Column(Stored):
    """A column's kind and format, as they were settled at fit.

    Attributes:
        parts: The parts of a date that vary.
        remark: What the summary says of it.
        amounts: How its numbers are typed.
        date_format: How its dates are typed.
        leftovers: The shapes of what its cells left over at fit. Any other is another format.
        has_leftovers: What is left over differs among its cells, so it goes in as a category too.
        lenient: It had odd cells at fit, so a cell in another format is a gap with a warning, not an error.
        limit: A number of this magnitude or more is a fill value, not a measurement.
        edge: The magnitude that stands for a fill value where a model keeps extremes. None is the limit.
        span: A date outside these days since 1970 is a placeholder, such as 9999-12-31.
        long_tail: Its numbers have one.
        both: Its strings are read both as categories and as text.
        n_distinct: How many distinct strings, whole numbers or days it held; 0 for fractions.
        sentence_model: The pretrained model that reads its text too.
        without_digits: Its text is read with every number as "0", since those number the rows.
        may_be_id: It looks like an id, so the target had a say in its kind.
        is_clock: It rises with the time, so a detector gets at most its weekday and hour.
    """

    name: Hashable
    place: int
    kind: Kind
    parts: tuple[str, ...] = ()
    remark: str = ""
    amounts: AmountFormat = AmountFormat()  # noqa: RUF009 (it is frozen)
    date_format: DateFormat = DateFormat()  # noqa: RUF009
    leftovers: frozenset[str] = frozenset()
    has_leftovers: bool = False
    lenient: bool = False
    limit: float = math.inf
    edge: float | None = None
    span: tuple[float, float] | None = None
    long_tail: bool = False
    both: bool = False
    n_distinct: int = 0
    sentence_model: str | None = None
    without_digits: bool = False
    may_be_id: bool = False
    is_clock: bool = False

    def read(self, values: pd.Series, apply: Apply = _directly) -> Reading:
        """The cells of a column of numbers or dates. One in another format than at fit is refused."""
        reading = self.parse(values, apply)
        if reading.leftovers is not None:
            reading = self._without_other_formats(reading.values, reading.leftovers, values)
        return self.without_placeholders(reading)

    def parse(self, values: pd.Series, apply: Apply = _directly) -> Reading:
        """As `read`, with no check, and with placeholders taken for values."""
        if self.kind == "number" and pd.api.types.is_numeric_dtype(values.dtype):
            return Reading(values.to_numpy(dtype=np.float64, na_value=np.nan))
        if self.kind == "date" and isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        is_time = self.kind == "date" and pd.api.types.is_datetime64_any_dtype(values.dtype)
        if is_time and not self.date_format.offsets:
            return Reading(self.date_format.wall_clock(pd.DatetimeIndex(values)))
        codes, distinct = cells.factorize(values, self.name)
        if len(distinct) and isinstance(distinct[0], datetime.timedelta | np.timedelta64):
            return Reading(np.append(pd.to_timedelta(distinct) / dates.DAY, np.nan)[codes])
        if self.kind == "date" and values.dtype.kind == "f":  # 20240331, in a column with gaps.
            distinct = np.array(list(map(cells.level_name, distinct)), dtype=object)
        parsed = apply(self, [*cells.as_texts(distinct), ""], self._parser.parse)
        if self.kind == "number" and self.amounts.decimal == ",":  # A real number has no decimal comma.
            for i in np.flatnonzero([isinstance(value, float) for value in distinct]):
                parsed[i] = distinct[i], ""
        kinds, names = pd.factorize(parsed["leftover"])
        return Reading(parsed["value"][codes], Levels(kinds[codes], [*names, None]))

    def strings(self, values: pd.Series) -> Levels:
        """The cells of a column of categories or text."""
        return self.renamed(cells.as_levels(values, self.name))

    def renamed(self, levels: Levels) -> Levels:
        """`levels` under the names that the model knows them by."""
        if not self.without_digits:
            return levels
        return Levels(levels.codes, [name and re.sub(r"\d+", "0", name) for name in levels.names])

    def without_placeholders(self, reading: Reading) -> Reading:
        """`reading`, with each fill value, infinity or placeholder date among what is left over."""
        values = reading.values
        if self.kind == "number":
            return Reading(values, self._named(reading, np.abs(values) >= self.limit))
        low, high = self.span or (-math.inf, math.inf)
        days = dates.days(values)
        odd = (days < low) | (days > high)
        return Reading(np.where(odd, np.datetime64("NaT", "us"), values), self._named(reading, odd))

    @property
    def _parser(self) -> AmountFormat | DateFormat:
        return self.amounts if self.kind == "number" else self.date_format

    def _named(self, reading: Reading, odd: np.ndarray) -> Levels | None:
        """Each cell's category: what it left over, the `odd` value itself, or missing for a gap."""
        if not self.has_leftovers:
            return None
        codes, names = reading.leftovers or Levels(np.zeros(len(odd), dtype=int), ["", None])
        codes = np.where(pd.isna(reading.values) & np.array([not name for name in names])[codes], -1, codes)
        places, fills = pd.factorize(reading.values[odd])
        codes[odd] = len(names) - 1 + places
        shown = [f"{fill:g}" if self.kind == "number" else str(fill)[:10] for fill in fills]
        return Levels(codes, [*(name or _NOTHING_LEFT for name in names[:-1]), *shown, None])

    def _without_other_formats(self, parsed: np.ndarray, leftovers: Levels, values: pd.Series) -> Reading:
        is_new = [bool(name) and shape(name or "") not in self.leftovers for name in leftovers.names]
        if not any(is_new) or not (new := np.array(is_new)[leftovers.codes]).any():
            return Reading(parsed, leftovers)
        texts = cells.as_texts(values[new].unique())
        patterns = self.date_format.patterns[:1]
        held = "numbers" if self.kind == "number" else " ".join(["dates", *map(repr, patterns)])
        message = f"Column {self.name!r} held {held} at fit, but now holds {texts[0][:80]!r}"
        # Where several cells fit only the rival format, the others in the batch are probably misread.
        rivals = pd.isna(self._parser.parse(texts)["value"]) & pd.notna(
            self._parser.rival.parse(texts)["value"]
        )
        if not self.lenient or rivals.sum() > 1:
            raise ValueError(f"{message}.")
        warnings.warn(f"{message}, which is read as missing.", UserWarning, stacklevel=2)
        parsed[new] = None
        return Reading(parsed, leftovers)


def shape(leftover: str) -> str:
    """What leftovers of one form share: "- 500" and "- 80" are both the end of a range."""
    return re.sub(r"\d[\d.,]*", "0", leftover[: cells.LONGEST_VALUE])
