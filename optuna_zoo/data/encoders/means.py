"""The target's mean in each category, and in each pair of categories."""

import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_PRIOR_ROWS = (0.5, 200.0)  # The least and the most that the overall mean weighs in a category's.
_PAIRED_COLUMNS = 9
_MOST_PAIR_COLUMNS = 24
_PAIR_STRIDE = 2**56  # More than any pair has keys.
CLEAR_GAIN = 9.0  # A squared z-score.


def shrunk_means(codes: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """How far each code's mean lies from the overall one, shrunk by as much as its rows are noisy.

    The weight of the overall mean is the ratio of the variances within and between codes.
    """
    centred = values - values.mean(axis=0)
    counts = np.bincount(codes, minlength=size)
    sums = np.column_stack([np.bincount(codes, column, size) for column in centred.T])
    n_rows = len(codes)
    n_codes = np.count_nonzero(counts)
    explained = np.sum(sums**2 / np.maximum(counts, 1)[:, None])
    within = (np.sum(centred**2) - explained) / max(n_rows - n_codes, 1)
    between = (explained - (n_codes - 1) * within) / max(n_rows - counts @ counts / n_rows, 1)
    prior_rows = np.clip(within / between, *_PRIOR_ROWS) if between > 0 else _PRIOR_ROWS[1]
    return sums / (counts + prior_rows)[:, None]


def out_of_fold_means(codes: np.ndarray, size: int, target: Target) -> np.ndarray:
    means = np.zeros(target.values.shape)
    for train, held in target.folds:
        means[held] = shrunk_means(codes[train], size, target.values[train])[codes[held]]
    return means


class Lookup:
    """The scaled mean for each of some sorted keys, and 0 for any other."""

    def __init__(self, keys: np.ndarray, codes: np.ndarray, target: Target) -> None:
        self.keys = keys
        self.means = shrunk_means(codes, len(keys), target.values) / target.spread

    def __call__(self, wanted: np.ndarray) -> np.ndarray:
        at = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        return np.where((self.keys[at] == wanted)[:, None], self.means[at], 0.0)


def _own_codes(cells: Cells, place: int) -> tuple[np.ndarray, int]:
    size = len(cells.vocabularies[place]) + 2
    return cells.codes[place] % size, size


@dataclass(eq=False)
class TargetMeans(SupervisedEncoder):
    """The target's mean in a row's category. A gap is a category; an unseen one gets the overall mean."""

    place: int

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        codes, size = _own_codes(cells, self.place)
        self.offset = target.values.mean(axis=0)
        self.scale = target.spread
        self.table = np.tile(self.offset, (size, 1))
        self.features = [Feature(n, self.place) for n in target.names(cells.name(self.place), "target mean")]
        means = out_of_fold_means(codes, size, target)
        # Beside the category itself, useless means only tell a model which rows were left out of them.
        if np.vdot(means, target.centred) <= 0:
            return np.zeros_like(means)
        self.table += shrunk_means(codes, size, target.values)
        return means / self.scale

    def transform(self, cells: Cells) -> np.ndarray:
        return (self.table[cells.codes[self.place]] - self.offset) / self.scale


@dataclass(eq=False)
class PairMeans(SupervisedEncoder):
    """The target's mean in pairs of categories, for the pairs that say more than their two columns do."""

    places: tuple[int, ...]

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        singles = {place: out_of_fold_means(*_own_codes(cells, place), target) for place in self.places}
        strongest = sorted(self.places, key=lambda place: -np.sum(singles[place] * target.centred))
        found = []
        for pair in combinations(sorted(strongest[:_PAIRED_COLUMNS]), 2):
            keys, codes = np.unique(_pair_keys(cells, pair), return_inverse=True)
            means = out_of_fold_means(codes, len(keys), target)
            gained = gain(means, [singles[place] for place in pair], target)
            if gained > CLEAR_GAIN:
                found.append((gained, pair, keys, codes, means))
        found.sort(key=lambda each: -each[0])
        self.lookups: dict[tuple[int, int], Lookup] = {}
        blocks = [np.empty((len(cells), 0))]
        for _, pair, keys, codes, means in found[: max(_MOST_PAIR_COLUMNS // target.values.shape[1], 1)]:
            self.lookups[pair] = Lookup(keys, codes, target)
            names = target.names(" and ".join(map(cells.name, pair)), "target mean")
            self.features += [Feature(name, pair[0], pair[1:]) for name in names]
            blocks.append(means / target.spread)
        return np.hstack(blocks)

    def transform(self, cells: Cells) -> np.ndarray:
        if not self.lookups:
            return np.empty((len(cells), 0))
        first, second, joined = self._joined
        slots, sizes = cells.category_slots(self.places)
        keys = slots[:, first] * sizes[second] + slots[:, second] + _PAIR_STRIDE * np.arange(len(first))
        return joined(keys.ravel()).reshape(len(cells), len(self.features))

    @cached_property
    def _joined(self) -> tuple[np.ndarray, np.ndarray, Lookup]:
        """Where each pair's two columns are among `places`, and one lookup for all pairs."""
        first, second = np.array([[self.places.index(place) for place in pair] for pair in self.lookups]).T
        joined = copy.copy(next(iter(self.lookups.values())))
        joined.keys = np.concatenate(
            [each.keys + _PAIR_STRIDE * i for i, each in enumerate(self.lookups.values())]
        )
        joined.means = np.concatenate([each.means for each in self.lookups.values()])
        return first, second, joined


def _pair_keys(cells: Cells, pair: tuple[int, int]) -> np.ndarray:
    first, _ = _own_codes(cells, pair[0])
    second, size = _own_codes(cells, pair[1])
    return first.astype(np.int64) * size + second


def gain(new: np.ndarray, old: list[np.ndarray], target: Target) -> float:
    """The squared z-score of `new` in a regression of the target on it and `old`; negative if it misleads."""
    known = np.column_stack([each.ravel() for each in old])
    both = np.column_stack([new.ravel(), target.centred.ravel()])
    extra, rest = (both - known @ np.linalg.lstsq(known.T @ known, known.T @ both, rcond=None)[0]).T
    products = extra * rest
    return float(products.sum() * abs(products.sum()) / (products @ products or 1.0))
