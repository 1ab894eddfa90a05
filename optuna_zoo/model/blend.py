"""Weighted averages of prepared models."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import field
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from optuna_zoo._migration import Stored
from optuna_zoo._types import Cache, Estimator, Table, TargetCoder, Vector
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.sharing import sharing
from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.model.base import Deployed, check_fitted
from optuna_zoo.model.drift.table import Monitored
from optuna_zoo.model.output.links import margins_of
from optuna_zoo.model.predict_params import asks_for_raw_output, mixture


@parameters
class Average(Stored, Monitored, BaseEstimator):
    """What blends of models and blends of detectors share."""

    estimators: Sequence[Estimator] = field(kw_only=False)
    weights: Sequence[float] = field(kw_only=False)

    @classmethod
    def of_fitted(cls, members: Sequence[Estimator], weights: Sequence[float]) -> Self:
        return cls(list(map(clone, members)), weights).adopt(members)

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        """`more` is as in `PreparedModel.fit`."""
        self.adopt([clone(each).fit(X, y, sample_weight, **more) for each in self.estimators])
        self.training_summary_ = self.estimators_[0].training_summary_
        return self

    def adopt(self, fitted: Sequence[Estimator]) -> Self:
        """Take members that are fitted already."""
        self.__dict__.pop("interval_", None)  # It was calibrated for the earlier members.
        self.estimators_, self.target_ = list(fitted), fitted[0].target_
        if hasattr(fitted[0], "classes_"):
            self.classes_ = fitted[0].classes_
        self._share_preparations({})
        return self

    @property
    def target(self) -> TargetCoder:
        return self.estimators[0].target

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimators_[0].feature_names_in_

    @property
    def n_features_in_(self) -> int:
        return self.estimators_[0].n_features_in_

    def _share_preparations(self, seen: Cache) -> None:
        """Let the members share equal parts of their preparations, so that each is stored and run once."""
        for each in self.estimators_:
            if isinstance(each, Average):
                each._share_preparations(seen)
            elif isinstance(features := getattr(each, "features_", None), TablePreparer):
                features.share_parts(seen)

    def _mean(self, X: Table, ask: Callable[[Estimator, Table], np.ndarray]) -> np.ndarray:
        check_fitted(self)
        with sharing(X):
            total = sum(w * ask(each, X) for each, w in zip(self.estimators_, self.weights, strict=True))
        return np.asarray(total) / sum(self.weights)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimators[0])


@parameters
class Blend(Deployed, Average):
    """The weighted mean of classifiers' probabilities, or of regressors' predictions.

    The output steps of `Deployed` apply to the mean. Keyword arguments of `predict` go to every member, and
    `return_std=True` gives the spread of their mixture.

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

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        from optuna_zoo.data.dataset import Dataset
        from optuna_zoo.model.explaining.background import keep_background

        super().fit(X, y, sample_weight, **more)
        keep_background(self, Dataset.read(X, y, sample_weight=sample_weight))
        return self

    @property
    def pos_label_(self) -> Hashable:
        return self.estimators_[0].pos_label_ if self.pos_label is None else self.pos_label

    def _offers(self, method: str) -> bool:
        return method == "predict" or all(hasattr(each, method) for each in self.estimators)

    def _ask(self, method: str, X: Table, **params: Any) -> NoReturn:
        raise TypeError(f"A blend cannot average what {params} asks for. Ask one of its estimators_.")

    def _answers(self, X: Table, **params: Any) -> np.ndarray:
        if asks_for_raw_output(params):
            self._ask("predict", X, **params)
        return self._mean(X, lambda member, X: member.answers(X, **params))

    def _predicted(self, X: Table, **params: Any) -> np.ndarray:
        return self.classes_[self._answers(X, **params).argmax(axis=1)]

    def _with_spread(self, X: Table, **params: Any) -> tuple[np.ndarray, np.ndarray]:
        if params.get("return_cov"):
            self._ask("predict", X, **params)
        return mixture([each.predict(X, **params) for each in self.estimators_], self.weights)

    def margin_at(self, share: float) -> float:
        return 2 * share - 1

    def share_at(self, margin: float) -> float:
        return float(np.clip((margin + 1) / 2, 0, 1))

    def _has_margins(self) -> bool:
        first_has = hasattr(self.estimators[0], "decision_function")
        return self.target.has_classes and (first_has or not self._offers("predict_proba"))

    @available_if(_has_margins)
    def decision_function(self, X: Table, **params: Any) -> np.ndarray:
        return margins_of(self._answers(X, **params))
