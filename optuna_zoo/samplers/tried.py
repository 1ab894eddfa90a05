"""Which values lead only to settings that were tried already."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.space.labels import Label

_ROUNDING = 1e-6  # Two values that differ by this share of a step are one.


@dataclass(frozen=True)
class Tried:
    """The trials that agree with the values chosen so far. They show which parameter comes next.

    Attributes:
        rows: Those of `trials` and `settings` that agree.
        allowed: For some names, the only values that will be drawn.
    """

    seen: Snapshot
    trials: Sequence[FrozenTrial]
    settings: np.ndarray
    rows: np.ndarray
    allowed: Mapping[str, Sequence[Label]]
    chosen: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, seen: Snapshot, running: Sequence[FrozenTrial], allowed: Mapping[str, Sequence[Label]]
    ) -> "Tried":
        """The finished trials, and `running`."""
        trials = seen.finished.trials
        settings = seen.finished.settings
        rows = np.flatnonzero(~seen.outdated)
        if running:
            # First, so that a finished trial shows the way where there is one.
            rows = np.append(len(trials) + np.arange(len(running)), rows)
            trials = [*trials, *running]
            settings = np.vstack([settings, seen.layout.encode([trial.params for trial in running])])
        return cls(seen, trials, settings, rows, allowed)

    def next_parameter(self) -> tuple[str, BaseDistribution] | None:
        """That of the latest trial which went on."""
        for row in self.rows[::-1]:
            for name, distribution in self.trials[row].distributions.items():
                if name not in self.chosen:
                    while hasattr(distribution, "low") and (name, distribution) in self.seen.replaced:
                        distribution = self.seen.replaced[name, distribution]
                    return name, distribution
        return None

    def after(self, name: str, value: Label) -> "Tried":
        column = self.seen.layout.columns[name]
        axis = self.seen.layout.axes[column]
        gaps = np.abs(self.settings[self.rows, column] - axis.internal(value))
        rows = self.rows[gaps <= axis.stride * _ROUNDING]
        return Tried(self.seen, self.trials, self.settings, rows, self.allowed, self.chosen | {name})

    def exhausted(self) -> bool:
        """Whether every way to go on from here was tried."""
        if (parameter := self.next_parameter()) is None:
            return len(self.rows) > 0
        name, distribution = parameter
        values = self.allowed.get(name)
        if values is None:
            axis = Axis(distribution)
            if axis.size > len(self.rows):
                return False
            values = [axis.external(axis.low + i * axis.stride) for i in range(axis.size)]
        # From the end, where a search in order has been least.
        return len(values) <= len(self.rows) and all(
            self.after(name, v).exhausted() for v in reversed(values)
        )

    def first_open(self, name: str, values: Iterable[Label]) -> list[Label]:
        """The first of `values` that can lead to an untried setting, in a list; empty if none can."""
        for value in values:
            if not self.after(name, value).exhausted():
                return [value]
        return []


def outwards(axis: Axis, value: float, rng: np.random.Generator) -> Iterator[Label]:
    """Every value of `axis`, from `value` to the farthest; for a continuous range, `value` and a few more."""
    yield axis.external(value)
    value = float(axis.snap(np.array(value)))
    if axis.categorical:
        yield from map(axis.external, rng.permutation(int(axis.size)))
    elif axis.step is None:
        yield from map(axis.external, axis.from_unit(axis.to_unit(np.array(value)) + rng.normal(0, 0.02, 20)))
    else:
        for steps in range(1, int(axis.size)):
            for other in rng.permutation([value - steps * axis.step, value + steps * axis.step]):
                if axis.low - axis.step / 2 < other < axis.high + axis.step / 2:
                    yield axis.external(other)
