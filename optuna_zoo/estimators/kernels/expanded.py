"""What the models share that expand each row into many features and fit a linear model on them."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import gen_batches, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import ClassWeight, Matrix, Table, Vector
from optuna_zoo.estimators.common.parameters import check_parameters
from optuna_zoo.estimators.common.weights import checked_weights, class_factors, weighted_classes

MAX_CELLS = 2**28  # 2 GiB of features for the training rows.
_BLOCK_ROWS = 2048


class ExpandedModel(BaseEstimator):
    """A subclass defines `_expand` and `_fit`, which sets `weights_` and `bias_`."""

    weights_: np.ndarray
    bias_: np.ndarray

    def _expand(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError

    def _fit(self, X: Matrix, targets: np.ndarray, weights: np.ndarray) -> None:
        """`targets` has a column for each output."""
        raise NotImplementedError

    def _intervals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Between which values an SVM has no loss."""
        raise NotImplementedError

    def _checked(self, *data: Table | Vector, **options: bool) -> Any:
        sparse = get_tags(self).input_tags.sparse and "csr"
        return validate_data(self, *data, accept_sparse=sparse, dtype=np.float64, **options)

    def _fit_weighted(self, X: Matrix, targets: np.ndarray, weights: np.ndarray) -> Self:
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        self._fit(X[rows], targets[rows], weights[rows])
        return self

    def _features(self, X: Matrix, basis: np.ndarray | None = None) -> np.ndarray:
        """The expanded rows, times `basis`. Made in blocks, so that only the result is large."""
        features = np.empty((X.shape[0], (self._expand(X[:1]) if basis is None else basis).shape[1]))
        for rows in gen_batches(X.shape[0], _BLOCK_ROWS):
            block = self._expand(X[rows])
            features[rows] = block if basis is None else block @ basis
        return features

    def _values(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "weights_")
        return self._features(self._checked(X, reset=False), self.weights_) + self.bias_


class ExpandedClassifier(ClassifierMixin, ExpandedModel):
    """Each class against the rest, coded as 1 and -1."""

    class_weight: ClassWeight

    def fit(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> Self:
        check_parameters(self)
        X, y = self._checked(X, y)
        weights = checked_weights(sample_weight, len(y))
        self.classes_ = weighted_classes(y, weights)
        members, used = y[:, None] == self.classes_, weights > 0
        factors = class_factors(self.class_weight, self.classes_, y[used], weights[used])
        targets = np.where(members[:, 1:] if len(self.classes_) == 2 else members, 1.0, -1.0)
        return self._fit_weighted(X, targets, checked_weights(weights * (members @ factors), len(y)))

    def _intervals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(targets > 0, 1.0, -np.inf), np.where(targets > 0, np.inf, -1.0)

    def decision_function(self, X: Table) -> np.ndarray:
        values = self._values(X)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Table) -> np.ndarray:
        values = self.decision_function(X)
        return self.classes_[(values > 0).astype(int) if values.ndim == 1 else values.argmax(axis=1)]


class ExpandedRegressor(RegressorMixin, ExpandedModel):
    """Fitted on the standardised target, so that no penalty depends on its unit."""

    epsilon: float

    def fit(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> Self:
        check_parameters(self)
        X, y = self._checked(X, y, y_numeric=True)
        y, weights = y.astype(np.float64), checked_weights(sample_weight, len(y))
        centre = np.average(y, weights=weights)
        self._unit = float(np.sqrt(np.average((y - centre) ** 2, weights=weights))) or 1.0
        self._fit_weighted(X, (y[:, None] - centre) / self._unit, weights)
        self.weights_, self.bias_ = self.weights_ * self._unit, self.bias_ * self._unit + centre
        return self

    def _intervals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return targets - self.epsilon / self._unit, targets + self.epsilon / self._unit

    def predict(self, X: Table) -> np.ndarray:
        return self._values(X)[:, 0]
