"""How much a setting promises, by surrogates of the losses, the constraints and the cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial
from scipy.special import log_ndtr

from optuna_zoo.samplers._k import K
from optuna_zoo.samplers.gain import ExpectedGain
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.layout import Layout
from optuna_zoo.samplers.standing import Standing, undominated
from optuna_zoo.samplers.surrogate import GaussianProcess, Kernel, Predict, Surrogate, fit_kernel

Cost = Callable[[FrozenTrial], float | None]

_INSIDE = 6  # With this many trials within the ranges, those beyond them are no longer modelled.


@dataclass(frozen=True)
class _Target:
    """What one surrogate is fitted to: a quantity, less `trust` times the source's forecast, over `unit`."""

    vectors: np.ndarray
    values: np.ndarray
    unit: float = 1.0
    trust: float = 0.0


class Acquisition:
    """The log of the expected gain, times the chance that constraints hold, over the cost.

    Attributes:
        lengths: For each parameter, the length scale of the first loss; None under another surrogate.
    """

    def __init__(
        self,
        seen: Snapshot,
        standing: Standing,
        surrogate: Surrogate,
        cost: Cost | None,
        rng: np.random.Generator,
    ) -> None:
        self._seen = seen
        self._surrogate = surrogate
        self._cost = cost
        layout = seen.layout
        self._objectives = range(standing.losses.shape[1])
        self._parameters = np.append(layout.parameters, len(layout.axes))
        self._priors = self._fit_priors()
        rows = _modelled_rows(standing, seen.layout)
        self._targets = self._make_targets(standing, rows)
        surrogates = self._settled_surrogates()
        self._models = {
            k: surrogates[k](t.vectors, t.values, self._parameters) for k, t in self._targets.items()
        }
        self.lengths = surrogates[0].lengths[:-1] if isinstance(surrogates[0], Kernel) else None

        settings = standing.table.settings[rows]
        reached = self._embed(
            settings[(standing.scored & standing.feasible)[rows] & ~layout.outside(settings)]
        )
        if seen.running:
            # Running trials are believed to score as predicted, which leaves little to gain near them.
            running = self._embed(seen.running.settings[-K.modelled :])
            for key in self._objectives:
                target = self._targets[key]
                mean, spread = self._models[key](running)
                believed = np.append(target.values, mean + K.lie * spread)
                self._models[key] = surrogates[key](
                    np.vstack([target.vectors, running]), believed, self._parameters
                )
            if "excess" in self._models:
                running = running[self._models["excess"](running)[0] <= 0]
            reached = np.vstack([reached, running])
        self._gain = None
        if len(reached):
            losses = self._predict_losses(reached)[0].T
            self._gain = ExpectedGain(losses - K.xi, _reference(losses), rng)

    def __call__(self, settings: np.ndarray) -> np.ndarray:
        vectors = self._embed(settings)
        score = np.zeros(len(settings))
        if self._gain is not None:
            means, spreads = self._predict_losses(vectors)
            n = len(self._seen.finished)
            doubt = np.interp(n, [K.n0, K.n1], [K.doubt0, K.doubt1])
            score += np.log(np.maximum(self._gain(means, spreads * doubt), 1e-300))
        elif "excess" not in self._models:
            score -= self._predict_losses(vectors)[0].sum(axis=0)
        for key in ("excess", "failure"):
            if key in self._models:
                mean, spread = self._models[key](vectors)
                score += log_ndtr(-mean / spread)
        if "cost" in self._models:
            score -= self._targets["cost"].unit * self._models["cost"](vectors)[0]
        return score

    def _embed(self, settings: np.ndarray, shortfall: np.ndarray | float = 0.0) -> np.ndarray:
        """The last entry says how early a trial was pruned, so that trust in those can be learned."""
        vectors = np.empty((len(settings), len(self._parameters)))
        vectors[:, :-1] = self._seen.layout.embed(settings)
        vectors[:, -1] = shortfall * K.shortfall
        return vectors

    def _predict_losses(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and the standard deviations, with a row for each objective."""
        means = np.empty((len(self._objectives), len(vectors)))
        spreads = np.empty(means.shape)
        for key in self._objectives:
            target = self._targets[key]
            means[key], spreads[key] = np.multiply(self._models[key](vectors), target.unit)
            if target.trust:
                means[key] += target.trust * self._priors[key](vectors)[0]
        return means, spreads

    def _fit_priors(self) -> list[Predict]:
        """A surrogate of each loss in the source."""
        seen = self._seen
        if seen.source and "priors" not in seen.memo:
            source = Standing(seen.source)
            rows = _modelled_rows(source, seen.layout)
            vectors = self._embed(seen.source.settings[rows], source.shortfall[rows])
            warped = [_warped(losses) for losses in source.losses[rows].T]
            seen.memo["priors"] = [self._surrogate(vectors, losses, self._parameters) for losses in warped]
        return seen.memo.get("priors", [])

    def _make_targets(self, standing: Standing, rows: np.ndarray) -> dict[int | str, _Target]:
        vectors = self._embed(standing.table.settings[rows], standing.shortfall[rows])
        targets: dict[int | str, _Target] = {}
        for key in self._objectives:
            losses = _warped(standing.losses[rows, key], len(self._objectives) > 1)
            targets[key] = _Target(vectors, losses)
            if self._priors:
                targets[key] = _beyond_prior(vectors, losses, self._priors[key](vectors)[0])
        if not standing.feasible.all():
            excess = np.nan_to_num(standing.excess[rows], posinf=1e30, neginf=-1e30)
            unit = np.median(np.abs(excess)) or np.abs(excess).max() or 1
            targets["excess"] = _Target(vectors, np.arcsinh(excess / unit))
        if standing.lost.any():
            targets["failure"] = _Target(vectors, np.where(standing.lost[rows], 1.0, -1.0))
        if self._cost is not None:
            costs = np.log([self._cost(standing.table.trials[row]) or np.nan for row in rows])
            known = np.isfinite(costs)
            if known.sum() > 3 and (unit := costs[known].std()):
                targets["cost"] = _Target(vectors[known], (costs[known] - costs[known].mean()) / unit, unit)
        return targets

    def _settled_surrogates(self) -> dict[int | str, Surrogate]:
        """For each target. Our Gaussian process refits its scales only when the study has grown."""
        if type(self._surrogate) is not GaussianProcess:
            return dict.fromkeys(self._targets, self._surrogate)
        seen = self._seen
        n = _settled(len(seen.finished))
        version = n, seen.finished.trials[n - 1].number
        if seen.memo.get("version") != version:
            targets = self._targets
            if n < len(seen.finished):
                standing = Standing(seen.finished[:n])
                targets = self._make_targets(standing, _modelled_rows(standing, seen.layout))
            seen.memo["kernels"] = {
                k: fit_kernel(t.vectors, t.values, self._parameters) for k, t in targets.items()
            }
            seen.memo["version"] = version
        return dict.fromkeys(self._targets, self._surrogate) | seen.memo["kernels"]


def _settled(n: int) -> int:
    """How many of `n` trials set the scales."""
    settled = 1
    while (further := settled + max(1, min(int(settled * K.refit), 25))) <= n:
        settled = further
    return settled


def _modelled_rows(standing: Standing, layout: Layout) -> np.ndarray:
    """All trials or, in a long study, the best, the latest and some of every rank."""
    usable = ~layout.outside(standing.table.settings)
    if usable.sum() < _INSIDE:
        usable[:] = True
    rows = np.flatnonzero(usable)
    if len(rows) <= K.modelled:
        return rows
    order = standing.pareto_order(K.modelled // 3)
    order = order[usable[order]]
    kept = np.zeros(len(usable), dtype=bool)
    kept[order[: K.modelled // 3]] = True
    kept[rows[-K.modelled // 4 :]] = True
    rest = order[~kept[order]]
    kept[rest[np.linspace(0, len(rest) - 1, K.modelled - kept.sum()).astype(int)]] = True
    return np.flatnonzero(kept)


def _warped(losses: np.ndarray, several: bool = False) -> np.ndarray:
    """Standardised. The worst count by rank, so that a few disasters do not flatten the rest."""
    distinct = np.unique(losses)
    if len(distinct) == 1:
        return np.zeros(len(losses))
    low = distinct[0]
    above = np.sort(losses[losses > low])
    knee = above[int((K.knee2 if several else K.knee) * (len(above) - 1) + 0.5)]
    bad = distinct[distinct >= knee]
    warped = (np.minimum(losses, knee) - low) / (knee - low)
    if K.offset and not several:
        warped = np.log1p(warped / K.offset) / np.log1p(1 / K.offset)
    warped += np.interp(
        losses, bad, np.arange(len(bad)) * (K.tail2 if several else K.tail) / max(1, len(bad) - 1)
    )
    warped -= warped.mean()
    return warped / math.sqrt(warped @ warped / len(warped))


def _beyond_prior(vectors: np.ndarray, losses: np.ndarray, forecast: np.ndarray) -> _Target:
    """What is left of standardised `losses` when the source's `forecast` is trusted as far as it has held."""
    centred = forecast - forecast.mean()
    trust = max(0.0, (centred @ losses + K.trust) / (centred @ centred + K.trust))
    left = losses - trust * centred
    unit = math.sqrt((left @ left + K.left) / (len(left) + 1))
    return _Target(vectors, left / unit, unit, trust)


def _reference(losses: np.ndarray) -> np.ndarray:
    """A point a little beyond the front."""
    if losses.shape[1] == 1:
        return losses.max(axis=0)
    front = losses[undominated(losses)] if K.ref_front else losses
    return front.max(axis=0) + K.ref * np.maximum(np.ptp(front, axis=0), 1)
