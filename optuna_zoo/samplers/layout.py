"""The shape of a define-by-run space, learned from the trials that went through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.axis import Axis

_RECENT = 8
_CATEGORY, _INACTIVE = 0.35, 0.2


@dataclass(frozen=True)
class Condition:
    """A parameter is active when column `parent` holds one of `options`, or lies from `low` to `high`."""

    parent: int
    options: np.ndarray | None = None
    low: float = -np.inf
    high: float = np.inf

    def holds(self, settings: np.ndarray) -> np.ndarray:
        values = settings[:, self.parent]
        if self.options is not None:
            return (values[:, None] == self.options).any(axis=1)
        return (values >= self.low) & (values <= self.high)


class Layout:
    """A setting is a row with a column for each parameter, and NaN where that is inactive.

    Columns are in the order of first use, so a parent comes before its children.

    Attributes:
        settings: The row of each trial.
        conditions: For each column, what must all hold for it to be active.
        ancestors: For each column, the columns that its being active depends on.
    """

    def __init__(self, trials: Sequence[FrozenTrial]) -> None:
        self.names = list(known_distributions(trials))
        self.axes = [Axis(_current_distribution(name, trials)) for name in self.names]
        self.settings = self.encode([trial.params for trial in trials])
        self.conditions: list[list[Condition]] = []
        self.ancestors: list[set[int]] = []
        finished = np.array([trial.datetime_complete is not None for trial in trials], dtype=bool)
        learned: dict[bytes, list[Condition]] = {}
        for name, present in zip(self.names, ~np.isnan(self.settings.T), strict=True):
            if (pattern := present.tobytes()) not in learned:
                path = list(trials[int(present.argmax())].params)
                earlier = [self.names.index(other) for other in reversed(path[: path.index(name)])]
                learned[pattern] = self._explain(
                    self.settings[present], self.settings[finished & ~present], earlier
                )
            self.conditions.append(learned[pattern])
            parents = {condition.parent for condition in learned[pattern]}
            self.ancestors.append(parents.union(*(self.ancestors[parent] for parent in parents)))

    def _explain(self, having: np.ndarray, lacking: np.ndarray, earlier: list[int]) -> list[Condition]:
        """A few conditions that hold in all rows `having` a parameter, and in no row `lacking` it."""
        earlier = (
            [column for column in earlier if not np.isnan(having[:, column]).any()] if len(lacking) else []
        )
        found = []
        while len(lacking) and earlier:
            options = [self._condition(column, having[:, column], lacking) for column in earlier]
            # At equal merit: categories before whole numbers before floats, then the nearest before.
            ranks = [
                (c.holds(lacking).sum(), c.options is None, self.axes[c.parent].step is None) for c in options
            ]
            best = options[ranks.index(min(ranks))]
            if (left := best.holds(lacking)).all():
                break
            found.append(best)
            lacking = lacking[left]
        return found

    def _condition(self, column: int, seen: np.ndarray, lacking: np.ndarray) -> Condition:
        if self.axes[column].categorical:
            return Condition(column, np.unique(seen))
        others = lacking[:, column][~np.isnan(lacking[:, column])]
        if len(others) and others.max() < seen.min():
            return Condition(column, low=(others.max() + seen.min()) / 2)
        if len(others) and others.min() > seen.max():
            return Condition(column, high=(others.min() + seen.max()) / 2)
        return Condition(column)

    @property
    def selectors(self) -> list[int]:
        """The columns that decide which others are active."""
        return sorted(set().union(*self.ancestors))

    def active(self, settings: np.ndarray, column: int) -> np.ndarray:
        active = np.ones(len(settings), dtype=bool)
        for condition in self.conditions[column]:
            active &= condition.holds(settings)
        return active

    def encode(self, params: Sequence[dict[str, Any]]) -> np.ndarray:
        settings = np.empty((len(params), len(self.names)))
        for column, (name, axis) in enumerate(zip(self.names, self.axes, strict=True)):
            if axis.categorical:
                values = [p.get(name, self) for p in params]
                internal = axis.distribution.to_internal_repr
                distinct = dict(zip(map(id, values), values, strict=True))  # Choices need not be hashable.
                places = {
                    key: np.nan if value is self else internal(value) for key, value in distinct.items()
                }
                settings[:, column] = list(map(places.get, map(id, values)))
            else:
                settings[:, column] = [p.get(name, np.nan) for p in params]
        return settings

    def decode(self, setting: np.ndarray) -> dict[str, Any]:
        entries = zip(self.names, self.axes, setting, strict=True)
        return {name: axis.external(value) for name, axis, value in entries if not np.isnan(value)}

    def embed(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Vectors whose distances mean something, and the parameter that each entry belongs to.

        A range spans 1, two categories are about 0.5 apart, and inactive lies just off a range's middle.
        """
        blocks = []
        for column, axis in enumerate(self.axes):
            values = settings[:, column, None]
            if axis.categorical:
                blocks.append((values == np.arange(axis.size)) * _CATEGORY)
                continue
            inactive = np.isnan(values)
            position = np.where(inactive, 0.0, axis.to_unit(values) - 0.5)
            blocks.append(
                np.hstack([position, inactive * _INACTIVE]) if self.conditions[column] else position
            )
        return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def known_distributions(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    known: dict[str, BaseDistribution] = {}
    for trial in trials:
        known.update(trial.distributions)
    return known


def _current_distribution(name: str, trials: Sequence[FrozenTrial]) -> BaseDistribution:
    """One name may have several ranges. This spans those in recent use."""
    recent: list[Any] = []
    for trial in reversed(trials):
        if name in trial.distributions:
            recent.append(trial.distributions[name])
            if len(recent) == _RECENT:
                break
    last = recent[0]
    if isinstance(last, CategoricalDistribution):
        return last
    low, high = min(d.low for d in recent), max(d.high for d in recent)
    if (low, high) == (last.low, last.high):
        return last
    whole_steps = last.step and all(d.step == last.step and (d.low - low) % d.step == 0 for d in recent)
    return type(last)(low, high, log=last.log, **({"step": last.step} if whole_steps else {}))
