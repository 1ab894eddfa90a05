"""One classifier for each column of labels."""

from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.multioutput import MultiOutputClassifier

from optuna_zoo._types import Table, Vector


class PerLabelClassifier(MultiOutputClassifier):
    """scikit-learn's `MultiOutputClassifier`, which here also takes a column that has only one class.

    A rare label is often missing from a fold's training rows, and many classifiers refuse a single class.
    Such a column gets a constant prediction.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> from optuna_zoo.estimators import PerLabelClassifier
        >>> model = PerLabelClassifier(LogisticRegression()).fit([[-1], [1]], [[0, 0], [0, 1]])
        >>> model.predict([[5]])
        array([[0, 1]])
    """

    def fit(self, X: Table, y: Table, sample_weight: "Vector | None" = None, **fit_params: Any) -> Self:
        labels = np.asarray(y)
        if labels.ndim != 2 or not (constant := (labels == labels[0]).all(axis=0)).any():
            return super().fit(X, y, sample_weight=sample_weight, **fit_params)
        self.estimators_: list[Any] = []
        if not constant.all():
            super().fit(X, labels[:, ~constant], sample_weight=sample_weight, **fit_params)
        for place in np.flatnonzero(constant):
            self.estimators_.insert(place, DummyClassifier().fit(X, labels[:, place]))
        self.classes_ = [each.classes_ for each in self.estimators_]
        return self
