"""How one of the user's columns is read."""

import datetime
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from optuna_zoo.data import cells, dates
from optuna_zoo.data.amounts import AmountFormat

Kind = Literal["number", "category", "date", "text", "id", "constant", "ignore"]
LEFT_OUT: tuple[Kind, ...] = ("id", "constant", "ignore")
Parse = Callable[[Sequence[str]], np.ndarray]
# Calls a parser on a column's distinct texts, perhaps through a memo.
Apply = Callable[["Column", Sequence[str], Parse], np.ndarray]


def _directly(column: "Column", texts: Sequence[str], parse: Parse) -> np.ndarray:
    return parse(texts)


@dataclass(frozen=True)
class Column:
    """A column's kind and format, as they were settled at fit.

    Attributes:
        parts: The parts of a date that vary.
        zone: The time zone in which dates are read.
        remark: What the summary says of it.
        formats: How its dates are typed.
        amounts: How its numbers are typed.
        lenient: Some cells could not be read at fit, so such a cell is missing rather than an error.
        limit: A number of a greater magnitude is a fill value, not a measurement.
        long_tail: Its numbers have one.
        both: Its strings are read both as categories and as text.
        n_distinct: How many distinct strings, whole numbers or days it held; 0 for fractions.
        sentence_model: The pretrained model that reads its text too.
        counts_rows: Its values are those of a row counter, so the target decided whether it stays.
    """

    name: Hashable
    place: int
    kind: Kind
    parts: tuple[str, ...] = ()
    zone: dates.Zone = None
    remark: str = ""
    formats: tuple[str, ...] = ()
    amounts: AmountFormat = AmountFormat()  # noqa: RUF009 (it is frozen)
    lenient: bool = False
    limit: float = math.inf
    long_tail: bool = False
    both: bool = False
    n_distinct: int = 0
    sentence_model: str | None = None
    counts_rows: bool = False

    def numbers(self, values: pd.Series, apply: Apply = _directly) -> np.ndarray:
        """Floats, with NaN for a gap. A duration is in days."""
        if pd.api.types.is_numeric_dtype(values.dtype):
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        codes, distinct = cells.factorize(values, self.name)
        if len(distinct) and isinstance(distinct[0], datetime.timedelta | np.timedelta64):
            numbers = (pd.to_timedelta(distinct) / dates.DAY).to_numpy(dtype=np.float64)
        else:
            texts = cells.as_texts(distinct)
            numbers = apply(self, texts, self.amounts.parse)
            if self.amounts.decimal != ".":  # A real number among the texts has no decimal comma.
                real = [isinstance(value, float) for value in distinct]
                numbers[real] = distinct[real]
            self._refuse_unread(texts, np.isnan(numbers), "numbers")
        return np.append(numbers, np.nan)[codes]

    def times(self, values: pd.Series, apply: Apply = _directly) -> np.ndarray:
        """Wall-clock times in the column's zone, with NaT for a gap."""
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if pd.api.types.is_datetime64_any_dtype(values.dtype):
            return dates.wall_clock(pd.DatetimeIndex(values), self.zone)
        codes, distinct = cells.factorize(values, self.name)
        if self.formats and values.dtype.kind == "f":  # 20240331, in a column with gaps.
            distinct = np.array(list(map(cells.level_name, distinct)), dtype=object)
        texts = cells.as_texts(distinct)
        times = apply(self, texts, lambda new: dates.parse(new, self.formats, self.zone))
        self._refuse_unread(texts, np.isnat(times), " ".join(["dates", *map(repr, self.formats[:1])]))
        return np.append(times, np.datetime64("NaT", "us"))[codes]

    def _refuse_unread(self, texts: list[str], unread: np.ndarray, expected: str) -> None:
        if not self.lenient and (bad := [texts[i] for i in np.flatnonzero(unread) if texts[i]]):
            raise ValueError(f"Column {self.name!r} held {expected} at fit, but now holds {bad[0]!r}.")
