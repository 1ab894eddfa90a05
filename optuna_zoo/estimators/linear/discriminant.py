"""Linear and quadratic discriminant analysis, and every model between them (Friedman, 1989)."""

from typing import Self

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import Table, Vector
from optuna_zoo.estimators.common.parameters import check_parameters, number, one_of, parameters
from optuna_zoo.estimators.common.weights import checked_weights, weighted_classes

_MOST_CELLS = 2**27  # 1 GiB of covariances.
_CALIBRATION_ROWS = 3000


@parameters
class DiscriminantClassifier(ClassifierMixin, BaseEstimator):
    """A Gaussian for each class, with a covariance between its own and the one that the classes share.

    Unlike scikit-learn's two models, it takes sample weights and classes of one row, and calibrates itself.

    Args:
        pooling: The weight of the shared covariance. 1 is linear discriminant analysis, and 0 quadratic.
        shrinkage: The weight of a diagonal covariance, which holds the columns' variances over all rows.
        calibrate: Fit a temperature, and heavier tails than a Gaussian's, on leave-one-out answers.

    Attributes:
        means_: One row for each class.
        priors_: The classes' shares of the weight.
        whitening_: For each class, the matrix that gives its centred rows a unit covariance. With
            `pooling=1` there is only one.
        log_scales_: The logarithms of their determinants, up to a common term.
        temperature_: Divides the log densities.
        degrees_of_freedom_: Those of the Student distribution that stands in for the Gaussian.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import DiscriminantClassifier
        >>> X = np.random.default_rng(0).normal(size=(200, 2)) * np.repeat([1, 5], 100)[:, None]
        >>> model = DiscriminantClassifier(pooling=0).fit(X, ["narrow"] * 100 + ["wide"] * 100)
        >>> model.predict([[0, 0], [6, -6]]).tolist()
        ['narrow', 'wide']
    """

    pooling: float = number(0.5, "[0, 1]")
    shrinkage: float = number(0.01, "[1e-09, 1]")
    calibrate: bool = one_of(True, False)

    def fit(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> Self:
        check_parameters(self)
        X, y = validate_data(self, X, y, dtype=np.float64)
        weights = checked_weights(sample_weight, len(y))
        self.classes_ = weighted_classes(y, weights)
        X, codes, weights = (
            X[weights > 0],
            np.searchsorted(self.classes_, y[weights > 0]),
            weights[weights > 0],
        )
        totals = np.bincount(codes, weights)
        self.priors_ = totals / totals.sum()
        members = [codes == code for code in range(len(totals))]
        self.means_ = np.array([np.average(X[rows], axis=0, weights=weights[rows]) for rows in members])
        self._fit_covariances(X, (X - self.means_[codes]) * np.sqrt(weights)[:, None], members, totals)
        self.temperature_, self.degrees_of_freedom_ = 1.0, np.inf
        if self.calibrate:
            rows = np.random.default_rng(0).permutation(len(X))[:_CALIBRATION_ROWS]
            self._calibrate(X[rows], codes[rows], weights[rows], totals)
        return self

    def _fit_covariances(
        self, X: np.ndarray, residuals: np.ndarray, members: list[np.ndarray], totals: np.ndarray
    ) -> None:
        centre = self.priors_ @ self.means_
        variances = (residuals**2).sum(axis=0) / totals.sum() + self.priors_ @ (self.means_ - centre) ** 2
        varies = np.ptp(X, axis=0) > 1e-14 * np.abs(X[0])
        scales = np.divide(1, np.sqrt(variances), out=np.zeros(len(varies)), where=varies)
        count = 1 if self.pooling == 1 else len(totals)
        if count * len(scales) * min(X.shape) > _MOST_CELLS:
            raise MemoryError(
                f"{count} covariances of {len(scales)} columns would take more than 1 GiB. Use fewer columns"
                + (", or pooling=1." if count > 1 else ".")
            )
        # The classes differ only within the span of the rows, which is small for a wide table.
        Z = (X - centre) * scales
        span = linalg.orth(Z.T, 1e-6) if len(Z) < len(scales) else linalg.orth(Z.T @ Z, 1e-12)
        basis, rank = scales[:, None] * span, span.shape[1]
        residuals = residuals @ basis
        shared = residuals.T @ residuals / totals.sum()
        self.whitening_, self.log_scales_ = np.empty((count, *basis.shape)), np.empty(count)
        for code in range(count):
            own = residuals[members[code]]
            mixed = self.pooling * shared + (1 - self.pooling) * (own.T @ own) / totals[code]
            factor = np.linalg.cholesky((1 - self.shrinkage) * mixed + self.shrinkage * np.eye(rank))
            self.whitening_[code] = np.linalg.solve(factor, basis.T).T
            self.log_scales_[code] = -np.log(np.diag(factor)).sum()

    def _calibrate(self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
        """A weight counts as that many rows, of which one is left out. That is a change of rank one."""
        usable = totals[codes] > (removed := np.minimum(weights, 1)) * (1 + 1e-9)
        if not usable.any():
            return
        X, codes, weights, removed = X[usable], codes[usable], weights[usable], removed[usable]
        stretch = totals[codes] / (totals[codes] - removed)  # The class's mean moves away from the row.
        distances, log_scales = np.empty((2, len(totals), len(X)))
        for code in range(len(totals)):
            if code < len(self.whitening_):
                whitening, log_scale = self.whitening_[code], self.log_scales_[code]
                residuals, means = (X - self.means_[codes]) @ whitening, self.means_ @ whitening
            is_own = codes == code
            offsets = (residuals + (means - means[code])[codes]) * np.where(is_own, stretch, 1)[:, None]
            share = self.pooling / totals.sum() + (1 - self.pooling) * is_own / totals[code]
            lost = (1 - self.shrinkage) * share * removed * stretch
            kept = np.maximum(1 - lost * _dots(residuals, residuals), 1e-12)
            distances[code] = _dots(offsets, offsets) + lost * _dots(offsets, residuals) ** 2 / kept
            log_scales[code] = log_scale - np.log(kept) / 2

        def loss(logs: np.ndarray) -> float:
            logits = self._logits(distances, log_scales, *np.exp(logs))
            return -np.average(log_softmax(logits, axis=0)[codes, np.arange(len(X))], weights=weights)

        logs = minimize(loss, [0.0, 3.0], bounds=[(-1, 5), (0, 9)], tol=1e-5).x
        # Rounding makes the result independent of the order in which rows were summed.
        self.temperature_, self.degrees_of_freedom_ = np.exp(logs.round(2)).tolist()

    def _logits(
        self, distances: np.ndarray, log_scales: np.ndarray, temperature: float, freedom: float
    ) -> np.ndarray:
        """`distances` are squared, and have a row for each class."""
        if freedom < np.inf:
            distances = (freedom + self.whitening_.shape[2]) * np.log1p(distances / freedom)
        return np.log(self.priors_)[:, None] + (log_scales - distances / 2) / temperature

    def predict_proba(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "whitening_")
        X = validate_data(self, X, dtype=np.float64, reset=False) - self.means_[0]
        distances = np.empty((len(self.means_), len(X)))
        for code, mean in enumerate(self.means_ - self.means_[0]):
            if code < len(self.whitening_):
                whitened = X @ (whitening := self.whitening_[code])
            offsets = whitened - mean @ whitening
            distances[code] = _dots(offsets, offsets)
        logits = self._logits(
            distances, self.log_scales_[:, None], self.temperature_, self.degrees_of_freedom_
        )
        return softmax(logits.T, axis=1)

    def predict(self, X: Table) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)
