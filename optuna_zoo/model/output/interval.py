"""Prediction intervals, by conformal prediction on the out-of-fold errors."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import is_regressor

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.effective_rows import design_effect
from optuna_zoo.data.table import take
from optuna_zoo.model.columns import affordable_rows, schema_of
from optuna_zoo.model.output.base import OutOfFold, OutputStep
from optuna_zoo.model.output.spread import Spread, from_lengths, in_lengths

if TYPE_CHECKING:
    from optuna_zoo.data.dataset import Dataset

_MOST_ROWS = 10_000
_QUANTILES = 101
# In time order, this latest share of the out-of-fold rows calibrates, or this many rows if that is more.
_LATEST_SHARE = 0.4
_FEWEST_LATEST = 200
# The target's least or greatest value is a limit if the errors would have taken this many rows past it.
_HELD_BACK = 8


@dataclass(frozen=True)
class Interval(OutputStep):
    """Bounds around a prediction. Each side misses equally often, so a skewed error gives a skewed interval.

    It leaves the prediction alone, and is kept as the model's `interval_`, which `clone` drops.

    Attributes:
        quantiles: Of the out-of-fold errors, in the lengths of `spread`, at `_levels(n_rows)`.
        n_rows: As many independent rows would tell as much as those that calibrated it.
        limits: The target cannot go past these.
    """

    spread: Spread | None = None
    quantiles: np.ndarray = field(default_factory=lambda: np.empty(0))
    n_rows: float = 0.0
    limits: tuple[float, float] = (-math.inf, math.inf)

    def fit(self, model: Estimator, oof: OutOfFold) -> Self:
        from scipy.stats import rankdata

        if not oof.folds or oof.folds[0][1].ndim > 1:  # A model of several quantiles gives a column for each.
            return self
        data, (predicted, y, weights) = oof.data, oof.joined()
        rows = np.concatenate([rows for rows, _ in oof.folds])
        used = np.random.default_rng(0).permutation(np.flatnonzero((weights > 0) & np.isfinite(predicted)))
        if data.inner.order is not None:
            used = used[np.argsort(-data.inner.order[rows[used]], kind="stable")]
        # In time order the latest rows come first, so they are the ones that are kept.
        used = used[: affordable_rows(data.X, _MOST_ROWS)]
        if len(used) < 2:
            return self
        rows, predicted, y, weights = (each[used] for each in (rows, predicted.astype(float), y, weights))
        units = rows if data.inner.groups is None else data.inner.groups[rows]
        limits = _limits(data, predicted, y - predicted)
        predicted, X = predicted.clip(*limits), take(data.X, rows)
        spread, lengths = Spread.fit(schema_of(model, X), X, predicted, y - predicted, units)
        errors = in_lengths(y - predicted, lengths)
        if data.inner.order is not None:
            latest = max(round(_LATEST_SHARE * sum(len(own) for own, _ in oof.folds)), _FEWEST_LATEST)
            errors, weights, units = errors[:latest], weights[:latest], units[:latest]

        n_rows = weights.sum() ** 2 / (weights @ weights)
        if len(np.unique(units)) < len(units):
            n_rows = max(n_rows / design_effect(rankdata(errors), units, weights), 1.0)
        order = np.argsort(errors)
        shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        # A new error falls below the k-th smallest of n with a chance of k / (n + 1).
        quantiles = np.interp((_levels(n_rows) * (n_rows + 1) - 0.5) / n_rows, shares, errors[order])
        return type(self)(spread, quantiles.astype(np.float32), float(n_rows), limits)

    def add_to(self, model: Estimator) -> None:
        model.interval_ = self

    def bounds(self, X: Table, predicted: np.ndarray, coverage: float) -> np.ndarray:
        if self.spread is None:
            raise ValueError(
                "predict_interval needs out-of-fold answers, and the search ended before it had kept any. "
                "Raise timeout, or call search.retrain(X, y)."
            )
        if self.n_rows + 1e-6 < (needed := 2 / (1 - coverage) - 1):
            most = math.floor(1000 * (1 - 2 / (self.n_rows + 1))) / 1000
            raise ValueError(
                f"Too few rows for coverage={coverage:g}: it needs {math.ceil(needed - 1e-6):,} independent "
                f"out-of-fold rows, and the model's count as {int(self.n_rows + 1e-6):,}. "
                f"Fit on more rows, or ask for a coverage of at most {most:g}."
            )
        tails = logit([(1 - coverage) / 2, (1 + coverage) / 2])
        multiples = np.interp(tails, logit(_levels(self.n_rows)), self.quantiles)
        predicted = np.asarray(predicted, np.float64).clip(*self.limits)
        return (predicted[:, None] + from_lengths(multiples, self.spread(X, predicted))).clip(*self.limits)


def predict_interval(model: Estimator, X: Table, coverage: float) -> np.ndarray:
    """Return the bounds of a fitted model, or raise an error that says why it has none."""
    if not is_regressor(model):
        raise ValueError(
            "predict_interval is for regression. To see how sure a classifier is, use predict_proba."
        )
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}.")
    predicted = model.predict(X)
    if predicted.ndim > 1:
        raise ValueError(
            "predict_interval is for one prediction a row, not several targets or quantiles. "
            "Tune a model for one target."
        )
    if (interval := vars(model).get("interval_")) is None:
        raise ValueError(
            "This model has no intervals: an earlier version fitted it, or its own fit did, which has no "
            "out-of-fold answers. Fit it again with tune, or with search.retrain(X, y)."
        )
    return interval.bounds(X, predicted, float(coverage))


def _levels(n_rows: float) -> np.ndarray:
    """Return shares that crowd in the tails, and reach as far into them as that many rows allow."""
    return expit(np.linspace(-1, 1, _QUANTILES) * math.log(n_rows))


def _limits(data: "Dataset", predicted: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """Return the range that the target keeps to. An end that it has merely not passed yet is no limit."""
    y = data.y if data.weights is None else data.y[data.weights > 0]
    least, most = float(y.min()), float(y.max())
    if data.inner.order is None:
        errors, margin = np.sort(errors), 1e-6 * (most - least)
        below = np.searchsorted(errors, least - margin - predicted).mean()
        above = len(errors) - np.searchsorted(errors, most + margin - predicted).mean()
    else:  # A trend may yet pass an end, unless the rows pile up there.
        below, above = (np.sum(y == end) for end in (least, most))
    # A target keeps its sign, and a share stays at most 1.
    low = least / 1000 if least >= 0 else -math.inf
    high = most / 1000 if most <= 0 else 1.0 if least >= 0 and most <= 1 else math.inf
    return least if below >= _HELD_BACK else low, most if above >= _HELD_BACK else high
