"""Mutants of good trials, judged by a surrogate."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo.samplers._k import K
from optuna_zoo.samplers.acquisition import Acquisition, Cost
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.evolution import EvolutionarySampler, first_promising
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.surrogate import GaussianProcess, Surrogate

_GAUSSIAN_PROCESS = GaussianProcess()
_FRONT = 24  # With several objectives, this many trials breed with equal chances.


class MutationSampler(EvolutionarySampler):
    """Breeds many mutants of the best trials, and tries the one with the most expected improvement.

    It takes any define-by-run objective, with one value or several, and learns from pruned and failed
    trials and from constraints.

    Args:
        n_startup_trials: How many first trials are drawn stratified. Enqueued trials count towards them.
        n_candidates: How many mutants are bred for each trial.
        surrogate: A callable like `GaussianProcess()`. None gives a plain evolution strategy.
        cost: Gives a trial's cost, or None. The surrogate then models it, and prefers cheap settings.
        operators: How values are made and changed.
        source_trials: Finished trials of an earlier study with the same directions, as a prior. The spaces
            need only overlap, and the values may be on another scale. The search starts from their best
            setting, with no stratified trials, and trusts them as far as its own trials agree.
        seed: Makes the search repeatable.

    Example:
        >>> def objective(trial):
        ...     return (trial.suggest_float("x", -10, 10) - 2) ** 2
        >>> study = optuna.create_study(sampler=MutationSampler(seed=0))
        >>> study.optimize(objective, n_trials=20)
        >>> later = optuna.create_study(sampler=MutationSampler(source_trials=study.trials))
    """

    def __init__(
        self,
        *,
        n_startup_trials: int = 6,
        n_candidates: int = 400,
        surrogate: Surrogate | None = _GAUSSIAN_PROCESS,
        cost: Cost | None = None,
        operators: Operators | None = None,
        source_trials: Sequence[FrozenTrial] | None = None,
        seed: int | None = None,
    ) -> None:
        if n_candidates < 1:
            raise ValueError(f"n_candidates must be 1 or more, not {n_candidates}.")
        source = list(source_trials or ()) if isinstance(source_trials, Iterable | None) else [source_trials]
        if not all(isinstance(trial, FrozenTrial) for trial in source):
            raise TypeError("source_trials takes a list of trials, such as study.trials.")
        super().__init__(seed, n_startup_trials, operators)
        self._n_candidates = n_candidates
        self._surrogate = surrogate
        self._cost = cost
        self._source_trials = [trial for trial in source if trial.state.is_finished()]

    def _rank(self, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        return standing.pareto_order(_FRONT)

    def _propose(self, breeder: Breeder, seen: Snapshot, standing: Standing) -> np.ndarray:
        rng = breeder.rng

        def good_trials(n: int) -> np.ndarray:
            if standing.losses.shape[1] > 1:
                return breeder.ranked[rng.integers(min(_FRONT, len(breeder.ranked)), size=(2, n)).min(axis=0)]
            return breeder.ranked[np.minimum(rng.geometric(K.geo, n), len(breeder.ranked)) - 1]

        if standing.lost.all():  # Only the source has scores, and its best come first.
            best = breeder.complete(breeder.ranked[:16])
            return first_promising(np.vstack([best, breeder.generate(16)]), breeder, standing)
        if self._surrogate is None:
            children = breeder.mutate(breeder.complete(good_trials(16)), (0.02, 0.4))
            return first_promising(children, breeder, standing)

        with _blas_threads()(1):  # On matrices this small, threads take four times as long.
            acquisition = Acquisition(seen, standing, self._surrogate, self._cost, rng)
            breeder.lengths = acquisition.lengths

            def promise(settings: np.ndarray) -> np.ndarray:
                return np.where(breeder.untried(settings), acquisition(settings), -np.inf)

            tenth = max(1, self._n_candidates // 10)
            leaders = breeder.branch_leaders()
            fresh = np.full((int(K.fresh * tenth), leaders.shape[1]), np.nan)
            parents = [
                good_trials(int(K.good * tenth)),
                leaders[rng.integers(len(leaders), size=int(K.lead * tenth))],
                fresh,
            ]
            candidates = breeder.mutate(breeder.complete(np.vstack(parents)), K.s0, K.most)
            scores = promise(candidates)
            for scales in K.rounds:  # The most promising mutants breed on.
                best = np.argsort(-scores)[: K.top]
                children = breeder.mutate(candidates[best[np.arange(2 * tenth) % len(best)]], scales, K.most2)
                candidates = np.vstack([candidates[best], children])
                scores = np.append(scores[best], promise(children))
        return candidates[scores.argmax()]


@functools.cache
def _blas_threads() -> Callable[[int], AbstractContextManager[object]]:
    """The samplers also work where only Optuna, NumPy and SciPy are installed, with no limit on threads."""
    try:
        from optuna_zoo._threads import blas_threads
    except ImportError:
        return nullcontext
    return blas_threads
