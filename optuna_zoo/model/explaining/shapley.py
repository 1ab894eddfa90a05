"""Shapley values by walks: a walk turns a background row into the explained row, one column at a time.

A column's value is the mean change of the answer at its step. Every background row starts equally many walks,
which makes the values exact for an additive model. Every walk is also taken in reverse order, which makes
them exact where columns interact only in pairs.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_EXACT_COLUMNS = 4  # Up to this many, every order of the columns is walked.
_BATCH_CELLS = 2**21
# Answers for mixed rows. Its argument holds, for each of their cells, the row of the pool that it comes from.
Ask = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Walks:
    """The walks that every row takes, so that its values do not depend on the other rows.

    Attributes:
        starts: The background row of each walk.
        steps: For each walk and column, the step at which the column gets the explained row's value.
    """

    starts: np.ndarray
    steps: np.ndarray

    @classmethod
    def draw(cls, starts: np.ndarray, width: int) -> "Walks":
        """Return equally many walks from each of the background rows `starts`."""
        if width <= _EXACT_COLUMNS:
            orders = np.array(list(itertools.permutations(range(width))), dtype=np.intp)
            return cls(np.repeat(starts, len(orders)), np.tile(orders, (len(starts), 1)))
        steps = np.array([np.random.default_rng(start).permutation(width) for start in starts])
        return cls(np.tile(starts, 2), np.vstack([steps, width - 1 - steps]))

    def changes(self, ask: Ask, cell_ids: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the change of the answer, by explained row, walk and column.

        Args:
            cell_ids: A random 64-bit number for each cell of the pool, the same for equal cells of a column.
                Their sum identifies a mixed row, so that each distinct one is asked about once.
            rows: The explained rows of the pool.
        """
        width, first = self.steps.shape[1], cell_ids[self.starts]
        orders = np.argsort(self.steps, axis=1)
        moves = cell_ids[rows][:, orders] - np.take_along_axis(first, orders, axis=1)
        stops = np.pad(moves.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)]) + first.sum(axis=1)[:, None]
        _, distinct, inverse = np.unique(stops.ravel(), return_index=True, return_inverse=True)
        answers = []
        for batch in np.array_split(distinct, -(-len(distinct) * width // _BATCH_CELLS)):
            row, walk, step = np.unravel_index(batch, stops.shape)
            is_own = self.steps[walk] < step[:, None]
            answers.append(ask(np.where(is_own, rows[row, None], self.starts[walk, None])))
        by_step = np.diff(np.concatenate(answers, dtype=np.float64)[inverse].reshape(stops.shape), axis=2)
        return np.take_along_axis(by_step, self.steps[None], axis=2)


def with_totals(values: np.ndarray, sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return `values` with each row's sum at its total. The rest is shared in proportion to `sizes`."""
    sizes = np.where(sizes.any(axis=1, keepdims=True), sizes, 1.0)
    rest = totals - values.sum(axis=1)
    return values + rest[:, None] * sizes / sizes.sum(axis=1, keepdims=True)
