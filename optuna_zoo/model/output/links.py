"""Links between margins and answers: those of the boosters' objectives, and the softmax."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy import special

from optuna_zoo._types import Estimator, Table

Link = Literal["identity", "log", "logit"]
ProbabilityLink = Callable[..., np.ndarray]  # From a fitted classifier and prepared rows to probabilities.
_ONE_AGAINST_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr", "multiclassonevsall")
# The objectives of the three libraries, in lower case, by what turns their margin into their prediction.
_LINKS: dict[Link, str] = {
    "identity": "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse "
    "regression_l1 l1 mean_absolute_error mae huber fair quantile mape mean_absolute_percentage_error "
    "lambdarank rank_xendcg reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror rank:pairwise rank:ndcg rank:map multiquantile multirmse logcosh expectile lq "
    "yetirank yetirankpairwise pairlogit pairlogitpairwise queryrmse cox survivalaft",
    "log": "poisson gamma tweedie count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "logit": "binary multiclass softmax cross_entropy xentropy reg:logistic binary:logistic multi:softprob "
    "multi:softmax logloss crossentropy",
}


def objective_of(booster: Estimator) -> object:
    params = booster.get_params()
    return params.get("objective") or params.get("loss_function")


def link_of(objective: object, classifies: bool) -> Link | None:
    """Return None for an unknown objective. With several classes, "logit" stands for the softmax."""
    if not isinstance(objective, str):  # The default, or a function of the margins.
        return "logit" if classifies else "identity"
    spellings = {objective.lower(), objective.lower().partition(":")[0]}  # CatBoost's options follow a colon.
    link = next((link for link, names in _LINKS.items() if spellings.intersection(names.split())), None)
    return link if link == "logit" or not classifies else None


def shares_of(margins: np.ndarray) -> np.ndarray:
    """Return a share for each class: the softmax of the margins."""
    return special.softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)


def margins_of(shares: np.ndarray) -> np.ndarray:
    """Return what a blend gives as its margins. With two classes, it is the second's lead."""
    return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


def probability_link(model: Estimator) -> ProbabilityLink | None:
    """Return the link for a fitted booster whose `predict_proba` gives no true probabilities, or None."""
    if not hasattr(model, "predict_proba"):
        return None
    if hasattr(type(model), "booster_"):  # LightGBM
        if callable(loss := model.objective_):
            return _of_custom_loss
    elif hasattr(type(model), "get_booster"):  # XGBoost
        if (loss := model.objective) == "binary:logitraw":  # Its predict_proba differs between releases.
            return _of_raw_logits
    elif hasattr(type(model), "get_all_params"):  # CatBoost
        loss = objective_of(model)
        if model.get_param("class_names") is not None:
            return _in_sorted_order
    else:
        return None
    return _summing_to_one if str(loss).lower() in _ONE_AGAINST_ALL else None


def through_link(link: ProbabilityLink, model: Estimator, method: str, X: Table, **params: Any) -> np.ndarray:
    """Return what "predict" or "predict_proba" should give."""
    shares = link(model, X, **params)
    return shares if method == "predict_proba" else np.sort(model.classes_)[shares.argmax(axis=1)]


def _of_custom_loss(model: Estimator, X: Table, **params: Any) -> np.ndarray:
    return _from_logits(model.predict_proba(X, **params))


def _of_raw_logits(model: Estimator, X: Table, **params: Any) -> np.ndarray:
    return _from_logits(model.predict(X, output_margin=True, **params))


def _from_logits(logits: np.ndarray) -> np.ndarray:
    return shares_of(logits.astype(np.float64) / (2 if logits.ndim == 1 else 1))


def _summing_to_one(model: Estimator, X: Table, **params: Any) -> np.ndarray:
    columns = model.predict_proba(X, **params)
    return columns / columns.sum(axis=1, keepdims=True)


def _in_sorted_order(model: Estimator, X: Table, **params: Any) -> np.ndarray:
    return _summing_to_one(model, X, **params)[:, np.argsort(model.classes_)]
