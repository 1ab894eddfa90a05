"""A classifier that one pass over the rows fits, however many columns or classes there are."""

from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import Table
from optuna_zoo.estimators.common.weights import checked_weights


class ClassMeansClassifier(ClassifierMixin, BaseEstimator):
    """Diagonal linear discriminant analysis, with each column's class means shrunk by how much is noise.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from optuna_zoo.estimators import ClassMeansClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> ClassMeansClassifier().fit(X, y).score(X, y) > 0.9
        True
    """

    def fit(self, X: Table, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        weights = checked_weights(sample_weight, len(y))
        weights = weights / weights.mean()
        self.classes_, codes = np.unique(y, return_inverse=True)
        sizes = np.bincount(codes, weights)[:, None]
        sums = sparse.csr_matrix((weights, (codes, np.arange(len(y))))) @ X
        means = (sums.toarray() if sparse.issparse(sums) else sums) / np.maximum(sizes, np.finfo(float).tiny)
        centre = (sizes * means).sum(axis=0) / len(y)
        between = (sizes * (means - centre) ** 2).sum(axis=0)
        total = (X.multiply(X) if sparse.issparse(X) else X**2).T @ weights - len(y) * centre**2
        within = np.maximum(total - between, 1e-6 * total) / max(len(y) - len(sizes), 1)
        within = np.where(within > 0, within, np.inf)
        # James and Stein's factor: zero where the classes differ no more than chance would make them.
        chance = (len(sizes) + 1) * np.where(between > 0, within, 0)
        shifts = (means - centre) * np.maximum(1 - chance / np.where(between > 0, between, 1), 0)
        self.coef_ = shifts / within
        priors = np.log(np.maximum(sizes[:, 0], np.finfo(float).tiny))
        self.intercept_ = priors - (self.coef_ * (centre + shifts / 2)).sum(axis=1)
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return softmax(X @ self.coef_.T + self.intercept_, axis=1)

    def predict(self, X: Table) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
