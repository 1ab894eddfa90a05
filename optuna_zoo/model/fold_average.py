"""One setting, fitted on the training rows of each fold."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from optuna_zoo._types import CV, Estimator, Table, Vector
from optuna_zoo.data.survival import SurvivalTarget
from optuna_zoo.data.target import distinct_labels, label_codes
from optuna_zoo.model.blend import Blend


class FoldAverage(Blend):
    """The mean answer of a prepared model's copies on several folds: a member of a blend.

    Args:
        cv: The folds, as in `tune`.
        random_state: Seeds the drawing of the folds.
        n_splits: How many of the folds are used, counted from the first. None uses all.

    Attributes:
        estimators_: The fitted copies. `model_` is the bare model of the first.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from optuna_zoo.estimators import AsGiven, FoldAverage, PreparedModel, TargetScaler
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = PreparedModel(Ridge(alpha=0.1), features=AsGiven(), target=TargetScaler())
        >>> average = FoldAverage(model, cv=3).fit(X, y)
        >>> len(average.estimators_), average.predict(X[:5]).shape
        (3, (5,))
    """

    def __init__(
        self, estimator: Estimator, cv: CV = None, n_splits: int | None = None, random_state: int = 0
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.n_splits = n_splits
        self.random_state = random_state

    @property
    def estimators(self) -> list[Estimator]:  # type: ignore[override]
        return [self.estimator]

    @property
    def weights(self) -> list[float]:  # type: ignore[override]
        return [1.0] * len(self.estimators_)

    @property
    def model_(self) -> Estimator:
        return self.estimators_[0].model_

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        from optuna_zoo.data.refitting import read_anew
        from optuna_zoo.data.splits import Planner
        from optuna_zoo.model.training_rows import remember_rows

        data = read_anew(self.estimator.features, X, y, sample_weight, **more)
        data = replace(data, weight_unit=self.estimator.weight_unit)
        classes = distinct_labels(data.y) if self.target.has_classes else None
        strata = np.zeros(len(data.y), dtype=int) if classes is None else label_codes(data.y, classes)
        planner = Planner(
            strata,
            data.groups,
            self.random_state,
            copies=data.copies,
            order=data.inner.order,
            clock=data.inner.clock,
        )
        if isinstance(self.target, SurvivalTarget):
            events = self.target.transform(data.y)["event"].astype(int)
            planner = replace(planner, strata=events, splits_by_strata=True)
        splits = planner.plan(self.cv, None, data.X, data.y, None).splits[: self.n_splits]
        fitted = [clone(self.estimator).fit_rows(data.part(train)) for train, _ in splits]
        for each in fitted if classes is not None else ():
            each.classes_ = classes  # A fold's training rows may lack a class.
        remember_rows(self.adopt(fitted), data)
        return self
