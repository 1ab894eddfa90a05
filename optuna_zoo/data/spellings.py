"""The categories that a column had at fit, and how they are known again in another spelling."""

import datetime
import decimal
import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np

from optuna_zoo.data.cells import GAP_MARKS, LONGEST_VALUE, Levels

MISSING = -1
UNSEEN = -2
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d.*")
_BYTES = re.compile(r"b'(.*)'")
_TRUTHS = {"true": 1, "false": 0}


def meaning(name: str) -> Hashable:
    """What all spellings of a category share: "01" and 1.0, True and 1, "North" and "NORTH"."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name)
    if name[-1] == "'" and (stored := _BYTES.fullmatch(name)):
        name = stored[1]
    name = " ".join(name.casefold().split())
    if name in GAP_MARKS:
        return None
    if len(name) <= LONGEST_VALUE and _NUMBER.fullmatch(name):
        number = decimal.Decimal(name)
        return number if number == number.to_integral() else float(np.float32(name))
    if _DATE.fullmatch(name):
        try:
            return datetime.datetime.fromisoformat(name.upper().replace("/", "-"))
        except ValueError:
            return name
    return _TRUTHS.get(name, name)


class Vocabulary:
    """Numbers a column's categories in the order of their names.

    Attributes:
        counts: Each category's training rows.
        n_gaps: The training rows with no category.
        exact: `names` is not the whole list, so another spelling may have been a category of its own.
    """

    def __init__(self, names: Iterable[str], counts: np.ndarray, n_gaps: int, exact: bool = False) -> None:
        self.names = list(names)
        self.counts = counts
        self.n_gaps = n_gaps
        self.exact = exact

    @classmethod
    def of(cls, levels: Levels) -> "Vocabulary":
        names = sorted({name for name in levels.names if name is not None})
        places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
        codes = np.array([places.get(name, len(names)) for name in levels.names])[levels.codes]
        counts = np.bincount(codes, minlength=len(names) + 1)
        return cls(names, counts[:-1], int(counts[-1]))

    def __len__(self) -> int:
        return len(self.names)

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[list[str], np.ndarray, int, bool]]:
        return Vocabulary, (self.names, self.counts, self.n_gaps, self.exact)

    def codes(self, levels: Levels) -> np.ndarray:
        """Each row's category, `MISSING` or `UNSEEN`."""
        places = self._places
        found = [places[name] if name in places else self._respelled(name) for name in levels.names[:-1]]
        found.append(self._gap)
        return np.array(found)[levels.codes]

    def _respelled(self, name: str | None) -> int:
        key = None if name is None else meaning(name)
        return self._gap if key is None else self._by_meaning.get(key, UNSEEN)

    @cached_property
    def _gap(self) -> int:
        """The code of a gap. A CSV reader turns a category called "NA" or "None" into one."""
        marks = [place for place, name in enumerate(self.names) if name.casefold() in GAP_MARKS]
        return marks[0] if len(marks) == 1 and not (self.n_gaps or self.exact) else MISSING

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _by_meaning(self) -> dict[Hashable, int]:
        """`UNSEEN` where several categories fit."""
        places: dict[Hashable, int] = {}
        for place, key in enumerate(map(meaning, [] if self.exact else self.names)):
            places[key] = UNSEEN if key in places else place
        return places
