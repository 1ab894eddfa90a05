"""Text, as the few dense columns that any model can use."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from optuna_zoo.data.encoders.base import Encoder, SupervisedEncoder, Target
from optuna_zoo.data.encoders.linear import Block, FlagBlock, LinearModel
from optuna_zoo.data.encoders.ngrams import HALF, hashed_ngrams
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

# Runs of characters catch spelling and inflection, at twice the cost of words. Each string gives them
# from an equal share of a column's budget of characters, within these bounds.
_RUN_BUDGET = 8_000_000
_RUN_CHARACTERS = (32, 500)
_MOST_NGRAMS = 100_000
_MOST_WEIGHTS = 500_000  # N-grams times classes, which bounds the memory and the time of a step.
_WORD_WEIGHT = 1.8  # A string has more runs than words, and both should count alike.
LENGTH = 1.4  # Of a string's vector: what suits the linear model's penalty.
_TOPICS = 16
_TOPIC_NGRAMS = 10_000
_TOPIC_STRINGS = 3000


class TfIdf:
    """Weighs a column's n-grams by their rarity, and gives each string the same length.

    Attributes:
        columns: The hashes that are kept: the most frequent of those that two training rows have.
    """

    @classmethod
    def of(cls, cells: Cells, place: int, most: int) -> "TfIdf":
        """Fitted on these rows, once for all encoders."""
        if (key := (cls.__name__, place, most)) not in cells.shared:
            cells.shared[key] = cls(cells, place, most)
        return cells.shared[key]

    def __init__(self, cells: Cells, place: int, most: int) -> None:
        self.place = place
        ngrams, codes = self._ngrams(cells)
        ones = _with_ones(ngrams)
        strings = ones.T @ np.ones(ngrams.shape[0], np.float32)
        seen = np.flatnonzero(strings)
        rows = (ones.T @ np.bincount(codes, minlength=ngrams.shape[0]).astype(np.float32))[seen]
        kept = np.flatnonzero(rows > 1)
        self.columns = seen[np.sort(kept[np.argsort(-rows[kept], kind="stable")[:most]])].astype(np.int32)
        self.rarities = 1 + np.log(ngrams.shape[0] / strings[self.columns])
        self.rarities[self.columns < HALF] *= _WORD_WEIGHT
        cells.shared[self] = self._weighted(ngrams, codes)

    def transform(self, cells: Cells) -> Block:
        if self not in cells.shared:
            cells.shared[self] = self._weighted(*self._ngrams(cells))
        return cells.shared[self]

    def _ngrams(self, cells: Cells) -> tuple[sparse.csr_matrix, np.ndarray]:
        run_characters = _RUN_BUDGET // max(cells.schema.columns[self.place].n_distinct, 1)
        hashed = partial(hashed_ngrams, run_characters=int(np.clip(run_characters, *_RUN_CHARACTERS)))
        return cells.of_strings(self.place, (self.place, "n-grams"), hashed)

    def _weighted(self, ngrams: sparse.csr_matrix, codes: np.ndarray) -> Block:
        if ngrams.nnz < len(self.columns):  # A few rows are not worth SciPy's table of every column.
            columns = np.minimum(self.columns.searchsorted(ngrams.indices), len(self.columns) - 1)
            known = np.flatnonzero(self.columns[columns] == ngrams.indices)
            parts = np.ones(len(known), np.float32), columns[known], known.searchsorted(ngrams.indptr)
            matrix = sparse.csr_matrix(parts, shape=(ngrams.shape[0], len(self.columns)))
        else:
            matrix = _with_ones(ngrams[:, self.columns])
        lengths = np.sqrt(np.maximum(matrix @ self.rarities**2, 1))
        return FlagBlock(matrix, codes, LENGTH / lengths[:, None], self.rarities[:, None])


def _with_ones(flags: sparse.csr_matrix) -> sparse.csr_matrix:
    """The same flags as 32-bit floats, on the same indices."""
    return sparse.csr_matrix((np.ones(flags.nnz, np.float32), flags.indices, flags.indptr), shape=flags.shape)


def most_ngrams(target: Target) -> int:
    return min(_MOST_NGRAMS, _MOST_WEIGHTS // target.values.shape[1])


@dataclass(eq=False)
class TextScores(SupervisedEncoder):
    """The margins of a linear model on a column's n-grams."""

    place: int
    reader: type[TfIdf] = TfIdf

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        self.ngrams = self.reader.of(cells, self.place, most_ngrams(target))
        self.model = LinearModel()
        self.features = [Feature(n, self.place) for n in target.names(cells.name(self.place), "text score")]
        return self.model.cross_fit([self.ngrams.transform(cells)], target)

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
        strings, codes = cells.distinct_strings(self.place)
        return np.log1p(list(map(len, strings)))[codes, None]


class Components:
    """The directions in which a block's rows differ most, scaled together so that the first has spread 1."""

    def __init__(self, block: Block) -> None:
        sample = block.rows(np.random.default_rng(0).permutation(block.matrix.shape[0])[:_TOPIC_STRINGS])
        self.columns = np.sort(np.argsort(-block.squares, kind="stable")[:_TOPIC_NGRAMS])
        self.axes = np.zeros((0, 0), np.float32)
        if len(self.columns):
            self.axes = randomized_svd(sample[:, self.columns], _TOPICS, n_iter=2, random_state=0)[2].T
        scores = sample[:, self.columns] @ self.axes
        self.centre = scores.mean(axis=0, dtype=np.float64)
        self.spread = float(scores.std(axis=0).max(initial=0)) or 1.0

    def of(self, block: Block) -> np.ndarray:
        axes = np.zeros((block.matrix.shape[1], len(self.centre)), np.float32)
        axes[self.columns] = self.axes
        return (block.times(axes) - self.centre) / self.spread


@dataclass(eq=False)
class Topics(Encoder):
    """The main directions of a column's n-grams, so that strings which are alike lie near each other."""

    place: int

    def fit(self, cells: Cells) -> None:
        self.ngrams = TfIdf.of(cells, self.place, _MOST_NGRAMS)
        self.components = Components(self.ngrams.transform(cells))
        name = cells.name(self.place)
        self.features = [
            Feature(f"{name} (topic {i})", self.place) for i in range(len(self.components.centre))
        ]

    def transform(self, cells: Cells) -> np.ndarray:
        return self.components.of(self.ngrams.transform(cells))
