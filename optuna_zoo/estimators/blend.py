"""Weighted averages of prepared models."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo.data.table import indexable, random_rows, take
from optuna_zoo.estimators.prepared import plain_score, scored_rows
from optuna_zoo.estimators.prepared_detector import SCORED_ROWS, PreparedDetector, Verdicts


def votes(estimator: Any, X: Any) -> np.ndarray:
    """What a blend averages: amounts, a share for each class, or a detector's scores and its threshold."""
    if isinstance(estimator, PreparedDetector):
        scores = estimator.score_samples(X)
        return estimator.standard_scores(np.column_stack([scores, np.full(len(scores), estimator.offset_)]))
    if not is_classifier(estimator):
        return estimator.predict(X)
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if not hasattr(estimator, "decision_function"):
        return (estimator.predict(X)[:, None] == estimator.classes_).astype(np.float64)
    margins = estimator.decision_function(X)
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)


def margins_of(shares: np.ndarray) -> np.ndarray:
    return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


class _Average(BaseEstimator):
    def __init__(self, estimators: Sequence[Any], weights: Sequence[float]) -> None:
        self.estimators = estimators
        self.weights = weights

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self.adopt([clone(each).fit(X, y, sample_weight) for each in self.estimators], X)

    def adopt(self, fitted: list[Any], X: Any) -> Self:
        """Take `estimators` as already fitted on `X`."""
        self.estimators_, self.target_ = fitted, fitted[0].target_
        if hasattr(fitted[0], "classes_"):
            self.classes_ = fitted[0].classes_
        return self

    def _mean(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "estimators_")
        return np.average([votes(each, X) for each in self.estimators_], axis=0, weights=self.weights)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimators[0])


def _all_have_probabilities(blend: "Blend") -> bool:
    return all(hasattr(each, "predict_proba") for each in blend.estimators)


def _gives_margins(blend: "Blend") -> bool:
    first = hasattr(blend.estimators[0], "decision_function")
    return is_classifier(blend) and (first or not _all_have_probabilities(blend))


class Blend(_Average):
    """The weighted mean of classifiers' probabilities, or of regressors' predictions.

    Attributes:
        estimators_: The fitted members, each with its own preparation.
    """

    def predict(self, X: Any) -> np.ndarray:
        mean = self._mean(X)
        return self.classes_[mean.argmax(axis=1)] if is_classifier(self) else mean

    @available_if(_all_have_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._mean(X)

    @available_if(_gives_margins)
    def decision_function(self, X: Any) -> np.ndarray:
        return margins_of(self._mean(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression."""
        return plain_score(self, *scored_rows(self.estimators[0].target, X, y, sample_weight))


class DetectorBlend(Verdicts, _Average):
    """The weighted mean of detectors' standard scores, cut at the mean of their thresholds."""

    def adopt(self, fitted: list[Any], X: Any) -> Self:
        super().adopt(fitted, X)
        offsets = [each.standard_scores(each.offset_) for each in fitted]
        self.offset_ = float(np.average(offsets, weights=self.weights))
        if (share := fitted[0].contamination) is not None:
            X = indexable(X)
            rows = random_rows(X, 3 * SCORED_ROWS)
            self.offset_ = float(np.quantile(self.score_samples(take(X, rows)), share))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher for more normal rows."""
        return self._mean(X)[:, 0]
