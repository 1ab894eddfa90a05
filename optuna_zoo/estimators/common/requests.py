"""What a model has asked for with `set_fit_request`, under scikit-learn's metadata routing."""

from collections.abc import Iterator

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from optuna_zoo._types import Estimator
from optuna_zoo.estimators.common.protocol import (
    is_estimator,
    last_step,
    parts_of,
    weight_argument,
    weight_arguments,
)

WEIGHTS = "sample_weight"


def stated_requests(consumer: object, method: str) -> dict[str, bool | str]:
    """For each keyword of `method` that the user has ruled on: True, False or another name for it."""
    stated = getattr(getattr(consumer, "_metadata_request", None), method, None)
    requests = getattr(stated, "requests", {})
    return {k: v for k, v in requests.items() if isinstance(v, bool) or (v and v.isidentifier())}


def declines_weights(consumer: object, method: str) -> bool:
    """Whether the user has said that `method` is not to get the weights that come as `sample_weight`."""
    return stated_requests(consumer, method).get(WEIGHTS, True) not in (True, WEIGHTS)


def steps_of(model: Estimator, prefix: str = "") -> Iterator[tuple[str, Estimator]]:
    """The model, or the steps of a pipeline at any depth, each with the prefix of its keywords."""
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            yield from steps_of(step, f"{prefix}{name}__")
    elif is_estimator(model):
        yield prefix, model


def needs_routing(model: Estimator) -> bool:
    """Whether it has requests that no keyword can meet, so that scikit-learn has to route its arguments."""
    steps = {id(step) for _, step in steps_of(model)}
    return any(
        (id(part) not in steps and stated_requests(part, "fit"))
        or stated_requests(part, "transform")
        or splits_by_groups(part)
        for part in parts_of(model)
    )


def splits_by_groups(part: Estimator) -> bool:
    """Whether its own `cv` asks for the groups."""
    cv = vars(part).get("cv")
    return hasattr(cv, "get_n_splits") and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def requested_weights(model: Estimator, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """The keywords of `model.fit` for the weights. The last step gets them unless it declines."""
    if weights is None:
        return {}
    if needs_routing(model):
        asked = [stated_requests(part, "fit").get(WEIGHTS) for part in parts_of(model)]
        is_wanted = True in asked or WEIGHTS in asked or not any(each is not None for each in asked)
        return {WEIGHTS: weights} if is_wanted else {}
    asking = {
        prefix + keyword: weights
        for prefix, step in steps_of(model)
        for keyword, name in stated_requests(step, "fit").items()
        if (keyword if name is True else name) == WEIGHTS
    }
    if declines_weights(last_step(model), "fit") or (asking and weight_argument(model) is None):
        return asking
    return asking | weight_arguments(model, weights)
