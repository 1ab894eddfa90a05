"""The frame of a sampler that breeds whole settings from earlier trials."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState
from scipy.spatial.distance import cdist

from optuna_zoo._threads import blas_threads
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.base import enqueued_values
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.layout import Layout, known_distributions
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.stratified import StratifiedSampler
from optuna_zoo.samplers.tried import outwards

_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)


class EvolutionarySampler(StratifiedSampler):
    """The first trials, and parameters that no trial has had yet, are drawn stratified."""

    _breeder = Breeder

    def __init__(self, seed: int | None, n_startup_trials: int, operators: Operators | None) -> None:
        super().__init__(seed=seed)
        self._n_startup_trials, self._operators = n_startup_trials, operators or Operators()

    @abstractmethod
    def _rank(self, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        """The trials, best first."""

    @abstractmethod
    def _propose(self, breeder: Breeder, standing: Standing) -> np.ndarray:
        """The next setting."""

    def _preferences(
        self, others: Sequence[FrozenTrial], trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Iterable[Any]:
        if type(self._operators).generate is Operators.generate:
            return super()._preferences(others, trial, name, distribution)
        axis, rng = Axis(distribution), self._rng(trial, name)
        return outwards(axis, self._operators.generate(axis, 1, rng)[0], rng)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        finished = study.get_trials(deepcopy=False, states=_FINISHED)
        started = len(finished) >= self._n_startup_trials and any(other.values for other in finished)
        return known_distributions(finished) if started else {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock, blas_threads(1):  # On matrices this small, threads take four times as long.
            others, rng = self._others(study, trial), self._rng(trial)
            if not others:
                return {}
            layout, standing = Layout(others), Standing(others, study.directions)
            given = {name: value for name, value in enqueued_values(trial).items() if name in layout.names}
            pinned = {c: value for c, value in enumerate(layout.encode([given])[0]) if not np.isnan(value)}
            ranked = layout.settings[self._rank(standing, rng)]
            breeder = self._breeder(layout, ranked, self._operators, rng, pinned)
            params = layout.decode(self._propose(breeder, standing)) | given
            path = self._walk(others, trial, params)
            if any(params.get(name, path) != value for name, (_, value) in path.items()):
                # The turn may have led into another branch.
                params = layout.decode(
                    breeder.complete(layout.encode([params | {n: v for n, (_, v) in path.items()}]))[0]
                )
            distributions = {
                name: axis.distribution for name, axis in zip(layout.names, layout.axes, strict=True)
            }
            claim = path | {
                name: (distributions[name], value) for name, value in params.items() if name not in path
            }
            self._claim(study, trial, claim)
        # What the objective asks for beyond the proposal goes to `sample_independent`.
        return {name: value for name, (_, value) in claim.items() if name in search_space}


def first_promising(children: np.ndarray, breeder: Breeder, standing: Standing) -> np.ndarray:
    """The first untried child whose nearest trial had a score and kept its constraints, if there is one."""
    layout, objections = breeder.layout, 2 * ~breeder.untried(children)
    if (bad := standing.lost | ~standing.feasible).any():
        distances = cdist(layout.embed(children)[0], layout.embed(layout.settings)[0])
        objections += bad[distances.argmin(axis=1)]
    return children[objections.argmin()]
