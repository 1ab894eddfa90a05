"""Answers for a few rows from a plain matrix. The usual checks of a frame take longer than the model does.

A shortcut is taken only for a library's own class, under settings where it gives what the class would.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from optuna_zoo._types import Estimator

FEW_ROWS = 100
# Gives a regressor's predictions, a classifier's probabilities, or only those of the second of two classes.
Shortcut = Callable[[Estimator, np.ndarray], np.ndarray]
_XGBOOST_LOSSES = (
    "binary:logistic",
    "multi:softprob",
    "reg:squarederror",
    "reg:absoluteerror",
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
)


def has_shortcut(model: Estimator) -> bool:
    """Whether `shortcut_answers` can answer for this fitted model."""
    shortcut = _SHORTCUTS.get(_name(type(model)))
    if shortcut is _lightgbm:
        loss, names = model.objective_, " ".join(vars(model))
        return not (
            callable(loss) or "ov" in loss or re.search("pred|raw_score|leaf_index|\\bcontrib", names)
        )
    if shortcut is _xgboost:
        is_usual = model.objective in _XGBOOST_LOSSES and np.isnan(model.missing)
        return is_usual and model.booster in (None, "gbtree") and model.device in (None, "cpu")
    if shortcut is _first_rounds:
        return has_shortcut(model.model)
    if shortcut is _catboost:
        loss = model.get_param("loss_function") or model.get_param("objective")
        is_usual = loss in (None, "Logloss", "MultiClass") or not hasattr(model, "predict_proba")
        return is_usual and not (model.get_param("class_names") or model.get_text_feature_indices())
    if shortcut is _logistic:
        return model.solver != "liblinear" and getattr(model, "multi_class", "auto") in ("auto", "deprecated")
    return shortcut is not None and getattr(model, "n_outputs_", 1) == 1


def shortcut_answers(model: Estimator, method: str, matrix: np.ndarray) -> np.ndarray:
    """What "predict" or "predict_proba" gives. In `matrix`, a category is its code."""
    answers = _SHORTCUTS[_name(type(model))](model, matrix)
    model = model.model if type(model).__name__ == "FirstRounds" else model
    if not hasattr(type(model), "predict_proba"):
        return answers
    shares = np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers
    return shares if method == "predict_proba" else model.classes_[shares.argmax(axis=1)]


@functools.cache
def _name(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def _lightgbm(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    return model.booster_.predict(matrix, num_threads=1)


def _xgboost(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    booster = model.get_booster()
    rounds = (0, int(booster.attr("best_iteration") or -1) + 1)
    return booster.inplace_predict(matrix, iteration_range=rounds, validate_features=False)


def _catboost(model: Estimator, matrix: np.ndarray, rounds: int = 0) -> np.ndarray:
    rows, categories = matrix.astype(object), model.get_cat_feature_indices()
    rows[:, categories] = matrix[:, categories].astype(int)
    return getattr(model, "predict_proba", model.predict)(rows, ntree_end=rounds, thread_count=1)


def _first_rounds(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    return _catboost(model.model, matrix, model.rounds)


def _network(model: Any, matrix: np.ndarray) -> np.ndarray:
    from optuna_zoo.estimators.neural._fit import unchecked_answers

    outputs = unchecked_answers(model, matrix)
    if hasattr(model, "classes_"):
        return special.softmax(outputs, axis=1)
    return model.target_.inverse_transform(outputs[:, 0])


def _linear(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    return matrix @ model.coef_.T + model.intercept_


def _logistic(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    margins = _linear(model, matrix)
    return special.expit(margins[:, 0]) if margins.shape[1] == 1 else special.softmax(margins, axis=1)


def _forest(model: Estimator, matrix: np.ndarray) -> np.ndarray:
    rows = matrix.astype(np.float32)
    trees = [each.tree_ for each in model.estimators_]
    means = np.mean([tree.predict(rows) for tree in trees], axis=0).reshape(len(rows), -1)
    return means if hasattr(model, "classes_") else means[:, 0]


_SHORTCUTS: dict[str, Shortcut] = {
    f"{library}.{name}": shortcut
    for library, names, shortcut in (
        ("lightgbm", "LGBMClassifier LGBMRegressor", _lightgbm),
        ("xgboost", "XGBClassifier XGBRegressor", _xgboost),
        ("catboost", "CatBoostClassifier CatBoostRegressor", _catboost),
        ("optuna_zoo", "FirstRounds", _first_rounds),
        ("optuna_zoo", "NeuralNetClassifier NeuralNetRegressor", _network),
        ("sklearn", "Ridge Lasso ElasticNet", _linear),
        ("sklearn", "LogisticRegression", _logistic),
        (
            "sklearn",
            "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
            _forest,
        ),
    )
    for name in names.split()
}
