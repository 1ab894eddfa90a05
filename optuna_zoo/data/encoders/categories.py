"""Categories, without the target.

A table with an entry for each category ends in two more, which the codes `UNSEEN` and `MISSING` pick.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.kinds import SHORT_LIST
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature
from optuna_zoo.data.spellings import Vocabulary


def frequent(known: Vocabulary, most: int) -> np.ndarray:
    """Up to `most` categories. In a long list, one with a single row could only be learned by heart."""
    if len(known) <= SHORT_LIST:
        return np.arange(len(known))
    largest = np.argsort(-known.counts, kind="stable")[:most]
    return np.sort(largest[known.counts[largest] > 1])


def slots(known: Vocabulary, kept: np.ndarray) -> np.ndarray:
    """Each category's place among those `kept`; -1, "unknown", when it is missing, unseen or too rare."""
    places = np.full(len(known) + 2, -1, dtype=np.int32)
    places[kept] = np.arange(len(kept))
    return places


@dataclass(eq=False)
class NativeCategory(Encoder):
    """Codes for a model that splits on categories itself. With `filled`, unknown is a category too."""

    place: int
    most: int
    filled: bool

    def fit(self, cells: Cells) -> None:
        known = cells.vocabularies[self.place]
        self.keep(known, frequent(known, self.most))
        column = cells.schema.columns[self.place]
        name = f"{column.name} (leftover)" if column.has_leftovers else column.name
        self.features = [Feature(name, self.place, own=not column.has_leftovers)]

    def keep(self, known: Vocabulary, kept: np.ndarray) -> None:
        first = 1 if self.filled else 0
        self.slots = slots(known, kept) + first
        # XGBoost mis-codes text categories that are unseen or not ASCII, so they go in as numbers.
        self.dtype = pd.CategoricalDtype(np.arange(max(len(kept) + first, 1)))

    def transform(self, cells: Cells) -> np.ndarray:
        return self.slots[cells.codes[self.place], None]


@dataclass(eq=False)
class OneHot(Encoder):
    """A flag for each frequent category, and one for the rest if training rows have any."""

    place: int

    def fit(self, cells: Cells) -> None:
        known = cells.vocabularies[self.place]
        kept = frequent(known, SHORT_LIST)
        self.keep(cells.name(self.place), known, kept, bool(known.n_gaps) or len(kept) < len(known))

    def keep(self, name: str, known: Vocabulary, kept: np.ndarray, has_unknown: bool) -> None:
        self.slots = slots(known, kept)
        self.shown = np.arange(len(kept))
        self.features = [Feature(f"{name}={known.names[code]}", self.place) for code in kept]
        if has_unknown:
            self.shown = np.append(self.shown, -1)
            self.features.append(Feature(f"{name} is unknown", self.place))

    def transform(self, cells: Cells) -> np.ndarray:
        return self.slots[cells.codes[self.place], None] == self.shown


@dataclass(eq=False)
class Rarity(Encoder):
    """The log of how rare a category is. An unseen one is as rare as one row; a gap, as rare as gaps are."""

    place: int

    def fit(self, cells: Cells) -> None:
        known = cells.vocabularies[self.place]
        self.table = np.log(len(cells) / np.maximum([*known.counts, 0, known.n_gaps], 1))[:, None]
        rarities = self.table[cells.codes[self.place]]
        self.offset = rarities.mean()
        self.scale = max(rarities.std(), 1.0)  # In an even list, the spread is only noise.
        self.features = [Feature(f"{cells.name(self.place)} (rarity)", self.place)]

    def transform(self, cells: Cells) -> np.ndarray:
        return (self.table[cells.codes[self.place]] - self.offset) / self.scale
