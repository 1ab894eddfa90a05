"""LightGBM's answers for a few rows. Its wrapper takes far longer to read a frame than the trees take."""

import numpy as np

from optuna_zoo._types import Estimator

FEW_ROWS = 100
_CLASSES = ("lightgbm.sklearn.LGBMClassifier", "lightgbm.sklearn.LGBMRegressor")


def is_plain_lightgbm(model: Estimator) -> bool:
    """Whether the wrapper adds nothing to its booster's answers."""
    if f"{type(model).__module__}.{type(model).__name__}" not in _CLASSES or callable(model.objective_):
        return False
    return not any("pred" in name or name in ("raw_score", "leaf_index", "contrib") for name in vars(model))


def booster_answers(model: Estimator, method: str, matrix: np.ndarray) -> np.ndarray:
    """What "predict" or "predict_proba" gives. In `matrix`, a category is its code."""
    answers = model.booster_.predict(matrix, num_threads=1)
    if not hasattr(model, "classes_"):
        return answers
    shares = np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers
    return shares if method == "predict_proba" else model.classes_[shares.argmax(axis=1)]
