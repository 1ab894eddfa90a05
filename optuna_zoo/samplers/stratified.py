"""Random search without clumps or holes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.base import NoRepeatSampler
from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.tried import outwards

_COUNTED = 64  # Up to this many whole values are covered like categories.
_REMEMBERED = 256  # The trials from which the branches are learned.


class StratifiedSampler(NoRepeatSampler):
    """Covers n categories in n trials, in every branch, and puts each number where there are fewest."""

    def __init__(self, *, seed: int | None = None) -> None:
        super().__init__(seed)

    def _preferences(
        self, others: Sequence[FrozenTrial], trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Iterable[Any]:
        axis, rng = Axis(distribution), self._rng(trial, name)
        peers = [other for other in others if name in other.params]
        if 0 < len(peers) < len(others):
            layout = Layout([*others[:_REMEMBERED], peers[0]])
            parents = [layout.names[column] for column in layout.ancestors[layout.names.index(name)]]
            for parent in (
                p for p in parents if p in trial.params and Axis(trial.distributions[p]).categorical
            ):
                peers = [peer for peer in peers if peer.params.get(parent) == trial.params[parent]]
        peers = [peer for peer in peers if axis.categorical or axis.low <= peer.params[name] <= axis.high]
        used = np.array([axis.internal(peer.params[name]) for peer in peers])
        if not axis.categorical and (axis.log or axis.size > _COUNTED):
            return outwards(axis, float(axis.from_unit(np.array(_emptiest(axis.to_unit(used), rng)))), rng)

        size, step = int(axis.size), axis.step or 1
        places = np.round((used - axis.low) / step).astype(int)
        # Among the least used, take the one least often seen with this trial's other values.
        shared = [
            sum(peer.params.get(n, peer) == value for n, value in trial.params.items()) for peer in peers
        ]
        order = np.lexsort(
            [rng.random(size), np.bincount(places, shared, size), np.bincount(places, minlength=size)]
        )
        return [axis.external(axis.low + place * step) for place in order]


def _emptiest(positions: np.ndarray, rng: np.random.Generator) -> float:
    """Halve the unit interval towards its emptier side. After 2**k calls, each 2**k-th holds one point."""
    low, width = 0.0, 1.0
    while len(positions) and width > 1e-9:
        width /= 2
        upper = positions >= low + width
        go_up = upper.sum() + rng.random() - 0.5 < len(positions) / 2
        low, positions = low + width * go_up, positions[upper == go_up]
    return low + width * rng.random()
