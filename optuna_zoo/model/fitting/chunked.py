"""Training with `partial_fit`, on rows that stay on disk."""

import math
from typing import cast

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.folds import Prepared
from optuna_zoo.estimators.common.weights import class_factors

# Stochastic gradient descent gains little after this many rows, whatever the size of the data.
_UPDATES = 3_000_000


def fit_in_chunks(model: Estimator, train: Prepared, classes: np.ndarray | None) -> None:
    """`train.X` holds unprepared `Rows`. With no validation loss, the number of passes is fixed."""
    params = model.get_params()
    extra = {}
    if classes is not None:
        extra["classes"] = classes
        if params.get("class_weight") == "balanced":  # One chunk cannot tell the balance.
            weights = class_factors("balanced", classes, train.y, train.weights)
            model.set_params(class_weight=dict(zip(classes, weights, strict=True)))
    seed = params.get("random_state")
    rng = np.random.default_rng(seed if isinstance(seed, int) else 0)
    for _ in range(min(math.ceil(_UPDATES / len(train.y)), 20, params.get("max_iter") or 1)):
        for rows in cast(Rows, train.X).batches(rng):
            chunk = train.part(rows)
            X = train.features.transform(np.asarray(chunk.X), cache={})
            model.partial_fit(X, chunk.y, sample_weight=chunk.weights, **extra, **chunk.fit_params)
    if "class_weight" in params:
        model.set_params(class_weight=params["class_weight"])
