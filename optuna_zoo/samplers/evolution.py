"""The frame of a sampler that breeds whole settings from earlier trials."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial
from scipy.spatial.distance import cdist

from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.base import enqueued_values
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.history import LOSSES, Claim, Snapshot
from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.stratified import StratifiedSampler
from optuna_zoo.samplers.tried import outwards
from optuna_zoo.space.labels import Label

# A surrogate seldom turns to a branch that it has never seen. So the stratified trials number one more
# than the options of the widest choice of branch, within these bounds.
_BEYOND_BRANCHES = 1
_FEWEST_STARTS = 4
_MOST_STARTS = 16
# With a source, one trial in this many is stratified until there are enough, in case the source misleads.
_STARTS_APART = 4
# People put a range around a good guess, so its first value is about this near the middle.
_NEAR_MIDDLE = 0.1


class EvolutionarySampler(StratifiedSampler):
    """The first trials, and parameters that no trial has had yet, are drawn stratified."""

    _breeder = Breeder

    def __init__(self, seed: int | None, n_startup_trials: int | None, operators: Operators | None) -> None:
        super().__init__(seed=seed)
        self._n_startup_trials = n_startup_trials
        self._operators = operators or Operators()

    @abstractmethod
    def _rank(self, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        """The trials, best first."""

    @abstractmethod
    def _propose(self, breeder: Breeder, seen: Snapshot, standing: Standing) -> np.ndarray:
        """The next setting."""

    def _preferences(
        self, seen: Snapshot, number: int, chosen: ReadOnlyParams, name: str, distribution: BaseDistribution
    ) -> Iterable[Label]:
        axis = Axis(distribution)
        if type(self._operators).generate is not Operators.generate:
            rng = self._rng(number, name)
            return outwards(axis, self._operators.generate(axis, 1, rng)[0], rng)
        column = seen.layout.columns[name]
        used = np.append(seen.finished.settings[:, column], seen.running.settings[:, column])
        if not axis.categorical and np.isnan(used).all():
            rng = self._rng(number, name)
            return outwards(axis, float(axis.from_unit(np.array(rng.normal(0.5, _NEAR_MIDDLE)))), rng)
        return super()._preferences(seen, number, chosen, name, distribution)

    def _plan(
        self, seen: Snapshot, trial: FrozenTrial, name: str, distribution: BaseDistribution, claim: Claim
    ) -> Claim:
        layout = seen.layout
        column = layout.columns[name]
        if not self._has_started(seen):
            return self._walk(seen, trial, {}, name, distribution)
        if all(np.isnan(table.settings[:, column]).all() for table in (seen.source, seen.finished)):
            if claim:
                return claim | self._walk(seen, trial, {}, name, distribution)
        elif claim and name not in claim:
            # The objective asks for it here, whatever earlier trials suggest.
            branches = replace(
                layout.branches, conditions=dict(sorted((layout.branches.conditions | {column: ()}).items()))
            )
            layout = Layout(dict(zip(layout.columns, layout.axes, strict=True)), branches)
            seen = replace(seen, layout=layout, memo={})

        rng = self._rng(trial.number)
        standing = Standing(seen.finished)
        given = enqueued_values(trial) | trial.params
        scouted = {}
        if name in seen.widened:  # Mutants would be slow to reach the new part.
            scouted[name] = next(iter(self._preferences(seen, trial.number, given, name, distribution)))
        pinned = layout.encode([given | scouted])[0]
        taken = np.vstack([seen.finished.settings, seen.running.settings])
        ranked = self._ranked(seen, standing, rng)
        breeder = self._breeder(layout, ranked, taken, pinned, self._operators, rng)
        params = layout.decode(self._propose(breeder, seen, standing))
        path = self._walk(seen, trial, params, name, distribution)
        if any([params.get(n, value)] != [value] for n, (_, value) in path.items() if n not in given):
            return path  # The turn may have led into another branch.
        planned = {
            n: (layout.axes[layout.columns[n]].distribution, v) for n, v in params.items() if n not in given
        }
        return planned | path

    def _has_started(self, seen: Snapshot) -> bool:
        if not seen.layout.branches.conditions:
            return False
        finished = seen.finished
        wanted = self._n_startup_trials
        if wanted is None:
            options = seen.layout.scale.size[seen.layout.switches].max(initial=0)
            wanted = min(max(options + _BEYOND_BRANCHES, _FEWEST_STARTS), _MOST_STARTS)
        if seen.source:
            turn, place = divmod(len(finished) + len(seen.running), _STARTS_APART)
            return turn >= wanted or place < _STARTS_APART - 1
        return len(finished) >= wanted and not np.isnan(finished.outcomes[:, LOSSES]).all()

    def _ranked(self, seen: Snapshot, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        """The settings to breed from: those with a score, best first, and a source's best among them."""
        ranked = np.empty((0, len(seen.layout.axes)))
        for part in (standing, Standing(seen.source)) if seen.source else (standing,):
            if part.table:
                rows = self._rank(part, rng)[: max(1, np.count_nonzero(~part.lost))]
                # Every other place goes to the source.
                places = np.minimum(np.arange(1, len(rows) + 1), len(ranked))
                settings = part.table.settings[rows]
                ranked = np.insert(ranked, places, settings, axis=0) if len(ranked) else settings
        return ranked


def first_promising(children: np.ndarray, breeder: Breeder, standing: Standing) -> np.ndarray:
    """The first untried child whose nearest trial had a score and kept its constraints, if there is one."""
    layout = breeder.layout
    repeats = ~breeder.untried(children)
    doubtful = np.zeros(len(children), dtype=bool)
    if (bad := standing.lost | ~standing.feasible).any():
        distances = cdist(layout.embed(children), layout.embed(standing.table.settings))
        doubtful = bad[distances.argmin(axis=1)]
    return children[np.lexsort([doubtful, repeats])[0]]
