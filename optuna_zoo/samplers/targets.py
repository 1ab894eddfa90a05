"""What the surrogates are fitted to: which trials, and their losses, constraints and costs on what scale."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.surrogate import Predict

Cost = Callable[[FrozenTrial], float | None]
Key = int | str  # An objective's number, or one of these:
EXCESS = "excess"
FAILURE = "failure"
COST = "cost"

MODELLED = 100  # The most trials that a surrogate sees.
_INSIDE = 6  # With this many trials within the ranges, those beyond them are no longer modelled.
_FEWEST_COSTS = 4
_FAITH = 1.0  # The belief that a source ranks settings rightly weighs as much as this many trials.
_DOUBT_OF_SOURCE = 0.5  # The variance that it is taken to leave unexplained, with the weight of one trial.


@dataclass(frozen=True)
class Warp:
    """Standardises losses. The worst count by rank, so that a few disasters do not flatten the rest.

    Attributes:
        knee: The share of the trials that count by value. Their losses span 1.
        tail: What the others span.
        bend: How much the differences among the best are stretched, by a logarithm.
    """

    knee: float
    tail: float
    bend: float

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        low = losses.min()
        above = np.sort(losses[losses > low])
        if not len(above):
            return np.zeros(len(losses))
        bad = np.unique(above[round(self.knee * (len(above) - 1)) :])
        warped = (np.minimum(losses, bad[0]) - low) / (bad[0] - low)
        if self.bend:
            warped = np.log1p(self.bend * warped) / math.log1p(self.bend)
        warped += np.searchsorted(bad, losses) * self.tail / max(1, len(bad) - 1)
        warped -= warped.mean()
        return warped / math.sqrt(warped @ warped / len(warped))


_ONE_OBJECTIVE = Warp(knee=0.8, tail=0.9, bend=2.5)
_SEVERAL = Warp(knee=0.9, tail=0.5, bend=0)  # Hypervolume is measured in the objectives' own units.


@dataclass(frozen=True)
class Target:
    """One surrogate's data. The quantity is `unit` times a value plus `trust` times the source's forecast."""

    vectors: np.ndarray
    values: np.ndarray
    unit: float = 1.0
    trust: float = 0.0


def modelled_rows(standing: Standing, layout: Layout) -> np.ndarray:
    """All trials or, in a long study, the best third, the latest quarter and some of every rank."""
    usable = ~layout.outside(standing.table.settings)
    if usable.sum() < _INSIDE:
        usable[:] = True
    rows = np.flatnonzero(usable)
    if len(rows) <= MODELLED:
        return rows
    order = standing.pareto_order(MODELLED // 3)
    order = order[usable[order]]
    kept = np.zeros(len(usable), dtype=bool)
    kept[order[: MODELLED // 3]] = True
    kept[rows[-MODELLED // 4 :]] = True
    rest = order[~kept[order]]
    kept[rest[np.linspace(0, len(rest) - 1, MODELLED - kept.sum()).astype(int)]] = True
    return np.flatnonzero(kept)


def make_targets(
    standing: Standing, rows: np.ndarray, layout: Layout, priors: Sequence[Predict], cost: Cost | None
) -> dict[Key, Target]:
    """For `rows` of the trials. `priors` forecast each loss from a source, if there is one."""
    vectors = layout.embed(standing.table.settings[rows])
    warp = _ONE_OBJECTIVE if standing.losses.shape[1] == 1 else _SEVERAL
    targets: dict[Key, Target] = {}
    for objective, losses in enumerate(standing.losses[rows].T):
        targets[objective] = Target(vectors, warp(losses))
        if priors:
            targets[objective] = _beyond_prior(targets[objective], priors[objective])
    if not standing.feasible.all():
        excess = np.nan_to_num(standing.excess[rows], posinf=1e30, neginf=-1e30)
        unit = np.median(np.abs(excess)) or np.abs(excess).max() or 1
        targets[EXCESS] = Target(vectors, np.arcsinh(excess / unit))
    if standing.lost.any():
        targets[FAILURE] = Target(vectors, np.where(standing.lost[rows], 1.0, -1.0))
    if cost is not None:
        costs = np.log([cost(standing.table.trials[row]) or np.nan for row in rows])
        known = np.isfinite(costs)
        if known.sum() >= _FEWEST_COSTS and (unit := costs[known].std()):
            targets[COST] = Target(vectors[known], (costs[known] - costs[known].mean()) / unit, unit)
    return targets


def _beyond_prior(target: Target, prior: Predict) -> Target:
    """What is left of the losses when the source's forecast is trusted as far as it has held."""
    forecast = prior(target.vectors)[0]
    forecast = forecast - forecast.mean()
    trust = max(0.0, (forecast @ target.values + _FAITH) / (forecast @ forecast + _FAITH))
    left = target.values - trust * forecast
    unit = math.sqrt((left @ left + _DOUBT_OF_SOURCE) / (len(left) + 1))
    return Target(target.vectors, left / unit, unit, trust)
