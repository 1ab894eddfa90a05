"""Sends the further arguments of `fit` to the model and the scorers, as scikit-learn's routing would."""

from collections.abc import Iterable, Iterator

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from optuna_zoo._text import some
from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.estimators.protocol import is_estimator
from optuna_zoo.scoring.metric import Metric


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def fit_requests(model: object, prefix: str = "") -> dict[str, str]:
    """For each keyword that `model.fit` asks for, with routing off, the name that the user passes it by."""
    if isinstance(model, Pipeline):
        steps = (fit_requests(step, f"{prefix}{name}__") for name, step in model.steps)
        return {keyword: name for step in steps for keyword, name in step.items()}
    return (
        {prefix + keyword: name for keyword, name in _requests(model, "fit")} if is_estimator(model) else {}
    )


def score_requests(scorer: object) -> dict[str, str]:
    """The same for a scorer's function. A plain `sample_weight` reaches it in any case."""
    asked = _requests(scorer, "score") if is_routing() and Metric.of(scorer) else ()
    return {keyword: name for keyword, name in asked if (keyword, name) != ("sample_weight",) * 2}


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
    routing = get_routing_for_object(consumer)
    if isinstance(routing, MetadataRequest):
        for keyword, alias in getattr(routing, method).requests.items():
            if alias is True or (isinstance(alias, str) and alias.isidentifier()):
                yield keyword, keyword if alias is True else alias
