"""Mutants of good trials, judged by a surrogate."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo.samplers.acquisition import Acquisition
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.evolution import EvolutionarySampler, first_promising
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.surrogate import GaussianProcess, Surrogate
from optuna_zoo.samplers.targets import Cost

_GAUSSIAN_PROCESS = GaussianProcess()
_FRONT = 24  # With several objectives, this many trials breed.
_ELITISM = 0.35  # With one, the chance that a parent is the best trial, or else the second, and so on.
_BROOD = 16  # Candidates where no surrogate judges them, so that one is likely to be untried.
# The least and the largest typical move, as shares of a range: without a surrogate, and in each generation.
_PLAIN_MOVES = 0.02, 0.4
_MOVES = 0.02, 0.5
_FINE_MOVES = 0.005, 0.3
_MOST_CHANGED = 0.35  # The largest share of its coordinates that a mutant is expected to change.
_SURVIVORS = 5


class MutationSampler(EvolutionarySampler):
    """Breeds many mutants of the best trials, and tries the one with the most expected improvement.

    It takes any define-by-run objective, with one value or several, and learns from pruned and failed
    trials and from constraints.

    Args:
        n_startup_trials: How many first trials are drawn stratified. Enqueued trials count towards them.
            By default 4, or one more than the options of the widest choice of branch, up to 16.
        n_candidates: How many mutants are bred for each trial.
        surrogate: A callable like `GaussianProcess()`. None gives a plain evolution strategy.
        cost: Gives a trial's cost, or None. The surrogate then models it, and prefers cheap settings.
        operators: How values are made and changed.
        source_trials: Finished trials of an earlier study with the same directions, as a prior. The spaces
            need only overlap, and the values may be on another scale. The search starts from their best
            setting, spreads its stratified trials out, and trusts them as far as its own trials agree.
        seed: Makes the search repeatable.

    Examples:
        >>> import optuna
        >>> from optuna_zoo.samplers import MutationSampler
        >>> def objective(trial):
        ...     return (trial.suggest_float("x", -10, 10) - 2) ** 2
        >>> study = optuna.create_study(sampler=MutationSampler(seed=0))
        >>> study.optimize(objective, n_trials=20)
        >>> round(study.best_params["x"])
        2
        >>> later = optuna.create_study(sampler=MutationSampler(source_trials=study.trials))
    """

    def __init__(
        self,
        *,
        n_startup_trials: int | None = None,
        n_candidates: int = 250,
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
        if standing.lost.all():  # Only the source has scores, and its best come first.
            best = breeder.complete(breeder.ranked[:_BROOD])
            return first_promising(np.vstack([best, breeder.generate(_BROOD)]), breeder, standing)
        if self._surrogate is None:
            parents = breeder.complete(_good_settings(breeder, standing, _BROOD))
            return first_promising(breeder.mutate(parents, _PLAIN_MOVES), breeder, standing)
        with _blas_threads()(1):  # On matrices this small, threads take four times as long.
            acquisition = Acquisition(seen, standing, self._surrogate, self._cost, breeder.rng)
            return self._most_promising(acquisition, breeder, standing)

    def _most_promising(self, acquisition: Acquisition, breeder: Breeder, standing: Standing) -> np.ndarray:
        """Of ten candidates, three are mutants of good trials, two of branch leaders, and one is random.

        The most promising then breed on, for the other four.
        """

        def promise(settings: np.ndarray) -> np.ndarray:
            return np.where(breeder.untried(settings), acquisition(settings), -np.inf)

        breeder.lengths = acquisition.lengths
        tenth = max(1, self._n_candidates // 10)
        leaders = breeder.branch_leaders()
        parents = [
            _good_settings(breeder, standing, 3 * tenth),
            leaders[breeder.rng.integers(len(leaders), size=2 * tenth)],
            np.full((tenth, leaders.shape[1]), np.nan),
        ]
        mutants = breeder.mutate(breeder.complete(np.vstack(parents)), _MOVES, _MOST_CHANGED)
        scores = promise(mutants)
        best = np.argsort(-scores)[:_SURVIVORS]
        children = breeder.mutate(mutants[np.resize(best, 4 * tenth)], _FINE_MOVES, _MOST_CHANGED)
        candidates = np.vstack([mutants[best], children])
        return candidates[np.append(scores[best], promise(children)).argmax()]


def _good_settings(breeder: Breeder, standing: Standing, n: int) -> np.ndarray:
    if standing.losses.shape[1] > 1:  # Each is the better of two.
        places = breeder.rng.integers(min(_FRONT, len(breeder.ranked)), size=(2, n)).min(axis=0)
    else:
        places = np.minimum(breeder.rng.geometric(_ELITISM, n), len(breeder.ranked)) - 1
    return breeder.ranked[places]


@functools.cache
def _blas_threads() -> Callable[[int], AbstractContextManager[object]]:
    """The samplers also work where only Optuna, NumPy and SciPy are installed, with no limit on threads."""
    try:
        from optuna_zoo._threads import blas_threads
    except ImportError:
        return nullcontext
    return blas_threads
