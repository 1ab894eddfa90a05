"""How sure a score is, or the difference between two models' scores: a bootstrap that is paired by row."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils import Tags, get_tags

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.table import take
from optuna_zoo.scoring.formulas import FORMULAS
from optuna_zoo.scoring.scorer import Scoring

RowScore = Callable[[np.ndarray], float]  # From the positions of rows, which may repeat, to their score.
_ANSWERING = ("predict", "predict_proba", "decision_function", "score_samples")
_MOST_DRAWN_ROWS = 10_000  # Of more rows, each draw takes this many, and its scatter is scaled down.
_FEWEST_DRAWN_UNITS = 50


class Estimate(NamedTuple):
    """A score or a difference of scores, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def paired_bootstrap(
    a: RowScore, b: RowScore | None, n_rows: int, ties: InnerSplitter | None = None, draws: int = 1000
) -> Estimate:
    """Return `a` less `b` on all rows, with its interval. With no `b`, the estimate is of `a` alone.

    Both get the same rows in each draw. Groups and copies are drawn whole, and rows in time as unbroken
    stretches. The interval is infinite if there is one group, or if most draws have no score.
    """

    def statistic(rows: np.ndarray) -> float:
        return a(rows) - (0.0 if b is None else b(rows))

    units = _units(n_rows, ties or InnerSplitter())
    by_unit, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    n_units, starts = len(sizes), np.cumsum(sizes) - sizes
    n_drawn = min(n_units, max(n_units * _MOST_DRAWN_ROWS // n_rows, _FEWEST_DRAWN_UNITS))
    rng, found = np.random.default_rng(0), []
    with no_warnings():
        value = statistic(np.arange(n_rows))
        for _ in range(draws):
            drawn = rng.integers(n_units, size=n_drawn)
            ends = np.cumsum(sizes[drawn])
            places = np.arange(ends[-1]) + np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn])
            with suppress(ValueError, ZeroDivisionError):  # A draw may lack a class, or have no weight.
                found.append(statistic(by_unit[places]))
    scatter = np.array([each - value for each in found if math.isfinite(each)])
    if n_units < 2 or len(scatter) < draws / 2:
        return Estimate(value, -math.inf, math.inf)
    # Percentiles are too narrow for few units, so they are widened as a t interval is.
    widening = stats.t.ppf(0.975, n_units - 1) / stats.norm.ppf(0.975) * math.sqrt(n_drawn / (n_units - 1))
    low, high = value + widening * np.quantile(scatter, [0.025, 0.975], method="weibull")
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def row_score(
    scoring: Scoring, model: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None = None
) -> RowScore:
    """Return what scores `model` on any of these rows. The model, which may be a `Replay`, answers once."""
    stand_in, y = _StandIn(model, X), _quick_to_sort(y)
    has_formula = scoring.is_named and scoring.name in FORMULAS
    score = scoring.score if has_formula else scoring.score_new_rows

    def on(rows: np.ndarray) -> float:
        stand_in.rows, stand_in.part = rows, rows if scoring.metric else take(X, rows)
        return score(stand_in, stand_in.part, y[rows], take(weights, rows))

    return on


class _StandIn:
    """Acts as `model`, but answers about `part`, which stands for some `rows` of `X`, from memory."""

    rows: np.ndarray
    part: Table

    def __init__(self, model: Estimator, X: Table) -> None:
        self._model, self._X, self._tags = model, X, get_tags(model)
        for method in _ANSWERING:
            if hasattr(model, method):
                setattr(self, method, self._remembering(method))

    def _remembering(self, method: str) -> Callable[..., Any]:
        known: list[np.ndarray] = []

        def answer(X: Table, **params: Any) -> Any:
            if X is not self.part or params:
                return getattr(self._model, method)(X, **params)
            if not known:
                output = np.asarray(getattr(self._model, method)(self._X))
                known.append(_quick_to_sort(output[:, 0] if output.shape[1:] == (1,) else output))
            return known[0][self.rows]

        answer.__name__ = method
        return answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __sklearn_tags__(self) -> Tags:
        return self._tags


def _quick_to_sort(values: np.ndarray) -> np.ndarray:
    """scikit-learn's metrics sort the labels several times, which is slow for Python strings."""
    is_text = values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) == "string"
    return values.astype(str) if is_text else values


def _units(n_rows: int, ties: InnerSplitter) -> np.ndarray:
    """Number the sets of rows that are drawn together. Of groups and stretches of time, the fewer count."""
    choices = [np.arange(n_rows) if ties.groups is None else ties.groups]
    if ties.order is not None:
        stretches = np.linspace(0, 1, math.isqrt(n_rows) + 1)[1:-1]
        choices.append(np.searchsorted(np.quantile(ties.order, stretches), ties.order))
    return min((np.unique(codes, return_inverse=True)[1] for codes in choices), key=np.max)
