"""Whole settings from the operators, following the branches of the space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.operators import Operators


@dataclass
class Breeder:
    """Makes settings, which are rows as in `Layout`.

    Attributes:
        ranked: The settings to breed from, best first.
        taken: The settings of the finished and running trials.
        pinned: A setting with the values that the trial has already, and NaN elsewhere.
        lengths: For each column, how far it must move for the loss to change, as a share of its range.
    """

    layout: Layout
    ranked: np.ndarray
    taken: np.ndarray
    pinned: np.ndarray
    operators: Operators
    rng: np.random.Generator
    lengths: np.ndarray | None = None

    def generate(self, n: int) -> np.ndarray:
        return self.complete(np.full((n, len(self.layout.axes)), np.nan))

    def cross(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Mixes what the parents share. A branch that only one of them is in comes whole from that one."""
        children = np.full(first.shape, np.nan)
        for column in self.layout.branches.conditions:
            axis = self.layout.axes[column]
            path = self.layout.switches[self.layout.decides[self.layout.switches, column]]
            a, b = (
                np.where(_same(parent[:, path], children[:, path]), axis.snap(parent[:, column]), np.nan)
                for parent in (first, second)
            )
            children[:, column] = np.where(np.isnan(a), b, a)
            both = ~np.isnan(a + b)
            children[both, column] = self.operators.cross(axis, a[both], b[both], self.rng)
            if not np.isnan(self.pinned[column]):
                children[:, column] = self.pinned[column]
        return self.complete(children)

    def mutate(self, parents: np.ndarray, scales: tuple[float, float], most: float = 0.6) -> np.ndarray:
        """Changes a random subset of each parent's active coordinates, and at least one.

        Each child draws its size of move from `scales`, and the share to change from 0 to `most`.
        A coordinate that matters more changes more often, and by less. `parents` must be complete.
        """
        rng = self.rng
        n = len(parents)
        draws = rng.random(parents.shape) / self._relevance
        draws[np.isnan(parents) | self._fixed] = np.inf
        changes = draws < rng.uniform(0, most, (n, 1))
        changes[np.arange(n), draws.argmin(axis=1)] = True
        rows, columns = np.nonzero(changes & (draws < np.inf))
        scale = np.exp(rng.uniform(np.log(scales[0]), np.log(scales[1]), n))[rows]
        scale /= np.sqrt(self._relevance[columns])
        values = parents[rows, columns]
        if type(self.operators).mutate is Operators.mutate:
            values = self.operators.mutate(self.layout.scale[columns], values, rng, scale)
        else:
            for column in np.unique(columns):
                cells = columns == column
                values[cells] = self.operators.mutate(
                    self.layout.axes[column], values[cells], rng, scale[cells]
                )
        children = parents.copy()
        children[rows, columns] = values
        if not self._selectors.size:
            return children
        for switch in self.layout.switches[::-1]:  # An outer switch has the last word.
            switched = rows[columns == switch]
            if len(switched):
                below = np.flatnonzero(self.layout.decides[switch])
                donors = self._leaders[switch][children[switched, switch].astype(int)]
                children[switched[:, None], below] = donors[:, below]
        return self._fill(children)

    def complete(self, settings: np.ndarray) -> np.ndarray:
        """`settings` with valid values in exactly the active columns."""
        return self._fill(self.layout.scale.snap(settings))

    def _fill(self, settings: np.ndarray) -> np.ndarray:
        settings = np.where(np.isnan(self.pinned), settings, self.pinned)
        if self._selectors.size:
            rows, places = np.nonzero(np.isnan(settings[:, self._selectors]))
            self._draw(settings, rows, self._selectors[places])
        active = self.layout.branches.active(settings)
        settings[~active] = np.nan
        self._draw(settings, *np.nonzero(active & np.isnan(settings)))
        return settings

    def _draw(self, settings: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        if not len(rows):
            return
        if type(self.operators).generate is Operators.generate:
            settings[rows, columns] = self.operators.generate(self.layout.scale[columns], len(rows), self.rng)
            return
        for column in np.unique(columns):
            cells = rows[columns == column]
            settings[cells, column] = self.operators.generate(self.layout.axes[column], len(cells), self.rng)

    def branch_leaders(self) -> np.ndarray:
        """The best setting under each value of each parameter that selects a branch."""
        leaders = np.vstack([self.ranked[:1], *self._leaders.values()])
        return leaders[~np.isnan(leaders).all(axis=1)]

    def untried(self, settings: np.ndarray) -> np.ndarray:
        """Which of `settings` no trial has had."""
        if not len(self.taken):
            return np.ones(len(settings), dtype=bool)
        digests = _digest(settings)
        return self._digests.take(np.searchsorted(self._digests, digests), mode="clip") != digests

    @cached_property
    def _leaders(self) -> dict[int, np.ndarray]:
        """For each switch, the best setting under each of its values; all NaN where there is none."""
        leaders = {}
        for switch in self.layout.switches:
            has = self.ranked[:, switch] == np.arange(self.layout.axes[switch].size)[:, None]
            leaders[switch] = np.where(has.any(axis=1)[:, None], self.ranked[has.argmax(axis=1)], np.nan)
        scale = self.layout.scale
        return {
            switch: np.minimum(np.maximum(rows, scale.low), scale.high) for switch, rows in leaders.items()
        }

    @cached_property
    def _selectors(self) -> np.ndarray:
        return np.flatnonzero(self.layout.decides.any(axis=1))

    @cached_property
    def _fixed(self) -> np.ndarray:
        return (self.layout.scale.size == 1) | ~np.isnan(self.pinned)

    @cached_property
    def _relevance(self) -> np.ndarray:
        """How much each coordinate matters; about 1 for a typical one."""
        if self.lengths is None:
            return np.ones(len(self.layout.axes))
        return np.exp(np.log(self.lengths).mean()) / self.lengths

    @cached_property
    def _digests(self) -> np.ndarray:
        return np.sort(_digest(self.taken))


def _same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second).all(axis=1)


def _digest(settings: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row."""
    bits = np.where(np.isnan(settings), np.inf, settings + 0.0).view(np.uint64)  # Adding 0 makes -0 into 0.
    factors = np.cumprod(np.full(bits.shape[1], 0x9E3779B97F4A7C15, dtype=np.uint64))
    return (bits ^ (bits >> 32)) @ factors
