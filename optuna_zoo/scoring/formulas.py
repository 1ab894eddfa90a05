"""The default scores without scikit-learn's input checks, which can cost more than a cheap model's fit.

Each gives None where the input is out of the ordinary, and leaves it to the scorer.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.target import label_codes


def _neg_rmse(estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None) -> float | None:
    predicted = np.asarray(estimator.predict(X))
    if predicted.shape != y.shape or y.ndim > 1 or y.dtype.kind not in "iuf":
        return None
    return -float(np.sqrt(np.average((predicted - y) ** 2, weights=weights)))


def _neg_log_loss(estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None) -> float | None:
    if y.ndim > 1:
        return None
    probabilities, codes = np.asarray(estimator.predict_proba(X)), label_codes(y, estimator.classes_)
    if codes.min() < 0 or probabilities.dtype != np.float64:
        return None
    if probabilities.shape[1] == 2:  # The scorer reads only the second column.
        probabilities = np.column_stack([1 - probabilities[:, 1], probabilities[:, 1]])
    tiny = np.finfo(np.float64).eps
    return float(
        np.average(np.log(probabilities[np.arange(len(y)), codes].clip(tiny, 1 - tiny)), weights=weights)
    )


def _roc_auc(estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None) -> float | None:
    if weights is not None or y.ndim > 1 or not hasattr(estimator, "decision_function"):
        return None
    codes = label_codes(y, estimator.classes_)
    if len(estimator.classes_) != 2 or codes.min() != 0 or codes.max() != 1:
        return None
    ranks = rankdata(estimator.decision_function(X))[codes == 1]
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (len(y) - len(ranks)))


FORMULAS: dict[str, Callable[[Estimator, Table, np.ndarray, np.ndarray | None], float | None]] = {
    "neg_root_mean_squared_error": _neg_rmse,
    "neg_log_loss": _neg_log_loss,
    "roc_auc": _roc_auc,
}
