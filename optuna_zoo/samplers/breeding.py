"""Whole settings from the operators, following the branches of the space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.operators import Operators


@dataclass
class Breeder:
    """Settings are rows, as in `Layout`.

    Attributes:
        ranked: The settings of all trials, best first.
        pinned: Columns whose value an enqueued trial has set.
    """

    layout: Layout
    ranked: np.ndarray
    operators: Operators
    rng: np.random.Generator
    pinned: dict[int, float]

    def generate(self, n: int) -> np.ndarray:
        return self.complete(np.full((n, len(self.layout.axes)), np.nan))

    def cross(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Mixes what the parents share. A branch that only one of them is in comes whole from that one."""
        children = np.full(first.shape, np.nan)
        for column, axis in enumerate(self.layout.axes):
            a, b = (
                np.where(self._same_branch(p, children, column), p[:, column], np.nan)
                for p in (first, second)
            )
            children[:, column] = np.where(np.isnan(a), b, a)
            both = ~np.isnan(a + b)
            children[both, column] = self.operators.cross(
                axis, axis.snap(a[both]), axis.snap(b[both]), self.rng
            )
            self._settle(children, column, self.layout.active(children, column))
        return children

    def mutate(self, parents: np.ndarray, scales: tuple[float, float], most: float = 0.6) -> np.ndarray:
        """Changes a random subset of each parent's active coordinates, and at least one.

        Each child draws its size of move from `scales`, and the share to change from 0 to `most`.
        """
        layout, rng, n = self.layout, self.rng, len(parents)
        free = np.array(
            [axis.size > 1 and column not in self.pinned for column, axis in enumerate(layout.axes)]
        )
        changes = rng.random(parents.shape) < rng.uniform(0, most, (n, 1))
        changes[np.arange(n), (rng.random(parents.shape) * (free & ~np.isnan(parents))).argmax(axis=1)] = True
        changes &= free
        scale = np.exp(rng.uniform(np.log(scales[0]), np.log(scales[1]), n))
        children = parents.copy()
        for column, axis in enumerate(layout.axes):
            active = layout.active(children, column)
            if layout.conditions[column]:
                switched = active & (
                    ~self._same_branch(parents, children, column) | np.isnan(parents[:, column])
                )
                if switched.any():
                    children[switched, column] = self._best_known(children[switched], column)
            self._settle(children, column, active)
            if (rows := changes[:, column] & active).any():
                children[rows, column] = self.operators.mutate(axis, children[rows, column], rng, scale[rows])
        return children

    def branch_leaders(self) -> np.ndarray:
        """The best setting under each value of each parameter that selects a branch."""
        rows = [0]
        for column in self._switches:
            values, first = np.unique(self.ranked[:, column], return_index=True)
            rows += first[~np.isnan(values)].tolist()
        return self.ranked[np.unique(rows)]

    def untried(self, settings: np.ndarray) -> np.ndarray:
        """Which of `settings` no trial has had."""
        digests = _digest(settings)
        return self._digests.take(np.searchsorted(self._digests, digests), mode="clip") != digests

    @cached_property
    def _switches(self) -> list[int]:
        return [column for column in self.layout.selectors if self.layout.axes[column].categorical]

    @cached_property
    def _digests(self) -> np.ndarray:
        return np.sort(_digest(self.ranked))

    def _path(self, column: int) -> list[int]:
        return [parent for parent in self._switches if parent in self.layout.ancestors[column]]

    def _same_branch(self, first: np.ndarray, second: np.ndarray, column: int) -> np.ndarray:
        path = self._path(column)
        return (first[:, path] == second[:, path]).all(axis=1)

    def _best_known(self, settings: np.ndarray, column: int) -> np.ndarray:
        """The value in the best trial of the same branch; NaN where there is none."""
        donors, path = self.ranked[~np.isnan(self.ranked[:, column])], self._path(column)
        same = _digest(settings[:, path])[:, None] == _digest(donors[:, path])
        return np.where(same.any(axis=1), donors[same.argmax(axis=1), column], np.nan)

    def _settle(self, settings: np.ndarray, column: int, active: np.ndarray) -> None:
        """Give `column` a valid value where it is active, and none elsewhere."""
        axis = self.layout.axes[column]
        if not active.any():
            settings[:, column] = np.nan
            return
        values = (
            np.full(len(settings), self.pinned[column])
            if column in self.pinned
            else axis.snap(settings[:, column])
        )
        if (missing := active & np.isnan(values)).any():
            values[missing] = self.operators.generate(axis, int(missing.sum()), self.rng)
        settings[:, column] = np.where(active, values, np.nan)

    def complete(self, settings: np.ndarray) -> np.ndarray:
        """`settings` with exactly the active columns filled."""
        for column in range(settings.shape[1]):
            self._settle(settings, column, self.layout.active(settings, column))
        return settings


def _digest(settings: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row."""
    bits = np.where(np.isnan(settings), np.inf, settings + 0.0).view(np.uint64)
    factors = np.cumprod(np.full(bits.shape[1], 0x9E3779B97F4A7C15, dtype=np.uint64))
    return (bits ^ (bits >> 32)) @ factors
