"""Which parameters a define-by-run objective asks for when, learned from the trials that went through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from optuna_zoo.samplers.axis import Axis


@dataclass(frozen=True)
class Condition:
    """Holds when column `parent` has one of `options`, or lies from `low` to `high`."""

    parent: int
    options: tuple[float, ...] | None = None
    low: float = -np.inf
    high: float = np.inf

    def holds(self, values: np.ndarray) -> np.ndarray:
        """For values of the parent."""
        if self.options is None:
            return (values >= self.low) & (values <= self.high)
        if len(self.options) == 1:
            return values == self.options[0]
        return (values[:, None] == self.options).any(axis=1)


@dataclass(frozen=True)
class Branches:
    """The conditions of a space. A setting is a row with a column for each parameter, NaN where inactive.

    Attributes:
        conditions: By column, what must all hold for it to be active. A parent comes before its children.
            A column that is not here is never active: no finished trial has had it, or the objective has
            stopped asking for it.
        added: For a parameter that the objective did not ask for from the start, the first row that has it.
    """

    conditions: dict[int, tuple[Condition, ...]] = field(default_factory=dict)
    added: dict[int, int] = field(default_factory=dict)

    def active(self, settings: np.ndarray) -> np.ndarray:
        """Which cells the objective would ask for. A value in a cell that it would not has no effect."""
        active = np.zeros(settings.shape[::-1], dtype=bool)
        known: dict[int, np.ndarray | bool] = {}
        for column, conditions in self.conditions.items():
            if id(conditions) not in known:  # Parameters that come together share one tuple.
                holds: np.ndarray | bool = True
                for condition in conditions:
                    holds = holds & active[condition.parent] & condition.holds(settings[:, condition.parent])
                known[id(conditions)] = holds
            active[column] = known[id(conditions)]
        return active.T

    def ancestors(self, column: int) -> set[int]:
        """The columns that decide whether `column` is active."""
        parents = {condition.parent for condition in self.conditions.get(column, ())}
        return parents.union(*map(self.ancestors, parents))

    def outdated(self, settings: np.ndarray) -> np.ndarray:
        """Which rows lack a parameter only because it was added later."""
        outdated = np.zeros(len(settings), dtype=bool)
        for column, first in self.added.items():
            outdated[:first] |= self.active(settings[:first])[:, column]
        return outdated


def learn(
    settings: np.ndarray,
    whole: np.ndarray,
    axes: Sequence[Axis],
    asked_before: Callable[[int, int], list[int]],
) -> Branches:
    """The branches that finished trials show.

    Args:
        whole: Which trials surely got to their last parameter.
        asked_before: Given a row and a column, the columns that this trial had by then, the latest first.
    """
    branches = Branches()
    learned: dict[bytes, int] = {}
    for column, present in enumerate(~np.isnan(settings.T)):
        if not present.any():
            continue
        twin = learned.setdefault(present.tobytes(), column)
        if twin != column:
            if twin in branches.conditions:
                branches.conditions[column] = branches.conditions[twin]
            if twin in branches.added:
                branches.added[column] = branches.added[twin]
            continue
        first, last = np.flatnonzero(present)[[0, -1]]
        having = settings[present]
        parents = [c for c in asked_before(first, column) if c in branches.conditions]
        lacking = np.flatnonzero(~present)
        conditions, unexplained = _explain(having, settings, lacking, parents, axes)
        unexplained = unexplained[whole[unexplained]]
        if len(unexplained) and unexplained[-1] > last:
            continue
        if len(unexplained) and unexplained[-1] < first:
            branches.added[column] = int(first)
            conditions, _ = _explain(having, settings, lacking[lacking > first], parents, axes)
        branches.conditions[column] = conditions
    return branches


def _explain(
    having: np.ndarray, settings: np.ndarray, lacking: np.ndarray, parents: list[int], axes: Sequence[Axis]
) -> tuple[tuple[Condition, ...], np.ndarray]:
    """A few conditions that hold in all settings `having` a parameter; the `lacking` rows that they fit."""
    complete = ~np.isnan(having).any(axis=0)
    parents = [parent for parent in parents if complete[parent]]
    found = []
    while len(lacking) and parents:
        others = settings[lacking]
        options = [_condition(p, axes[p], having[:, p], others[:, p]) for p in parents]
        fits = [option.holds(others[:, option.parent]) for option in options]
        # At equal merit: categories before whole numbers before floats, then the nearest before.
        ranks = [
            (np.count_nonzero(fit), not axes[p].categorical, not axes[p].step)
            for fit, p in zip(fits, parents, strict=True)
        ]
        best = ranks.index(min(ranks))
        if fits[best].all():
            break
        found.append(options[best])
        lacking = lacking[fits[best]]
    return tuple(found), lacking


def _condition(column: int, axis: Axis, seen: np.ndarray, others: np.ndarray) -> Condition:
    if axis.categorical:
        return Condition(column, tuple(sorted(set(seen.tolist()))))
    highest = np.fmax.reduce(others)
    if highest < seen.min():
        return Condition(column, low=(highest + seen.min()) / 2)
    lowest = np.fmin.reduce(others)
    if lowest > seen.max():
        return Condition(column, high=(lowest + seen.max()) / 2)
    return Condition(column)
