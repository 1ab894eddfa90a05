"""A kernel ridge machine that learns its metric from its own gradients.

This is the recursive feature machine of Radhakrishnan, Beaglehole, Pandit and Belkin (2024).
"""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import RandomState, Table, Vector
from optuna_zoo.estimators.common.parameters import check_parameters, number, optional, parameters, whole
from optuna_zoo.estimators.common.weights import checked_weights, weighted_classes
from optuna_zoo.estimators.kernels import kernel_ridge
from optuna_zoo.estimators.kernels.kernel_ridge import Kernel, Rows

_ALPHA_ROWS = 800  # The best penalty changes little with more rows.
_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.2, 5, 1500
_METRIC_SHARE = 0.75  # Of `n_landmarks`: the most rows that the metric is learned on.
_WORTH_A_STEP = 0.003  # After a step that removes a smaller share of the error, no other is taken.
_METRIC_POWER = 0.35  # The paper's 0.5 drops weak directions too soon.
_MOST_MIXED_COLUMNS = 500  # With more, the metric only scales each column.
_MOST_LINK_CELLS = 50_000


@parameters
class _LaplaceKernel(BaseEstimator):
    bandwidth: float = number(5.0)
    exponent: float = number(1.0, "[0.5, 2]")
    alpha: float | str = optional(number("auto"), "auto")
    metric_steps: int = whole(6, least=0)
    metric_shrinkage: float = number(0.5, "[0, 1]")
    n_landmarks: int = whole(2000)
    random_state: RandomState = None

    def _fit(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Returns some of the distinct rows, and their leave-one-out answers, both less `intercept_`."""
        check_parameters(self)
        rows = _distinct(Rows(X, targets, weights)[weights > 0])
        rows = rows[check_random_state(self.random_state).permutation(len(rows))]
        self.mean_ = rows.X.mean(axis=0)
        self.intercept_ = np.average(rows.targets, axis=0, weights=rows.weights)
        scales = _scales(rows.X)
        rows = Rows((rows.X - self.mean_) * scales, rows.targets - self.intercept_, rows.weights)
        # The solver has 32 bits, which a target in extreme units would overflow.
        unit = np.abs(rows.targets).max() or 1.0
        scaled = replace(rows, targets=rows.targets / unit)

        projection = self._at_bandwidth(np.ones(len(scales)), rows.X)
        if isinstance(self.alpha, str):
            Z = _projected(rows.X[:_ALPHA_ROWS], projection)
            self.alpha_ = kernel_ridge.best_alpha(Kernel(Z, self.exponent)(Z), scaled[:_ALPHA_ROWS])
        else:
            self.alpha_ = self.alpha
        projection, self.n_steps_ = self._learn_metric(scaled, projection)
        self.projection_ = (projection.T * scales).T

        Z = _projected(rows.X, projection)
        is_exact = len(Z) <= 2 * self.n_landmarks  # Up to here, the exact solution is also the quicker one.
        self.landmarks_ = Z if is_exact else Z[: self.n_landmarks].copy()
        kernel = Kernel(self.landmarks_, self.exponent)
        if is_exact:
            coef, left_out = kernel_ridge.solve_exactly(kernel(Z), scaled, self.alpha_)
        else:
            coef, left_out = kernel_ridge.solve_on_landmarks(kernel, replace(scaled, X=Z), self.alpha_)
        self.dual_coef_ = unit * coef.astype(np.float64)
        return rows[-len(left_out) :], unit * left_out

    def _learn_metric(self, rows: Rows, projection: np.ndarray) -> tuple[np.ndarray, int]:
        """Takes steps while they lower the error on held-out rows. Returns the best projection and step."""
        held_out = min(int(_HELD_OUT_SHARE * len(rows)), _MOST_HELD_OUT)
        best, least = (projection, 0), np.inf
        if not self.metric_steps or held_out < _FEWEST_HELD_OUT:
            return best
        train, check = rows[:-held_out][: math.ceil(_METRIC_SHARE * self.n_landmarks)], rows[-held_out:]
        for step in range(self.metric_steps + 1):
            kernel = Kernel(_projected(train.X, projection), self.exponent)
            similarities = kernel(kernel.landmarks)
            coef = kernel_ridge.coefficients(similarities, train, self.alpha_)
            if (error := check.error(kernel.times(_projected(check.X, projection), coef))) < least:
                best = projection, step
            if step == self.metric_steps or error >= (1 - _WORTH_A_STEP) * least:
                break
            least = error
            gradients = _projected(kernel.gradients(similarities, coef), projection.T)
            projection = self._at_bandwidth(_metric_root(gradients, self.metric_shrinkage), train.X)
        return best

    def _at_bandwidth(self, projection: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Scales `projection` so that the root mean square distance between rows is one over `bandwidth`."""
        distance = np.sqrt(2 * _projected(X, projection).var(axis=0).sum())
        return projection / (self.bandwidth * distance or 1.0)

    def _outputs(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "dual_coef_")
        Z = _projected(validate_data(self, X, dtype=np.float64, reset=False) - self.mean_, self.projection_)
        return Kernel(self.landmarks_, self.exponent).times(Z, self.dual_coef_) + self.intercept_


def _distinct(rows: Rows) -> Rows:
    """Equal rows become one, with their mean target and their total weight. The weights average 1."""
    X, places = np.unique(rows.X, axis=0, return_inverse=True)
    totals = np.bincount(places.ravel(), rows.weights)
    sums = [np.bincount(places.ravel(), rows.weights * column) for column in rows.targets.T]
    # A row with next to no weight would overflow the solver, which divides by it.
    return Rows(X, np.transpose(sums / totals), np.maximum(totals / totals.mean(), 1e-12))


def _scales(X: np.ndarray) -> np.ndarray:
    """Factors that standardise the columns. A flag gets a range of 1, lest a rare one dominate."""
    low, high = X.min(axis=0), X.max(axis=0)
    spreads = np.where(((low == X) | (high == X)).all(axis=0), high - low, X.std(axis=0))
    varies = high - low > 1e-14 * np.abs(high)
    return np.divide(1, spreads, out=np.zeros(len(spreads)), where=varies)


def _projected(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return X * projection if projection.ndim == 1 else X @ projection


def _metric_root(gradients: np.ndarray, shrinkage: float) -> np.ndarray:
    """A power of the gradients' summed outer product, shrunk to its diagonal. If diagonal, it is a vector."""
    diagonal = (gradients**2).sum(axis=0)
    if shrinkage == 1 or len(diagonal) > _MOST_MIXED_COLUMNS:
        return diagonal**_METRIC_POWER
    values, vectors = linalg.eigh((1 - shrinkage) * gradients.T @ gradients + shrinkage * np.diag(diagonal))
    return vectors * np.maximum(values, 0) ** _METRIC_POWER


class LaplaceKernelRegressor(RegressorMixin, _LaplaceKernel):
    """Kernel ridge regression with the kernel `exp(-distance ** exponent)` and a learned metric.

    It standardises the columns itself. Each step fits a model, and stretches the directions in which that
    model's answers change most.

    Args:
        bandwidth: The kernel's width, as a multiple of the typical distance between two rows.
        exponent: From 0.5 to 2. 1 is the Laplace kernel, and 2 the Gaussian, which is smoother.
        alpha: The penalty, beside a distinct row of mean weight. "auto" goes by the leave-one-out error.
        metric_steps: The most steps. They stop when the error on held-out rows no longer falls.
        metric_shrinkage: At 0 the metric mixes columns freely. At 1 it only scales each, as it does for any
            table of more than 500 columns.
        n_landmarks: Up to twice this many distinct rows are all landmarks. Of more, this many are drawn, and
            time then grows linearly with the rows. The metric is learned on three quarters as many.

    Attributes:
        mean_: Subtracted from a row before it is projected.
        projection_: A matrix that a row is multiplied by, or a factor for each column.
        landmarks_: Projected rows.
        dual_coef_: The outputs are `kernel @ dual_coef_ + intercept_`.
        intercept_: One for each output.
        alpha_: The penalty that was used.
        n_steps_: The steps that were kept.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import LaplaceKernelRegressor
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(400, 10))
        >>> model = LaplaceKernelRegressor(random_state=0).fit(X[:300], np.sin(X[:300, 0] * X[:300, 1]))
        >>> model.score(X[300:], np.sin(X[300:, 0] * X[300:, 1])) > 0.9
        True
    """

    def fit(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._fit(X, y.astype(np.float64)[:, None], checked_weights(sample_weight, len(y)))
        return self

    def predict(self, X: Table) -> np.ndarray:
        return self._outputs(X)[:, 0]


class LaplaceKernelClassifier(ClassifierMixin, _LaplaceKernel):
    """As `LaplaceKernelRegressor`, with an output for each class that is fitted to its indicator.

    Attributes:
        link_: `(slope, shift, width)`, fitted on leave-one-out answers. The probabilities are the softmax of
            `slope * arcsinh((outputs - shift) / width)`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import LaplaceKernelClassifier
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
        >>> model = LaplaceKernelClassifier(random_state=0).fit(X, np.hypot(*X.T) < 1)
        >>> model.predict_proba([[0, 0], [1.5, 1.5]]).round(1).tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """

    def fit(self, X: Table, y: Vector, sample_weight: Vector | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        weights = checked_weights(sample_weight, len(y))
        self.classes_ = weighted_classes(y, weights)
        rows, left_out = self._fit(X, y[:, None] == self.classes_, weights)
        last = slice(-max(1000, _MOST_LINK_CELLS // len(self.classes_)), None)
        counts = (rows.targets[last] + self.intercept_) * rows.weights[last, None]
        # One further row, spread over all, keeps the link finite where no row is wrong.
        self.link_ = _fit_link(
            (left_out[last] + self.intercept_).T, (counts + self.intercept_ / len(counts)).T
        )
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        outputs = self._outputs(X)
        slope, shift, width = self.link_
        return softmax(slope * np.arcsinh((outputs - shift) / width), axis=1)

    def predict(self, X: Table) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]


def _fit_link(outputs: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """The link with the least log loss. Both arrays have a row for each class.

    The inverse hyperbolic sine is like a logarithm for outputs well above zero, which are already shares.
    """
    outputs, counts = np.ascontiguousarray(outputs), np.ascontiguousarray(counts / counts.sum())

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shift, width = np.exp(point[0]), point[1], np.exp(point[2])
        scaled = (outputs - shift) / width
        logits = slope * np.arcsinh(scaled)
        logs = log_softmax(logits, axis=0)
        pull = np.exp(logs) * counts.sum(axis=0) - counts
        inner = pull * slope / np.sqrt(1 + scaled**2)
        return -np.vdot(counts, logs), np.array(
            [np.vdot(pull, logits), -inner.sum() / width, -np.vdot(inner, scaled)]
        )

    point = minimize(loss, [0, 0, -3], jac=True, bounds=[(-2, 3), (-0.2, 0.3), (-5, 0)], tol=1e-7).x
    return float(np.exp(point[0])), float(point[1]), float(np.exp(point[2]))
