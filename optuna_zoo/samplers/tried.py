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
    _groups: dict[str, dict[Hashable, list[FrozenTrial]]] = field(default_factory=dict)

    def next_parameter(self) -> tuple[str, BaseDistribution] | None:
        for trial in self.trials:
            if len(trial.params) > len(self.chosen):
                return next(item for item in trial.distributions.items() if item[0] not in self.chosen)
        return None

    def _having(self, name: str, distribution: BaseDistribution, value: Any) -> list[FrozenTrial]:
        if getattr(distribution, "step", None) is None and value == value:  # Equality will do, and is quick.
            return [trial for trial in self.trials if trial.params.get(name, self) == value]
        if name not in self._groups:
            groups = self._groups[name] = defaultdict(list)
            for trial in self.trials:
                if name in trial.params:
                    groups[value_key(distribution, trial.params[name])].append(trial)
        return self._groups[name].get(value_key(distribution, value), [])

    def after(self, name: str, distribution: BaseDistribution, value: Any) -> "Tried":
        return Tried(self._having(name, distribution, value), self.allowed, self.chosen | {name})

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
        # From the end, where a search in order has been least.
        return all(self.after(name, distribution, value).exhausted() for value in reversed(values))

    def first_open(self, name: str, distribution: BaseDistribution, values: Iterable[Any]) -> list[Any]:
        """The first of `values` that can lead to an untried setting, in a list; empty if none can."""
        for value in values:
            if not self.after(name, distribution, value).exhausted():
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
