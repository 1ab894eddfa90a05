"""Restates a booster's settings that name labels or depend on offsets, just before its fit."""

from sklearn.base import is_classifier

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.folds import Prepared
from optuna_zoo.estimators.common.protocol import last_step, library_of, parts_of
from optuna_zoo.model.output.links import link_of

_AT_MARGIN_ZERO = {"identity": 0.0, "log": 1.0, "logit": 0.5}


def restate_for_boosters(model: Estimator, train: Prepared) -> None:
    """Change the unfitted `model` in place."""
    for part in parts_of(model):
        if library_of(part) == "catboost" and getattr(train.target, "active_", False):
            part.set_params(**_coded_classes(part.get_params(), list(getattr(train.target, "classes_", ()))))
    booster = last_step(model)
    has_offsets = any(k.endswith("base_margin") and v is not None for k, v in train.fit_params.items())
    if not (has_offsets and library_of(booster) == "xgboost"):
        return
    # XGBoost trains on the offsets in place of its intercept, and would add the intercept at `predict`.
    if link := link_of(booster.objective, is_classifier(booster)):
        booster.set_params(base_score=_AT_MARGIN_ZERO[link])


def _coded_classes(params: Params, classes: list[object]) -> Params:
    """CatBoost's list of classes as the labels' codes, in the user's order, less those that no row has."""
    names = params.get("class_names")
    listed = range(params.get("classes_count") or 0) if names is None else names
    if not (classes and len(listed)):
        return {}
    codes = {str(label): code for code, label in enumerate(classes)} | {c: i for i, c in enumerate(classes)}
    kept = [place for place, name in enumerate(listed) if name in codes]
    if len(kept) < len(classes):
        raise ValueError(f"CatBoost's classes {list(listed)} do not hold every label of y.")
    changes: Params = {} if names is None else {"class_names": tuple(codes[listed[i]] for i in kept)}
    if params.get("classes_count"):
        changes["classes_count"] = len(kept)
    if isinstance(weights := params.get("class_weights"), list | tuple):
        changes["class_weights"] = tuple(weights[place] for place in kept)
    return changes
