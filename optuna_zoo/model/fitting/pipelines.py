"""The way to a pipeline's last step, for code that fits that step itself."""

from dataclasses import replace

from sklearn.pipeline import Pipeline

from optuna_zoo._types import Estimator
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import copied
from optuna_zoo.estimators.common.requests import declines_weights, requested_weights


def fit_earlier_steps(
    model: Estimator, train: Prepared, valid: Prepared | None = None
) -> tuple[Estimator, Prepared, Prepared | None]:
    """The last step, and the rows as they reach it. A model that is no pipeline is its own last step."""
    if not isinstance(model, Pipeline):
        if declines_weights(model, "fit"):
            train = replace(train, weights=None)
        return model, train, valid
    name, last = model.steps[-1]
    prefix = f"{name}__"
    own = {key.removeprefix(prefix): v for key, v in train.fit_params.items() if key.startswith(prefix)}
    if len(model) > 1:
        head = Pipeline([*model.steps[:-1], (name, "passthrough")], memory=model.memory)
        arguments = {**requested_weights(model, train.weights), **train.fit_params}
        theirs = {key: value for key, value in arguments.items() if not key.startswith(prefix)}
        train = replace(train, X=head.fit_transform(copied(train.X), train.y, **theirs))
        model.steps[:-1] = head.steps[:-1]  # With `memory`, these are copies.
        if valid is not None:
            valid = replace(valid, X=head.transform(copied(valid.X)))
    return fit_earlier_steps(last, replace(train, fit_params=own), valid)


def with_last_step(model: Estimator, last: Estimator) -> Estimator:
    """`model`, with `last` in the place of its last step."""
    if not isinstance(model, Pipeline):
        return last
    name, old = model.steps[-1]
    return Pipeline([*model.steps[:-1], (name, with_last_step(old, last))])
