"""The rows that reach each part of a pipeline or another meta-estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from optuna_zoo._quiet import no_warnings
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import copied, take
from optuna_zoo.estimators.protocol import fresh, is_estimator

_ROWS = 2000  # Earlier steps are fitted on this many rows, only to learn the shape of their output.


def reaching(model: Any, part: str, rows: Prepared) -> Prepared:
    """What `model` would pass to the named part, given `rows`."""
    if isinstance(model, Pipeline):
        earlier = model.steps[: [name for name, _ in model.steps].index(part)]
        return _through([step for _, step in earlier if is_estimator(step)], rows)
    if isinstance(model, ColumnTransformer):
        columns = next(columns for name, _, columns in [*model.transformers, (part, 0, None)] if name == part)
        columns = columns(rows.X) if callable(columns) else columns
        return rows if columns is None else replace(rows, X=_safe_indexing(rows.X, columns, axis=1))
    if isinstance(model, TransformedTargetRegressor):
        fitted = fresh(model).set_params(regressor=DummyRegressor(), check_inverse=False).fit(rows.X, rows.y)
        y = fitted.transformer_.transform(rows.y.reshape(len(rows.y), -1))
        return replace(rows, y=np.reshape(np.asarray(y), rows.y.shape))
    return rows


def _through(steps: list[Any], rows: Prepared) -> Prepared:
    if not steps:
        return rows
    sample = np.sort(np.random.default_rng(0).permutation(len(rows.y))[:_ROWS])
    X, y = copied(take(rows.X, sample)), rows.y[sample]
    weights = take(rows.weights, sample)
    for step in map(fresh, steps):
        unseeded = [
            name for name, v in step.get_params().items() if name.endswith("random_state") and v is None
        ]
        step.set_params(**dict.fromkeys(unseeded, 0))
        with no_warnings():
            if hasattr(step, "fit_resample"):  # imbalanced-learn's pipelines take these.
                (X, y), weights = step.fit_resample(X, y), None
            else:
                X = (
                    step.fit_transform(X, y)
                    if hasattr(step, "fit_transform")
                    else step.fit(X, y).transform(X)
                )
    return replace(rows, X=X, y=y, weights=weights)
