"""How much a setting promises, by surrogates of the losses, the constraints, the failures and the cost."""

import math

import numpy as np
from scipy.special import log_ndtr

from optuna_zoo.samplers.gain import ExpectedGain
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.standing import Standing
from optuna_zoo.samplers.surrogate import GaussianProcess, Kernel, Predict, Surrogate, fit_kernel
from optuna_zoo.samplers.targets import (
    COST,
    EXCESS,
    FAILURE,
    MODELLED,
    Cost,
    Key,
    make_targets,
    modelled_rows,
)

# A surrogate fitted to few trials is too sure of itself, and would never leave its first good branch. Its
# standard deviations are multiplied by a doubt.
_DOUBT = 1.6
# As a study matures the doubt is drawn anew for each trial, so that some refine and some explore.
_DOUBT_SPREAD = 0.7
_MATURE = 60
# A Gaussian process's scales are fitted again when the study has grown by this share, or this many trials.
_REFIT_SHARE = 0.18
_REFIT_TRIALS = 25
_CONTENDERS = 10  # With one objective, the mark to beat is the least predicted loss of so many best trials.
_MARGIN = 0.1  # Hypervolume counts up to the worst losses so far, and this many standard deviations beyond.


class Acquisition:
    """The log of the expected gain, times the chance of a score that keeps the constraints, over the cost.

    Attributes:
        lengths: For each parameter, the first loss's length scale; None under a surrogate of the user's.
    """

    def __init__(
        self,
        seen: Snapshot,
        standing: Standing,
        surrogate: Surrogate,
        cost: Cost | None,
        rng: np.random.Generator,
    ) -> None:
        layout = seen.layout
        self._seen = seen
        self._surrogate = surrogate
        self._cost = cost
        self._objectives = range(standing.losses.shape[1])
        maturity = min(1, len(seen.finished) / _MATURE)
        self._doubt = _DOUBT * math.exp(_DOUBT_SPREAD * maturity * rng.standard_normal())
        self._priors = self._fit_priors()
        rows = modelled_rows(standing, layout)
        self._targets = make_targets(standing, rows, layout, self._priors, cost)
        self._surrogates = dict.fromkeys(self._targets, surrogate) | self._kernels()
        self._models = {
            key: self._surrogates[key](target.vectors, target.values, layout.parameters)
            for key, target in self._targets.items()
        }
        first = self._surrogates[0]
        self.lengths = first.lengths if isinstance(first, Kernel) else None

        counts = (standing.scored & standing.feasible)[rows] & ~layout.outside(standing.table.settings[rows])
        reached = self._targets[0].vectors[counts]
        if len(self._objectives) == 1:
            reached = reached[np.argsort(standing.losses[rows[counts], 0])[:_CONTENDERS]]
        if seen.running:
            reached = np.vstack([reached, self._believe(layout.embed(seen.running.settings[-MODELLED:]))])
        self._gain = None
        if len(reached):
            losses = self._predict_losses(reached)[0].T
            self._gain = ExpectedGain(losses, losses.max(axis=0) + _MARGIN, rng)

    def __call__(self, settings: np.ndarray) -> np.ndarray:
        vectors = self._seen.layout.embed(settings)
        score = np.zeros(len(settings))
        if self._gain is not None:
            means, spreads = self._predict_losses(vectors)
            score += np.log(np.maximum(self._gain(means, spreads * self._doubt), np.finfo(float).tiny))
        elif EXCESS not in self._models:  # No trial has set a mark to beat.
            score -= self._predict_losses(vectors)[0].sum(axis=0)
        for key in (EXCESS, FAILURE):
            if key in self._models:
                mean, spread = self._models[key](vectors)
                score += log_ndtr(-mean / spread)
        if COST in self._models:
            score -= self._targets[COST].unit * self._models[COST](vectors)[0]
        return score

    def _believe(self, running: np.ndarray) -> np.ndarray:
        """Takes running trials to score as predicted, which leaves little to gain near them.

        Returns those that are expected to keep the constraints.
        """
        for key in self._objectives:
            vectors = np.vstack([self._targets[key].vectors, running])
            values = np.append(self._targets[key].values, self._models[key](running)[0])
            self._models[key] = self._surrogates[key](vectors, values, self._seen.layout.parameters)
        if EXCESS in self._models:
            return running[self._models[EXCESS](running)[0] <= 0]
        return running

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
            targets = make_targets(source, modelled_rows(source, seen.layout), seen.layout, [], None)
            seen.memo["priors"] = [
                self._surrogate(targets[key].vectors, targets[key].values, seen.layout.parameters)
                for key in self._objectives
            ]
        return seen.memo.get("priors", [])

    def _kernels(self) -> dict[Key, Surrogate]:
        """Our Gaussian process with its scales set. They come from the study as it was at a fixed size."""
        if type(self._surrogate) is not GaussianProcess:
            return {}
        seen = self._seen
        n = _settled(len(seen.finished))
        version = n, seen.finished.trials[n - 1].number
        if seen.memo.get("version") != version:
            targets = self._targets
            if n < len(seen.finished):
                then = Standing(seen.finished[:n])
                targets = make_targets(
                    then, modelled_rows(then, seen.layout), seen.layout, self._priors, self._cost
                )
            parameters = seen.layout.parameters
            seen.memo["kernels"] = {
                k: fit_kernel(t.vectors, t.values, parameters) for k, t in targets.items()
            }
            seen.memo["version"] = version
        return seen.memo["kernels"]


def _settled(n: int) -> int:
    """How many of `n` trials set the scales."""
    settled = 1
    while (step := max(1, int(settled * _REFIT_SHARE))) < _REFIT_TRIALS and settled + step <= n:
        settled += step
    return n - (n - settled) % step
