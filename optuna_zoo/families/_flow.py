"""The rows that reach each part of a pipeline or another meta-estimator."""

from dataclasses import replace

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import copied, is_frame, random_rows, take
from optuna_zoo.estimators.common.protocol import fresh, is_estimator, seeded

_ROWS = 2000  # Earlier steps are fitted on this many rows, only to learn the shape of their output.


def reaching(model: Estimator, part: str, rows: Prepared) -> Prepared:
    """What `model` would pass to the named part, given `rows`."""
    if isinstance(model, Pipeline):
        earlier = model.steps[: [name for name, _ in model.steps].index(part)]
        return _through([step for _, step in earlier if is_estimator(step)], rows)
    if isinstance(model, ColumnTransformer):
        picks = {name: c(rows.X) if callable(c) else c for name, _, c in model.transformers}
        if part == "remainder":
            others = ColumnTransformer([(n, "drop", c) for n, c in picks.items()], remainder="passthrough")
            return replace(
                rows,
                X=others.set_output(transform="pandas" if is_frame(rows.X) else None).fit_transform(rows.X),
            )
        return replace(rows, X=_safe_indexing(rows.X, picks[part], axis=1))
    if isinstance(model, TransformedTargetRegressor):
        fitted = fresh(model).set_params(regressor=DummyRegressor(), check_inverse=False).fit(rows.X, rows.y)
        y = fitted.transformer_.transform(rows.y.reshape(len(rows.y), -1))
        return replace(rows, y=np.reshape(np.asarray(y), rows.y.shape))
    return rows


def _through(steps: list[Estimator], rows: Prepared) -> Prepared:
    if not steps:
        return rows
    sample = np.sort(random_rows(rows.y, _ROWS))
    X, y = copied(take(rows.X, sample)), rows.y[sample]
    weights = take(rows.weights, sample)
    for step in map(seeded, steps):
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
