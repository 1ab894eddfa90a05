"""The margins of one linear model on all columns, which adds up the many small effects that trees miss."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.encoders.linear import Block, LinearModel
from optuna_zoo.data.encoders.numbers import Scaler, Scaling
from optuna_zoo.data.encoders.text import TfIdf, most_ngrams
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

FARTHEST = 4.0  # Standard deviations.
NUMBER_WEIGHT = 0.3
CATEGORY_WEIGHT = 0.4


@dataclass(eq=False)
class LinearScores(SupervisedEncoder):
    """A linear model on standardised numbers, a flag for every category, and n-grams."""

    numbers: tuple[int, ...]
    categories: tuple[int, ...]
    texts: tuple[int, ...]
    reader: type[TfIdf] = TfIdf

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        self.scaler = Scaler(Scaling(imputes=True, scales=True), np.full(len(self.numbers), np.inf))
        self.ngrams = [self.reader.of(cells, place, most_ngrams(target)) for place in self.texts]
        self.model = LinearModel()
        sources = [Feature(place, place) for place in self.numbers]
        numbers = self.scaler.fit_transform(cells.measurements(self.numbers), sources)
        blocks = self._blocks(cells, numbers) + [each.transform(cells) for each in self.ngrams]
        margins = self.model.cross_fit(blocks, target)

        sizes = [len(cells.vocabularies[place]) + 2 for place in self.categories]
        owners = [
            np.array([feature.place for feature in self.scaler.features]),
            np.repeat(self.categories, sizes),
        ]
        owners += [np.full(len(each.columns), each.place) for each in self.ngrams]
        places, shares = self._credit(blocks, np.concatenate(owners).astype(int))
        self.features = [
            Feature(name, places[0], places[1:], shares=shares)
            for name in target.names("all columns", "linear score")
        ]
        return margins

    def transform(self, cells: Cells) -> np.ndarray:
        numbers = self.scaler.transform(cells.measurements(self.numbers))
        by_numbers, by_flags, *by_ngrams = self.model.weights
        slots, sizes = cells.category_slots(self.categories)
        # Each row has one flag for each column, so its weights can be picked without a sparse matrix.
        picked = np.float32(CATEGORY_WEIGHT) * by_flags[slots + (np.cumsum(sizes) - sizes)]
        parts = [_bounded(numbers) @ by_numbers, picked.cumsum(axis=1)[:, -1:].sum(axis=1)]
        parts += [
            each.transform(cells).times(weights) for each, weights in zip(self.ngrams, by_ngrams, strict=True)
        ]
        return np.sum(parts, axis=0, dtype=np.float64) + self.model.intercept

    def _blocks(self, cells: Cells, numbers: np.ndarray) -> list[Block]:
        slots, sizes = cells.category_slots(self.categories)
        flagged, width = (slots + (np.cumsum(sizes) - sizes)).astype(np.int32), int(sizes.sum())
        starts = np.arange(len(cells) + 1) * len(self.categories)
        values = np.full(flagged.size, CATEGORY_WEIGHT, np.float32)
        flags = sparse.csr_matrix((values, flagged.ravel(), starts), shape=(len(cells), width))
        return [Block(_bounded(numbers), None), Block(flags, None)]

    def _credit(self, blocks: list[Block], owners: np.ndarray) -> tuple[tuple[int, ...], tuple[float, ...]]:
        """The source columns, and each one's share of the margins' variance."""
        places = sorted({*self.numbers, *self.categories, *self.texts})
        variances = dict.fromkeys(places, 1e-12)
        first = 0
        for block, weights in zip(blocks, self.model.weights, strict=True):
            own = owners[first : first + len(weights)]
            first += len(weights)
            if block.codes is not None and len(own):
                variances[own[0]] += block.times(weights).var(axis=0).sum()
                continue
            for place, square in enumerate(np.bincount(own, block.squares * (weights**2).sum(axis=1))):
                if square:
                    variances[place] += square / block.matrix.shape[0]
        total = sum(variances.values())
        return tuple(places), tuple(float(variance / total) for variance in variances.values())


def _bounded(numbers: np.ndarray) -> np.ndarray:
    return NUMBER_WEIGHT * numbers.clip(-FARTHEST, FARTHEST).astype(np.float32)
