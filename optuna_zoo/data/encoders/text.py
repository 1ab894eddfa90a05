"""Text, as the few dense columns that any model can use."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from optuna_zoo.data.encoders.base import Encoder, SupervisedEncoder, Target
from optuna_zoo.data.encoders.linear import Block, LinearModel
from optuna_zoo.data.encoders.ngrams import HALF, hashed_ngrams
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

# Runs of characters catch spelling and inflection, at ten times the cost of words. Each string gives them
# from an equal share of a column's budget of characters, within these bounds.
_RUN_BUDGET = 6_000_000
_RUN_CHARACTERS = (32, 500)
_MOST_NGRAMS = 100_000
_MOST_WEIGHTS = 500_000  # N-grams times classes, which bounds the memory and the time of a step.
_TOPICS = 16
_TOPIC_NGRAMS = 10_000
_TOPIC_STRINGS = 3000


def distinct_strings(cells: Cells, place: int) -> tuple[list[str], np.ndarray]:
    """A column's strings, with an empty one for gaps, and each row's place among them."""
    codes, names = cells.strings[place]
    return [name or "" for name in names], codes % len(names)


class TfIdf:
    """Weighs a column's n-grams by their rarity. Words and runs of characters each get a length of 1."""

    def __init__(self, place: int, most: int) -> None:
        self.place = place
        self.most = most

    def fit_transform(self, cells: Cells) -> Block:
        ngrams, codes = self._ngrams(cells)
        strings = np.bincount(ngrams.indices, minlength=2 * HALF)
        rows = strings
        if len(codes) > 1.1 * ngrams.shape[0]:
            rows = ngrams.T @ np.bincount(codes, minlength=ngrams.shape[0]).astype(np.float32)
        kept = np.flatnonzero(rows > 1)
        kept = np.sort(kept[np.argsort(-rows[kept], kind="stable")[: self.most]])
        self.columns = kept.astype(np.int32)
        self.rarities = (1 + np.log(ngrams.shape[0] / strings[kept])).astype(np.float32)
        return Block(self._weighted(ngrams), codes)

    def transform(self, cells: Cells) -> Block:
        ngrams, codes = self._ngrams(cells)
        return Block(self._weighted(ngrams), codes)

    def _ngrams(self, cells: Cells) -> tuple[sparse.csr_matrix, np.ndarray]:
        strings, codes = distinct_strings(cells, self.place)
        run_characters = _RUN_BUDGET // max(cells.schema.columns[self.place].n_distinct, 1)
        hashed = partial(hashed_ngrams, run_characters=int(np.clip(run_characters, *_RUN_CHARACTERS)))
        return cells.schema.memo.rows((self.place, "n-grams"), strings, hashed, cells.remembers), codes

    def _weighted(self, ngrams: sparse.csr_matrix) -> sparse.csr_matrix:
        if ngrams.nnz < len(self.columns):  # A few rows are not worth a table of every column.
            columns = np.minimum(self.columns.searchsorted(ngrams.indices), len(self.columns) - 1)
            known = np.flatnonzero(self.columns[columns] == ngrams.indices)
        else:
            table = np.full(2 * HALF, -1, np.int32)
            table[self.columns] = np.arange(len(self.columns))
            columns = table[ngrams.indices]
            known = np.flatnonzero(columns >= 0)
        columns = columns[known]
        starts = known.searchsorted(ngrams.indptr)
        shape = ngrams.shape[0], len(self.columns)
        are_runs = self.columns >= HALF
        squares = self.rarities[:, None] ** 2 * np.column_stack([~are_runs, are_runs])
        matrix = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, starts), shape=shape)
        lengths = np.sqrt(np.maximum(matrix @ squares, 1))
        halves = matrix @ np.column_stack([~are_runs, are_runs]).astype(np.float32)
        matrix.data = self.rarities[columns] / np.repeat(lengths.ravel(), halves.ravel().astype(np.intp))
        return matrix


def most_ngrams(target: Target) -> int:
    return min(_MOST_NGRAMS, _MOST_WEIGHTS // target.values.shape[1])


@dataclass(eq=False)
class TextScores(SupervisedEncoder):
    """The margins of a linear model on a column's n-grams."""

    place: int

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        self.ngrams = TfIdf(self.place, most_ngrams(target))
        self.model = LinearModel()
        self.features = [Feature(n, self.place) for n in target.names(cells.name(self.place), "text score")]
        return self.model.cross_fit([self.ngrams.fit_transform(cells)], target)

    def transform(self, cells: Cells) -> np.ndarray:
        return self.model.margins([self.ngrams.transform(cells)])


@dataclass(eq=False)
class TextLength(Encoder):
    """The log of the number of characters, which is 0 for a gap."""

    place: int
    needs_scaling = True

    def fit(self, cells: Cells) -> None:
        self.features = [Feature(f"{cells.name(self.place)} (log length)", self.place)]

    def transform(self, cells: Cells) -> np.ndarray:
        strings, codes = distinct_strings(cells, self.place)
        return np.log1p(list(map(len, strings)))[codes, None]


class Components:
    """The directions in which a block's rows differ most, scaled together so that the first has spread 1."""

    def __init__(self, block: Block) -> None:
        matrix = block.matrix
        sample = matrix[np.random.default_rng(0).permutation(matrix.shape[0])[:_TOPIC_STRINGS]]
        self.axes = np.zeros((matrix.shape[1], 0), np.float32)
        if matrix.shape[1]:
            self.axes = randomized_svd(sample, _TOPICS, n_iter=2, random_state=0)[2].T.copy()
        scores = block.times(self.axes)
        self.centre = scores.mean(axis=0, dtype=np.float64)
        self.spread = float(scores.std(axis=0).max(initial=0)) or 1.0

    def of(self, block: Block) -> np.ndarray:
        return (block.times(self.axes) - self.centre) / self.spread


@dataclass(eq=False)
class Topics(Encoder):
    """The main directions of a column's n-grams, so that strings which are alike lie near each other."""

    place: int

    def fit(self, cells: Cells) -> None:
        self.ngrams = TfIdf(self.place, _TOPIC_NGRAMS)
        self.components = Components(self.ngrams.fit_transform(cells))
        name = cells.name(self.place)
        self.features = [
            Feature(f"{name} (topic {i})", self.place) for i in range(len(self.components.centre))
        ]

    def transform(self, cells: Cells) -> np.ndarray:
        return self.components.of(self.ngrams.transform(cells))
