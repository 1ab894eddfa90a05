"""A model that learns without the rows that a detector flags."""

import copy
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Estimator, Table, Target, Vector
from optuna_zoo.data.table import indexable, n_rows, random_rows, take
from optuna_zoo.estimators.common.normality import normality, own_threshold
from optuna_zoo.estimators.common.protocol import delegated, fresh, inner_has, weight_arguments

_USUAL_CONTAMINATION = 0.1  # The share that is dropped under a detector with no threshold of its own.


class WithoutOutliers(MetaEstimatorMixin, BaseEstimator):
    """Fits `estimator` on the training rows that `detector` does not flag. Every new row gets an answer.

    The detector sees neither `y` nor rows of weight zero. A class whose rows are all flagged keeps them.
    With `max_rows`, it learns from a sample of that many, and then judges every row.

    Attributes:
        detector_: The fitted detector.
        estimator_: The estimator, fitted on the rows that were kept.
        dropped_: For each training row, whether it was left out.

    Examples:
        >>> from sklearn.linear_model import LinearRegression
        >>> from optuna_zoo.estimators import KNNDistanceDetector, WithoutOutliers
        >>> X, y = [[x] for x in [*range(20), 900]], [2 * x for x in [*range(20), 0]]  # The last is wrong.
        >>> model = WithoutOutliers(KNNDistanceDetector(contamination=0.05), LinearRegression()).fit(X, y)
        >>> bool(model.dropped_[-1]), model.coef_.round(3).tolist()
        (True, [2.0])
    """

    def __init__(self, detector: Estimator, estimator: Estimator, *, max_rows: int | None = None) -> None:
        self.detector = detector
        self.estimator = estimator
        self.max_rows = max_rows

    def fit(self, X: Table, y: Target | None = None, sample_weight: Vector | None = None) -> Self:
        X, y = indexable(X), y if y is None or hasattr(y, "iloc") else np.asarray(y)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        check_consistent_length(X, y, weights)
        self.detector_, self.estimator_ = fresh(self.detector), fresh(self.estimator)
        self.dropped_ = np.zeros(n_rows(X), dtype=bool)
        counted = np.arange(n_rows(X)) if weights is None else np.flatnonzero(weights)
        if weights is not None and (weights.ndim != 1 or not len(counted)):
            raise ValueError("sample_weight needs one number for each row, and they cannot all be zero.")
        flagged = _flagged(self.detector_, take(X, counted), self.max_rows)
        if flagged.all():
            warnings.warn(
                f"{type(self.detector).__name__} flagged every row, so all are kept. Loosen its threshold.",
                stacklevel=2,
            )
            flagged[:] = False
        if y is not None and is_classifier(self):
            for labels in np.asarray(y)[counted].reshape(len(counted), -1).T:
                flagged &= np.isin(labels, labels[~flagged])
        self.dropped_[counted] = flagged
        kept = np.flatnonzero(~self.dropped_)
        arguments = weight_arguments(self.estimator_, take(weights, kept))
        self.estimator_.fit(take(X, kept), take(y, kept), **arguments)
        return self

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    decision_function = delegated("decision_function")
    score_samples = delegated("score_samples")
    transform = delegated("transform")

    @available_if(inner_has("transform"))
    def fit_transform(self, X: Table, y: Target | None = None, sample_weight: Vector | None = None) -> Table:
        return self.fit(X, y, sample_weight).transform(X)

    @available_if(inner_has("score"))
    def score(self, X: Table, y: Target | None = None, sample_weight: Vector | None = None) -> float:
        check_is_fitted(self, "estimator_")
        return self.estimator_.score(
            X, y, **({} if sample_weight is None else {"sample_weight": sample_weight})
        )

    def __getattr__(self, name: str) -> Any:
        """The estimator's fitted attributes, such as `classes_` and `coef_`."""
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_clone__(self) -> Self:
        return type(self)(fresh(self.detector), fresh(self.estimator), max_rows=self.max_rows)

    def __sklearn_tags__(self) -> Tags:
        tags, detector = copy.deepcopy(get_tags(self.estimator)), get_tags(self.detector).input_tags
        tags.input_tags.sparse &= detector.sparse
        tags.input_tags.allow_nan &= detector.allow_nan
        tags.array_api_support = False
        return tags


def _flagged(detector: Estimator, X: Table, most: int | None) -> np.ndarray:
    """Fit `detector`, and tell which of those rows it takes for anomalies."""
    sample = X
    if most is not None and n_rows(X) > most:
        sample = take(X, np.sort(random_rows(X, most)))
    elif not hasattr(detector, "score_samples") and not hasattr(detector, "decision_function"):
        if not hasattr(detector, "fit_predict"):
            raise TypeError(
                f"{type(detector).__name__} is no detector: it has no score_samples, decision_function or "
                "fit_predict. The order is WithoutOutliers(detector, estimator)."
            )
        return np.asarray(detector.fit_predict(X)) == -1
    scores, threshold = normality(detector.fit(sample), X), own_threshold(detector)
    return scores < (np.quantile(scores, _USUAL_CONTAMINATION) if threshold is None else threshold)
