"""Weighted averages of prepared models."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Cache, Estimator, Table, Target, Vector
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.sharing import sharing
from optuna_zoo.model.calibration import Sharpening, shares_of, sharpened
from optuna_zoo.model.predict_params import asks_for_raw_output, mixture, with_params
from optuna_zoo.model.prepared import cut_of, labels_at, plain_score, scored_rows


def answers_of(estimator: Estimator, X: Table, **params: Any) -> np.ndarray:
    """What a blend averages: amounts, or a share for each class."""
    if not is_classifier(estimator):
        return estimator.predict(X, **params)
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X, **params)
    if not hasattr(estimator, "decision_function"):
        return (estimator.predict(X, **params)[:, None] == estimator.classes_).astype(np.float64)
    return shares_of(estimator.decision_function(X, **params))


def margins_of(shares: np.ndarray) -> np.ndarray:
    return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


class Average(BaseEstimator):
    """What blends of any kind share."""

    def __init__(self, estimators: Sequence[Estimator], weights: Sequence[float]) -> None:
        self.estimators = estimators
        self.weights = weights

    @classmethod
    def of_fitted(cls, members: Sequence[Estimator], weights: Sequence[float]) -> Self:
        return cls(list(map(clone, members)), weights).adopt(members)

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        """`more` is as in `PreparedModel.fit`."""
        return self.adopt([clone(each).fit(X, y, sample_weight, **more) for each in self.estimators])

    def adopt(self, fitted: Sequence[Estimator]) -> Self:
        """Take members that are fitted already."""
        self.estimators_, self.target_ = list(fitted), fitted[0].target_
        if hasattr(fitted[0], "classes_"):
            self.classes_ = fitted[0].classes_
        self._share_preparations({})
        return self

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimators_[0].feature_names_in_

    @property
    def n_features_in_(self) -> int:
        return self.estimators_[0].n_features_in_

    def _share_preparations(self, seen: Cache) -> None:
        """Members that were fitted apart hold copies, which would each be stored and run."""
        for each in self.estimators_:
            if isinstance(each, Average):
                each._share_preparations(seen)
            elif isinstance(features := getattr(each, "features_", None), TablePreparer):
                features.share_parts(seen)

    def _mean(self, X: Table, ask: Callable[[Estimator, Table], np.ndarray] = answers_of) -> np.ndarray:
        check_is_fitted(self, "estimators_")
        with sharing(X):
            total = sum(w * ask(each, X) for each, w in zip(self.estimators_, self.weights, strict=True))
        return np.asarray(total) / sum(self.weights)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimators[0])


def _all_have_probabilities(blend: "Blend") -> bool:
    return all(hasattr(each, "predict_proba") for each in blend.estimators)


def _gives_probabilities(blend: "Blend") -> bool:
    return blend.sharpening is not None or _all_have_probabilities(blend)


def _gives_margins(blend: "Blend") -> bool:
    first = hasattr(blend.estimators[0], "decision_function")
    return is_classifier(blend) and (first or not _all_have_probabilities(blend))


class Blend(Average):
    """The weighted mean of classifiers' probabilities, or of regressors' predictions.

    Args:
        threshold: As in `PreparedModel`, for the mean.
        pos_label: The class that `threshold` is about.
        sharpening: As in `PreparedModel`, for the mean.

    Attributes:
        estimators_: The fitted members: each a model with its own preparation, or a `FoldAverage` of such.

    Examples:
        >>> from sklearn.dummy import DummyRegressor
        >>> from optuna_zoo.estimators import AsGiven, Blend, PreparedModel, TargetScaler
        >>> members = [
        ...     PreparedModel(DummyRegressor(strategy=kind), features=AsGiven(), target=TargetScaler())
        ...     for kind in ("mean", "median")
        ... ]
        >>> blend = Blend(members, weights=[0.75, 0.25]).fit([[1], [2], [3]], [0, 0, 12])
        >>> blend.predict([[4]]).tolist()  # The mean is 4, and the median 0.
        [3.0]
    """

    # For subclasses that do not take these.
    threshold: float | None = None
    pos_label: Hashable = None
    sharpening: Sharpening | None = None

    def __init__(
        self,
        estimators: Sequence[Estimator],
        weights: Sequence[float],
        *,
        threshold: float | None = None,
        pos_label: Hashable = None,
        sharpening: Sharpening | None = None,
    ) -> None:
        super().__init__(estimators, weights)
        self.threshold = threshold
        self.pos_label = pos_label
        self.sharpening = sharpening

    @property
    def pos_label_(self) -> Hashable:
        return self.estimators_[0].pos_label_ if self.pos_label is None else self.pos_label

    @property
    def threshold_(self) -> float:
        return cut_of(self)

    def _mean_answer(self, X: Table, **params: Any) -> np.ndarray:
        if asks_for_raw_output(params) or params.get("return_cov"):
            raise TypeError(f"A blend cannot average what {params} asks for. Ask one of its estimators_.")
        return self._mean(X, functools.partial(answers_of, **params))

    def predict(self, X: Table, **params: Any) -> Any:
        """`params` go to every member. `return_std=True` gives the spread of their mixture."""
        check_is_fitted(self, "estimators_")
        if self.threshold is not None:
            return labels_at(with_params(self, params), X, self.threshold, self.pos_label_)
        if params.get("return_std"):
            return mixture([each.predict(X, **params) for each in self.estimators_], self.weights)
        mean = self._mean_answer(X, **params)
        return self.classes_[mean.argmax(axis=1)] if is_classifier(self) else mean

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Table, **params: Any) -> np.ndarray:
        return sharpened(self._mean_answer(X, **params), self.sharpening)

    @available_if(_gives_margins)
    def decision_function(self, X: Table, **params: Any) -> np.ndarray:
        return margins_of(self._mean_answer(X, **params))

    def score(self, X: Table, y: Target, sample_weight: Vector | None = None) -> float:
        """Accuracy, or R² for regression."""
        return plain_score(self, *scored_rows(self.target_, X, y, sample_weight))
