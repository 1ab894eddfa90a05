"""One column of cells, however it is typed, as its distinct values, their names or their text."""

import unicodedata
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

LONGEST_VALUE = 80  # Characters. A longer cell is no number or date, and no pattern is run over it.
# How a gap is written in a column that otherwise holds numbers or dates.
GAP_MARKS = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "<na>"]) | {
    *("--", "\N{EN DASH}", "\N{EM DASH}", "#value!", "#div/0!", "#ref!", "#num!"),
}
_GAP, _FIRST = np.array([-1]), np.array([0])


class Levels(NamedTuple):
    """Each row's place in a list of names. The last name is None, so that -1 means missing."""

    codes: np.ndarray
    names: list[str | None]

    @property
    def gaps(self) -> np.ndarray:
        return np.array([name is None for name in self.names])[self.codes]


def level_name(value: object) -> str | None:
    """A category's name. It does not depend on the dtype: 3, 3.0 and "3" are one category."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip() or None


def factorize(column: pd.Series, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
    """Codes, -1 where missing, and the distinct values."""
    try:
        codes, values = column.array.factorize()
    except TypeError:
        raise TypeError(
            f"Column {name!r} holds lists, dicts or arrays, but each argument must be a string, "
            "a number or a date. Split it into columns, or drop it."
        ) from None
    return codes, np.asarray(values.astype(object))


def as_levels(column: pd.Series, name: Hashable) -> Levels:
    codes, values = factorize(column, name)
    return Levels(codes, [*map(level_name, values), None])


def one_level(cell: object) -> Levels:
    """What `as_levels` gives for a column of this one cell."""
    return Levels(_GAP, [None]) if pd.isna(cell) else Levels(_FIRST, [level_name(cell), None])


def as_texts(values: np.ndarray) -> list[str]:
    """Distinct values as stripped text with plain digits and spaces, which is empty for a gap mark."""
    texts = [unicodedata.normalize("NFKC", str(value)).strip() for value in values]
    return ["" if text.lower() in GAP_MARKS else text for text in texts]


def parsed_cells(value: DTypeLike) -> np.dtype:
    """The dtype of what a parser gives: for each text, its value and what was left over."""
    return np.dtype([("value", value), ("leftover", object)])
