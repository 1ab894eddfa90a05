"""The target's mean at each value of a number or day that repeats, as a postcode or a holiday does."""

from dataclasses import dataclass

import numpy as np

from optuna_zoo.data import dates
from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.encoders.means import CLEAR_GAIN, Lookup, gain, out_of_fold_means
from optuna_zoo.data.kinds import SHORT_LIST
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_FEWEST_REPEATS = 3  # Rows a value, on average.
_LOWEST = np.finfo(np.float64).min
_MOST_COLUMNS = 12
_MOST_BINS = 64
_VALUES_A_BIN = 4
# Later days will all be unseen, so this share of the training rows teaches the model to do without.
_HIDDEN_DAYS = 0.25


def may_repeat(n_distinct: int, n_rows: int) -> bool:
    """Whether there are too many values for a tree to tell apart, and rows enough for a mean of each."""
    return SHORT_LIST < n_distinct <= n_rows / _FEWEST_REPEATS


@dataclass(eq=False)
class ValueMeans(SupervisedEncoder):
    """For the columns whose exact values say more about the target than their neighbourhoods do."""

    places: tuple[int, ...]

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        columns = dict(zip(self.places, _values(cells, self.places).T, strict=True))
        sizes = {place: len(np.unique(own)) for place, own in columns.items() if (own == np.floor(own)).all()}
        repeating = [place for place, size in sizes.items() if may_repeat(size, len(cells))]
        self.lookups: dict[int, Lookup] = {}
        blocks = [np.empty((len(cells), 0))]
        for place in sorted(repeating, key=lambda place: -sizes[place])[:_MOST_COLUMNS]:
            keys, codes = np.unique(columns[place], return_inverse=True)
            n_bins = min(_MOST_BINS, len(keys) // _VALUES_A_BIN)
            edges = np.sort(codes)[np.arange(1, n_bins) * len(codes) // n_bins]
            smooth = out_of_fold_means(edges.searchsorted(codes), n_bins, target)
            means = out_of_fold_means(codes, len(keys), target)
            if gain(means, [smooth], target) <= CLEAR_GAIN:
                continue
            self.lookups[place] = Lookup(keys, codes, target)
            self.features += [Feature(name, place) for name in target.names(cells.name(place), "target mean")]
            if place in cells.times:
                means[np.random.default_rng(0).random(len(means)) < _HIDDEN_DAYS] = 0
            blocks.append(means / target.spread)
        return np.hstack(blocks)

    def transform(self, cells: Cells) -> np.ndarray:
        if not self.lookups:
            return np.empty((len(cells), 0))
        columns = zip(self.lookups.values(), _values(cells, tuple(self.lookups)).T, strict=True)
        return np.hstack([lookup(values) for lookup, values in columns])


def _values(cells: Cells, places: tuple[int, ...]) -> np.ndarray:
    """Numbers, and the days of dates. A gap is a value below all others."""
    values = np.empty((len(cells), len(places)), order="F")
    is_date = np.array([place in cells.times for place in places], dtype=bool)
    values[:, ~is_date] = cells.measurements([place for place in places if place not in cells.times])
    for i in np.flatnonzero(is_date):
        values[:, i] = np.floor(dates.days(cells.times[places[i]]))
    return np.fmax(values, _LOWEST, out=values)
