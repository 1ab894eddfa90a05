"""Mutants of good trials, judged by a surrogate."""

from collections.abc import Callable

import numpy as np
from optuna.trial import FrozenTrial
from scipy.special import log_ndtr, ndtr
from scipy.stats import rankdata

from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.evolution import EvolutionarySampler, first_promising
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.surrogate import GaussianProcess, Surrogate, settled

_GAUSSIAN_PROCESS = GaussianProcess()
_MODELLED = 120  # The most trials that the surrogate sees.
# A surrogate fitted to few trials is too sure of itself, and would never leave its first good branch.
_DOUBT = 1.4


class MutationSampler(EvolutionarySampler):
    """Breeds many mutants of the best trials, and tries the one with the most expected improvement.

    Args:
        n_startup_trials: How many first trials are drawn stratified.
        n_candidates: How many mutants are bred for each trial.
        surrogate: A callable like `GaussianProcess()`. None gives a plain evolution strategy.
        cost: Gives a trial's cost, or None. The surrogate then models it, and prefers cheap settings.
    """

    def __init__(
        self,
        *,
        n_startup_trials: int = 8,
        n_candidates: int = 400,
        surrogate: Surrogate | None = _GAUSSIAN_PROCESS,
        cost: Callable[[FrozenTrial], float | None] | None = None,
        operators: Operators | None = None,
        seed: int | None = None,
    ) -> None:
        if n_candidates < 1:
            raise ValueError(f"n_candidates must be 1 or more, not {n_candidates}.")
        super().__init__(seed, n_startup_trials, operators)
        self._n_candidates, self._surrogate, self._cost = n_candidates, surrogate, cost

    def _rank(self, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        if standing.losses.shape[1] > 1:
            standing.losses = _scalarised(standing.losses, rng)
        return standing.order(standing.losses[:, 0])

    def _propose(self, breeder: Breeder, standing: Standing) -> np.ndarray:
        rng, ranked = breeder.rng, breeder.ranked
        usable = max(1, int((~standing.lost).sum()))

        def good_trials(n: int) -> np.ndarray:
            return ranked[np.minimum(rng.geometric(0.35, n), usable) - 1]

        if self._surrogate is None:
            return first_promising(breeder.mutate(good_trials(16), (0.02, 0.4)), breeder, standing)

        promise = self._acquisition(self._surrogate, breeder, standing)
        tenth = max(1, self._n_candidates // 10)
        leaders = breeder.branch_leaders()
        parents = np.vstack([good_trials(3 * tenth), leaders[rng.integers(len(leaders), size=2 * tenth)]])
        candidates = np.vstack([breeder.mutate(parents, (0.02, 0.5)), breeder.generate(tenth)])
        scores = promise(candidates)
        for scales in ((0.02, 0.3), (0.005, 0.1)):  # The most promising mutants breed on.
            best = np.argsort(-scores)[:5]
            children = breeder.mutate(candidates[rng.choice(best, 2 * tenth)], scales)
            candidates, scores = (
                np.vstack([candidates[best], children]),
                np.append(scores[best], promise(children)),
            )
        return candidates[scores.argmax()]

    def _acquisition(
        self, surrogate: Surrogate, breeder: Breeder, standing: Standing
    ) -> Callable[[np.ndarray], np.ndarray]:
        """The log of expected improvement, times the chance that constraints hold, over the cost."""
        layout = breeder.layout
        rows = _modelled_rows(standing, breeder.rng)
        vectors, parameters = layout.embed(layout.settings[rows])
        losses = _warped(standing.losses[rows, 0])
        predict = surrogate(vectors, losses, parameters)
        eligible = (standing.scored & standing.feasible)[rows]
        best = predict(vectors[eligible])[0].min() if eligible.any() else None
        predict_excess = None
        if not standing.feasible.all():
            excess = np.nan_to_num(standing.excess[rows], posinf=1e30, neginf=-1e30)
            excess = np.arcsinh(excess / (np.median(np.abs(excess)) or np.abs(excess).max() or 1))
            predict_excess = surrogate(vectors, excess, parameters)

        predict_cost = None
        if self._cost is not None:
            costs = np.log([self._cost(standing.trials[row]) or np.nan for row in rows])
            known = np.isfinite(costs)
            if known.sum() > 3 and (unit := costs[known].std()):
                predict_cost = surrogate(
                    vectors[known], (costs[known] - costs[known].mean()) / unit, parameters
                )

        def promise(settings: np.ndarray) -> np.ndarray:
            new, score = layout.embed(settings)[0], np.zeros(len(settings))
            if best is not None:
                mean, spread = predict(new)
                score += _log_expected_improvement(best - mean, spread * _DOUBT)
            if predict_excess is not None:
                mean, spread = predict_excess(new)
                score += log_ndtr(-mean / spread)
            if predict_cost is not None:
                score -= unit * predict_cost(new)[0]
            return np.where(breeder.untried(settings), score, -np.inf)

        return promise


def _scalarised(losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Several objectives as one, with new weights for each trial, so that trials spread along the front."""
    weighted = rankdata(losses, axis=0) * rng.dirichlet(np.ones(losses.shape[1]))
    return weighted.max(axis=1, keepdims=True) + 0.05 * weighted.sum(axis=1, keepdims=True)


def _modelled_rows(standing: Standing, rng: np.random.Generator) -> np.ndarray:
    """All trials or, in a long study, the best, the latest and a sample of the rest."""
    n = len(standing.losses)
    if n <= _MODELLED:
        return np.arange(n)
    kept = np.union1d(
        standing.order(standing.losses[:, 0])[: _MODELLED // 3], np.arange(n - _MODELLED // 4, n)
    )
    return np.append(kept, rng.choice(np.setdiff1d(np.arange(n), kept), _MODELLED - len(kept), replace=False))


def _warped(losses: np.ndarray) -> np.ndarray:
    """Standardised. The worst 40% count by rank, so that a few disasters do not flatten the rest."""
    basis = losses[: settled(len(losses))]
    basis = basis if np.ptp(basis) else losses
    if not np.ptp(basis):
        return np.zeros(len(losses))
    low = basis.min()
    knee = np.quantile(basis[basis > low], 0.6)
    bad = np.append(knee, np.unique(basis[basis > knee]))
    by_rank = np.interp(losses, bad, np.linspace(0, 2, len(bad)))
    warped = (np.clip(losses, low - 10 * (knee - low), knee) - low) / (knee - low) + by_rank
    return (warped - warped[: len(basis)].mean()) / warped[: len(basis)].std()


def _log_expected_improvement(gain: np.ndarray, spread: np.ndarray) -> np.ndarray:
    z = gain / spread
    near = np.maximum(z, -6)
    exact = np.log(near * ndtr(near) + np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi))
    return np.log(spread) + exact - (np.minimum(z, -6) ** 2 - 36) / 2  # The tail falls like the normal's.
