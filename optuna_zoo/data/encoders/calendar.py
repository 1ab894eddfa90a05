"""Dates: their parts, and the days between two of them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from optuna_zoo.data import dates
from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature


@dataclass(eq=False)
class DateParts(Encoder):
    """Days since 1970, month, day, weekday and hour, as far as they vary."""

    place: int
    needs_scaling = True

    def fit(self, cells: Cells) -> None:
        column = cells.schema.columns[self.place]
        self.features = [Feature(f"{column.name} ({part})", self.place) for part in column.parts]

    def transform(self, cells: Cells) -> np.ndarray:
        split = dates.split(cells.times[self.place])
        return np.column_stack([split[part] for part in cells.schema.columns[self.place].parts])


@dataclass(eq=False)
class DateDifferences(Encoder):
    """The days between each two date columns."""

    places: tuple[int, ...]
    needs_scaling = True

    def fit(self, cells: Cells) -> None:
        self.features = [
            Feature(f"days from {cells.name(a)} to {cells.name(b)}", a, (b,))
            for a, b in combinations(self.places, 2)
        ]

    def transform(self, cells: Cells) -> np.ndarray:
        times = cells.times
        return np.column_stack([(times[b] - times[a]) / dates.DAY for a, b in combinations(self.places, 2)])
