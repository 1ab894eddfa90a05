"""Random search without clumps or holes."""

from collections.abc import Iterable

import numpy as np
from optuna.distributions import BaseDistribution

from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.base import NoRepeatSampler
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.tried import outwards
from optuna_zoo.space.labels import Label

_COUNTED = 64  # Up to this many whole values are covered like categories.


class StratifiedSampler(NoRepeatSampler):
    """Covers n categories in n trials, in every branch, and puts each number where there are fewest.

    Examples:
        >>> import optuna
        >>> from optuna_zoo.samplers import StratifiedSampler
        >>> study = optuna.create_study(sampler=StratifiedSampler(seed=0))
        >>> study.optimize(lambda trial: trial.suggest_int("n", 1, 5), n_trials=5)
        >>> sorted(trial.params["n"] for trial in study.trials)
        [1, 2, 3, 4, 5]
    """

    def __init__(self, *, seed: int | None = None) -> None:
        super().__init__(seed)

    def _preferences(
        self, seen: Snapshot, number: int, chosen: ReadOnlyParams, name: str, distribution: BaseDistribution
    ) -> Iterable[Label]:
        axis = Axis(distribution)
        rng = self._rng(number, name)
        layout = seen.layout
        column = layout.columns[name]
        own = layout.encode([chosen])[0]
        peers = np.vstack([seen.finished.settings, seen.running.settings])
        peers = peers[(peers[:, column] >= axis.low) & (peers[:, column] <= axis.high)]
        for parent in layout.branches.ancestors(column):
            if layout.axes[parent].categorical and not np.isnan(own[parent]):
                peers = peers[peers[:, parent] == own[parent]]
        used = peers[:, column]
        if not axis.categorical and (axis.log or axis.size > _COUNTED):
            return outwards(axis, float(axis.from_unit(np.array(_emptiest(axis.to_unit(used), rng)))), rng)

        step = axis.step or 1
        places = np.round((used - axis.low) / step).astype(int)
        # Among the least used, take the one least often seen with this trial's other values.
        shared = np.bincount(places, (peers == own).sum(axis=1), axis.size)
        order = np.lexsort([rng.random(axis.size), shared, np.bincount(places, minlength=axis.size)])
        return (axis.external(axis.low + place * step) for place in order)


def _emptiest(positions: np.ndarray, rng: np.random.Generator) -> float:
    """Halve the unit interval towards its emptier side. After 2**k calls, each 2**k-th holds one point."""
    low = 0.0
    width = 1.0
    while len(positions) and width > 1e-9:
        width /= 2
        upper = positions >= low + width
        if upper.sum() + rng.random() - 0.5 < len(positions) / 2:
            low += width
            positions = positions[upper]
        else:
            positions = positions[~upper]
    return low + width * rng.random()
