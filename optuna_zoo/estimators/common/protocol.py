"""Copying and fitting estimators that follow scikit-learn's protocol more or less closely."""

import copy
from collections.abc import Callable
from typing import Any, TypeGuard, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVR, NuSVR, OneClassSVM
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from optuna_zoo._types import Estimator, Table

E = TypeVar("E", bound=Estimator)
# What `set_fit_request` and `set_output` store, and `clone` carries over.
_CONFIGURATION = ("_metadata_request", "_sklearn_output_config")


def is_estimator(value: object) -> TypeGuard[Estimator]:
    return hasattr(value, "get_params") and not isinstance(value, type)


def parts_of(model: Estimator) -> list[Estimator]:
    """The model, and every estimator inside it."""
    return list(filter(is_estimator, [model, *model.get_params().values()]))


def library_of(model: Estimator) -> str | None:
    """The boosting library that the model's class comes from or is derived from, if any."""
    homes = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    return next((library for library in ("lightgbm", "xgboost", "catboost") if library in homes), None)


def fresh(model: Estimator) -> Estimator:
    """An unfitted copy. `clone` refuses CatBoost models that have a list among their parameters."""
    if isinstance(model, BaseEstimator):
        model = clone(model)
        if isinstance(model, SVR | NuSVR | OneClassSVM):
            model.random_state = 0  # They take no seed and need none, yet draw one from NumPy's global state.
        return model
    return type(model)(**copy.deepcopy(model.get_params(deep=False)))


def seeds(model: Estimator, seed: int) -> dict[str, int]:
    """What to set so that no part of `model` draws on NumPy's global state."""
    params = model.get_params()
    return {
        name: seed for name in params if name.rpartition("__")[2] == "random_state" and params[name] is None
    }


def seeded(model: Estimator, seed: int = 0) -> Estimator:
    return fresh(model).set_params(**seeds(model, seed))


def inner_has(method: str) -> Callable[[Estimator], bool]:
    """For `available_if`, in a meta-estimator whose methods are those of its `estimator`."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def delegated(method: str, rows: Callable[[Any, Table], Table] = lambda self, X: X) -> Any:
    """A meta-estimator's method that passes `rows(self, X)` to that of `estimator_`, if it has one."""

    def ask(self: Estimator, X: Table) -> Any:
        check_is_fitted(self, "estimator_")
        return getattr(self.estimator_, method)(rows(self, X))

    ask.__name__ = method
    return available_if(inner_has(method))(ask)


def with_final_estimators(model: Estimator) -> Estimator:
    """Spell out a stack's default last model, without which it cannot say what methods it has."""
    for part in [model, *model.get_params().values()]:
        if isinstance(part, StackingClassifier | StackingRegressor) and part.final_estimator is None:
            part.set_params(final_estimator=LogisticRegression() if is_classifier(part) else RidgeCV())
    return model


def fresh_with_parts(estimator: E, shared: tuple[str, ...] = ()) -> E:
    """A clone of a meta-estimator whose `model` parameter is copied with `fresh`, and `shared` not at all."""
    params = estimator.get_params(deep=False)
    model, kept = params.pop("model"), {name: params.pop(name) for name in shared}
    make: Callable[..., E] = type(estimator)
    twin = make(_fresh_models(model), **clone(params, safe=False), **kept)
    for name in _CONFIGURATION:
        if name in vars(estimator):
            # The requests refer to their owner, which is not to be copied with them.
            setattr(twin, name, copy.deepcopy(vars(estimator)[name], {id(estimator): twin}))
    return twin


def _fresh_models(model: object) -> object:
    if isinstance(model, list | tuple):
        return type(model)(map(_fresh_models, model))
    return fresh(model) if is_estimator(model) else clone(model, safe=False)


def last_step(model: Estimator) -> Estimator:
    return last_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def weight_argument(model: Estimator) -> str | None:
    """The keyword under which `model.fit` takes sample weights, if it does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = weight_argument(last)
        return inner and f"{name}__{inner}"
    if isinstance(model, StackingClassifier | StackingRegressor | VotingClassifier | VotingRegressor):
        members = [member for _, member in model.estimators if is_estimator(member)]
        return "sample_weight" if all(weight_argument(m) == "sample_weight" for m in members) else None
    if isinstance(model, TransformedTargetRegressor):  # It passes any keyword on.
        return "sample_weight" if model.regressor is None else weight_argument(model.regressor)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def weight_arguments(model: Estimator, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    if weights is None:
        return {}
    if (name := weight_argument(model)) is None:
        raise ValueError(
            f"{type(model).__name__} cannot be fitted with sample_weight. "
            "Leave the weights out, or choose a model that takes them."
        )
    return {name: weights}
