"""What a booster's objective means for its answers, and probabilities where `predict_proba` gives none."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import special

from optuna_zoo._types import Estimator, Table
from optuna_zoo.estimators.common.protocol import last_step

Link = Literal["identity", "log", "logit"]
_ONE_AGAINST_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr", "multiclassonevsall")
# The objectives of the three libraries, in lower case, by what turns their margin into their prediction.
_LINKS: dict[Link, str] = {
    "identity": "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse "
    "regression_l1 l1 mean_absolute_error mae huber fair quantile mape mean_absolute_percentage_error "
    "lambdarank rank_xendcg reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror rank:pairwise rank:ndcg rank:map multiquantile multirmse logcosh expectile lq",
    "log": "poisson gamma tweedie count:poisson reg:gamma reg:tweedie survival:cox",
    "logit": "binary multiclass softmax cross_entropy xentropy reg:logistic binary:logistic multi:softprob "
    "multi:softmax logloss crossentropy",
}


def objective_of(booster: Estimator) -> object:
    params = booster.get_params()
    return params.get("objective") or params.get("loss_function")


def link_of(objective: object, classifies: bool) -> Link | None:
    """None if it is not known. The logit of several classes is their softmax."""
    if not isinstance(objective, str):  # The default, or a function of the margins.
        return "logit" if classifies else "identity"
    spellings = {objective.lower(), objective.lower().partition(":")[0]}  # CatBoost's options follow a colon.
    link = next((link for link, names in _LINKS.items() if spellings.intersection(names.split())), None)
    return link if link == "logit" or not classifies else None


def answering(predictor: Estimator, method: str, model: Estimator) -> Callable[..., np.ndarray]:
    """That method of `predictor`, which answers for the fitted `model`."""
    link = _link(last_step(model)) if method in ("predict", "predict_proba") else None
    if link is None:
        return getattr(predictor, method)
    if method == "predict_proba":
        return lambda X: link(predictor, X)
    return lambda X: np.sort(model.classes_)[link(predictor, X).argmax(axis=1)]


def _link(model: Estimator) -> Callable[[Estimator, Table], np.ndarray] | None:
    if hasattr(type(model), "booster_") and hasattr(model, "predict_proba"):  # LightGBM
        loss = model.objective_
        if callable(loss):
            return lambda predictor, X: _from_margins(predictor.predict_proba(X))
    elif hasattr(type(model), "get_booster") and hasattr(model, "predict_proba"):  # XGBoost
        loss = model.objective
        if loss == "binary:logitraw":  # What its predict_proba gives differs between releases.
            return lambda predictor, X: _from_margins(predictor.predict(X, output_margin=True))
    elif hasattr(type(model), "get_all_params"):  # CatBoost
        loss = objective_of(model)
        if hasattr(model, "predict_proba") and model.get_param("class_names") is not None:
            return lambda predictor, X: _summing_to_one(predictor, X)[:, np.argsort(model.classes_)]
    else:
        return None
    return _summing_to_one if str(loss).lower() in _ONE_AGAINST_ALL else None


def _from_margins(margins: np.ndarray) -> np.ndarray:
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    return special.softmax(margins.astype(np.float64), axis=1)


def _summing_to_one(predictor: Estimator, X: Table) -> np.ndarray:
    columns = predictor.predict_proba(X)
    return columns / columns.sum(axis=1, keepdims=True)
