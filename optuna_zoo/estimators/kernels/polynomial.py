"""Linear models on products of columns."""

import numpy as np
from sklearn.linear_model import Lasso, Ridge
from sklearn.preprocessing import StandardScaler

from optuna_zoo._types import ClassWeight
from optuna_zoo.estimators.common.parameters import number, one_of, parameters, positional, whole
from optuna_zoo.estimators.kernels.expanded import (
    MAX_CELLS,
    ExpandedClassifier,
    ExpandedModel,
    ExpandedRegressor,
)
from optuna_zoo.estimators.kernels.squared_hinge import fit_squared_hinge

Term = tuple[int, ...]  # The columns to multiply, in order.
_FACTORS = 300  # Columns that may enter a product.
_RANKING_ROWS = 10_000


@parameters
class _Polynomial(ExpandedModel):
    degree: int = positional(whole(2))
    interaction_only: bool = False
    max_terms: int = whole(500, least=0)
    linear_model: str = one_of("ridge", "lasso", "svm")
    alpha: float = number(0.01)

    def _fit(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        weights = weights / weights.sum()
        columns = StandardScaler().fit(X, sample_weight=weights)
        self.offset_, self.scale_ = columns.mean_, columns.scale_
        rows = slice(None, None, -(-len(X) // _RANKING_ROWS))
        room = min(self.max_terms, max(0, MAX_CELLS // len(X) - X.shape[1]))
        self.terms_ = self._choose_terms(X[rows], targets[rows], weights[rows] / weights[rows].sum(), room)

        features = self._features(X)
        centre = weights @ features
        features -= centre
        # Every term costs the same to use, except one that hardly varies: that would be all noise.
        spread = np.sqrt(np.einsum("i,ij,ij->j", weights, features, features)).clip(min=0.1)
        features /= spread
        coef, intercept = self._solve(features, targets, weights)
        self.weights_ = coef / spread[:, None]
        self.bias_ = intercept - centre @ self.weights_

    def _solve(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.linear_model == "svm":
            return fit_squared_hinge(X, *self._intervals(targets), weights / (2 * self.alpha))
        model = Ridge(self.alpha, copy_X=False)
        if self.linear_model == "lasso":
            model = Lasso(self.alpha, copy_X=False, precompute=len(X) > X.shape[1], random_state=0)
        model.fit(X, targets, sample_weight=weights)
        return np.atleast_2d(model.coef_).T, model.intercept_

    def _choose_terms(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, room: int) -> list[Term]:
        """A degree at a time: the last degree's terms, each times one more column."""
        X = (X - self.offset_) / self.scale_
        terms: list[Term] = [(column,) for column in range(X.shape[1])]
        strength = np.square(X.T @ (weights[:, None] * targets)).sum(axis=1)
        varying = np.flatnonzero(np.ptp(X, axis=0))
        factors = np.sort(varying[np.argsort(-strength[varying], kind="stable")[:_FACTORS]]).tolist()
        # The square of a column with two values says nothing new.
        once = {c for c in factors if self.interaction_only or len(np.unique(X[:, c])) == 2}
        parents: list[Term] = [(column,) for column in factors]
        for degrees_left in range(self.degree - 1, 0, -1):
            origins = {
                tuple(sorted((*parent, column))): (i, j)
                for i, parent in enumerate(parents)
                for j, column in enumerate(factors)
                if not (column in once and column in parent)
            }
            children, share = sorted(origins), -(-room // degrees_left)
            if len(children) > share:
                known = _products(X, terms)
                fitted = Ridge(1e-3).fit(known, targets, sample_weight=weights).predict(known)
                unexplained = targets - fitted.reshape(targets.shape)
                gains = _gains(_products(X, parents), X[:, factors], unexplained, weights)
                children = sorted(sorted(children, key=lambda term: -gains[origins[term]])[:share])
            terms, parents, room = terms + children, children, room - len(children)
        return terms

    def _expand(self, X: np.ndarray) -> np.ndarray:
        return _products((X - self.offset_) / self.scale_, self.terms_)


def _products(X: np.ndarray, terms: list[Term]) -> np.ndarray:
    columns, products = np.ascontiguousarray(X.T), np.ones((len(terms), len(X)))
    for product, term in zip(products, terms, strict=True):
        for column in term:
            product *= columns[column]
    return products.T


def _gains(left: np.ndarray, right: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each product of a column of `left` and one of `right`, the squared error that it would remove."""
    weighted = left.T * weights
    variances = (weighted * left.T) @ right**2 - (weighted @ right) ** 2
    return sum(((weighted * residual) @ right) ** 2 for residual in residuals.T) / variances.clip(min=0.01)


@parameters
class PolynomialClassifier(_Polynomial, ExpandedClassifier):
    """The standardised columns and their products, then a linear model.

    Args:
        degree: The most columns in a product.
        interaction_only: No column enters a product twice.
        max_terms: The most products; fewer if the training rows' would pass 2 GiB. Each degree has an equal
            share of what the lower ones left, and keeps the products that best explain their residuals.
        linear_model: "ridge" or "lasso", which fit least squares, or "svm", with the squared hinge loss.
        alpha: The penalty, against the mean loss.
        class_weight: A dict by label, or "balanced".

    Attributes:
        terms_: For each term, the columns of `(X - offset_) / scale_` that it multiplies.
        weights_: The margins are `terms @ weights_ + bias_`.
        bias_: One for each margin.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import PolynomialClassifier
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
        >>> model = PolynomialClassifier(degree=2).fit(X, X[:, 0] * X[:, 1] > 0)
        >>> model.predict([[1, 1], [1, -1]]).tolist()
        [True, False]
    """

    class_weight: ClassWeight = None


@parameters
class PolynomialRegressor(_Polynomial, ExpandedRegressor):
    """As `PolynomialClassifier`. The loss of "svm" is the square of any error beyond `epsilon`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import PolynomialRegressor
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
        >>> model = PolynomialRegressor(degree=2, alpha=1e-6).fit(X, X[:, 0] * X[:, 1])
        >>> model.predict([[2, 3]]).round(1).tolist()
        [6.0]
    """

    epsilon: float = number(0.0, "[0, inf)")
