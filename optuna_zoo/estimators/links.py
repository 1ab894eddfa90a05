"""Probabilities and labels from a booster whose loss leaves its `predict_proba` with something else."""

from collections.abc import Callable

import numpy as np
from scipy import special

from optuna_zoo._types import Estimator, Table
from optuna_zoo.estimators.protocol import last_step

_ONE_AGAINST_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr", "MultiClassOneVsAll")


def answering(predictor: Estimator, method: str, model: Estimator) -> Callable[[Table], np.ndarray]:
    """That method of `predictor`, which answers for the fitted `model`."""
    link = _link(last_step(model)) if method in ("predict", "predict_proba") else None
    if link is None:
        return getattr(predictor, method)
    if method == "predict_proba":
        return lambda X: link(predictor, X)
    return lambda X: model.classes_[link(predictor, X).argmax(axis=1)]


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
        loss = model.get_param("loss_function") or model.get_param("objective")
    else:
        return None
    return _summing_to_one if loss in _ONE_AGAINST_ALL else None


def _from_margins(margins: np.ndarray) -> np.ndarray:
    if margins.ndim == 1:
        margins = np.column_stack([np.zeros_like(margins), margins])
    return special.softmax(margins.astype(np.float64), axis=1)


def _summing_to_one(predictor: Estimator, X: Table) -> np.ndarray:
    columns = predictor.predict_proba(X)
    return columns / columns.sum(axis=1, keepdims=True)
