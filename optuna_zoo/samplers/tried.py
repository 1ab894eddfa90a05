"""Which values lead only to settings that were tried already."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.axis import Axis, value_key


@dataclass(frozen=True)
class Tried:
    """The trials that agree with the values chosen so far. They show which parameter comes next.

    Attributes:
        allowed: For some names, the only values that will be drawn.
    """

    trials: Sequence[FrozenTrial]
    allowed: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    chosen: frozenset[str] = frozenset()

    def next_parameter(self) -> tuple[str, BaseDistribution] | None:
        for trial in self.trials:
            if len(trial.params) > len(self.chosen):
                return next(item for item in trial.distributions.items() if item[0] not in self.chosen)
        return None

    def _by_value(self, name: str, distribution: BaseDistribution) -> dict[Hashable, list[FrozenTrial]]:
        groups = defaultdict(list)
        for trial in self.trials:
            if name in trial.params:
                groups[value_key(distribution, trial.params[name])].append(trial)
        return groups

    def _with(self, name: str, trials: Sequence[FrozenTrial]) -> "Tried":
        return Tried(trials, self.allowed, self.chosen | {name})

    def after(self, name: str, distribution: BaseDistribution, value: Any) -> "Tried":
        return self._with(name, self._by_value(name, distribution).get(value_key(distribution, value), []))

    def exhausted(self) -> bool:
        """Whether every way to go on from here was tried."""
        if (parameter := self.next_parameter()) is None:
            return bool(self.trials)
        name, distribution = parameter
        allowed, axis = self.allowed.get(name), Axis(distribution)
        if (axis.size if allowed is None else len(allowed)) > len(self.trials):
            return False
        values = (
            [axis.external(axis.low + i * (axis.step or 0)) for i in range(int(axis.size))]
            if allowed is None
            else allowed
        )
        groups = self._by_value(name, distribution)
        # From the end, where a search in order has been least.
        return all(
            self._with(name, groups.get(value_key(distribution, v), [])).exhausted() for v in reversed(values)
        )

    def first_open(self, name: str, distribution: BaseDistribution, values: Iterable[Any]) -> list[Any]:
        """The first of `values` that can lead to an untried setting, in a list; empty if none can."""
        groups = self._by_value(name, distribution)
        for value in values:
            if not self._with(name, groups.get(value_key(distribution, value), [])).exhausted():
                return [value]
        return []


def outwards(axis: Axis, value: float, rng: np.random.Generator) -> Iterator[Any]:
    """Every value of `axis`, from `value` to the farthest; for a continuous range, `value` and a few more."""
    value = float(axis.snap(np.array(value)))
    yield axis.external(value)
    if axis.categorical:
        yield from map(axis.external, rng.permutation(int(axis.size)))
    elif axis.step is None:
        yield from map(axis.external, axis.from_unit(axis.to_unit(np.array(value)) + rng.normal(0, 0.02, 20)))
    else:
        for steps in range(1, int(axis.size)):
            for other in rng.permutation([value - steps * axis.step, value + steps * axis.step]):
                if axis.low - axis.step / 2 < other < axis.high + axis.step / 2:
                    yield axis.external(other)
