"""Sends the further arguments of `fit` to the model and the scorers, as scikit-learn's routing would."""

from collections.abc import Iterable, Iterator

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from optuna_zoo._text import some
from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.estimators.common.protocol import is_estimator, parts_of
from optuna_zoo.estimators.common.requests import WEIGHTS, needs_routing, stated_requests, steps_of
from optuna_zoo.scoring.metric import Metric


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def fit_requests(model: object) -> dict[str, str]:
    """For each keyword that `model.fit` asks for, the name that the user passes it by."""
    if not is_estimator(model):
        return {}
    if needs_routing(model):  # scikit-learn takes each to its place, under the user's name.
        stated = (
            stated_requests(part, method) for part in parts_of(model) for method in ("fit", "transform")
        )
        names = (keyword if name is True else name for each in stated for keyword, name in each.items())
        return {name: name for name in names if isinstance(name, str)}
    return {prefix + key: name for prefix, step in steps_of(model) for key, name in _requests(step, "fit")}


def score_requests(scorer: object) -> dict[str, str]:
    """The same for a scorer's function. A plain `sample_weight` reaches it in any case."""
    asked = _requests(scorer, "score") if is_routing() and Metric.of(scorer) else ()
    return {keyword: name for keyword, name in asked if (keyword, name) != (WEIGHTS, WEIGHTS)}


def route(
    params: ReadOnlyParams, models: Iterable[object], scorers: Iterable[object]
) -> tuple[Params, Params]:
    """The model's keywords, and what the scorers ask for, by name. With routing off, the model gets all."""
    if not is_routing():
        return dict(params), {}
    keywords = {keyword: name for model in models for keyword, name in fit_requests(model).items()}
    scored = {name for scorer in scorers for name in score_requests(scorer).values()}
    if unused := params.keys() - {*keywords.values(), *scored}:
        raise TypeError(
            f"fit got {some(sorted(unused))}, which neither the model nor a scorer has requested. "
            "With metadata routing on, call set_fit_request or set_score_request on the one that takes it."
        )
    fit_params = {keyword: params[name] for keyword, name in keywords.items() if name in params}
    return fit_params, {name: params[name] for name in scored & params.keys()}


def _requests(consumer: object, method: str) -> Iterator[tuple[str, str]]:
    routing = getattr(consumer, "_metadata_request", None)
    is_meta = any(map(is_estimator, getattr(consumer, "get_params", dict)().values()))
    if routing is None and not is_meta:  # Some meta-estimators refuse to be asked.
        routing = get_routing_for_object(consumer)
    if isinstance(routing, MetadataRequest):
        for keyword, alias in getattr(routing, method).requests.items():
            if alias is True or (isinstance(alias, str) and alias.isidentifier()):
                yield keyword, keyword if alias is True else alias
