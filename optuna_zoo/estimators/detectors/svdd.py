"""Support vector data description: the smallest sphere around the rows, in a kernel's feature space."""

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

from optuna_zoo._types import Table
from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.common.protocol import fresh
from optuna_zoo.estimators.detectors.base import Detector, rounding, total_variance


@parameters
class SVDD(Detector):
    """Scores a row by minus its squared distance from the sphere's centre.

    The weights `a` of the rows maximise `a @ diag(K) - a @ K @ a`, sum to 1, and lie between 0 and
    `1 / (nu * rows)`. Under "rbf" this is the one-class SVM; under "linear" and "poly" it is not.

    Args:
        kernel: "rbf", "laplacian", "linear" or "poly", with `gamma`, `degree` and `coef0` as in
            `sklearn.metrics.pairwise`.
        gamma: "scale" is one over the rows' total variance; for "laplacian", over the sum of the
            columns' standard deviations.
        nu: At most this share of the training rows lies outside the sphere.
        leave_one_out: Score a support vector against the centre of the others. Under a narrow kernel
            the training rows otherwise all lie on the sphere. More than `nu` of them may then be flagged.
        tol: The solver's tolerance, relative to the mean squared distance between rows.
        max_samples: The most rows to learn from; None for all. The solver holds their square.

    Attributes:
        support_vectors_: The rows with a weight.
        dual_coef_: Those weights.
        radius_: The sphere's radius.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import SVDD
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> SVDD(gamma=0.05).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    kernel: str = one_of("rbf", "laplacian", "linear", "poly")
    gamma: float | str = optional(number("scale"), "scale")
    degree: int = whole(2)
    coef0: float = number(1.0, "[0, inf)")
    nu: float = number(0.1, "(0, 1)")
    leave_one_out: bool = one_of(False, True)
    tol: float = number(1e-6)
    max_samples: int | None = optional(whole(3000, least=2))

    def _kernel(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        if self.kernel == "poly":  # Under the others, moving the origin only moves the sphere.
            X, Y = X + self.centre_, Y + self.centre_
        options = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(X, Y, self.kernel, filter_params=True, **options)

    def _diagonal(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "poly":
            return (self.gamma_ * np.square(X + self.centre_).sum(axis=1) + self.coef0) ** self.degree
        return np.square(X).sum(axis=1) if self.kernel == "linear" else np.ones(len(X))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        scale = (X.std(axis=0).sum() or 1.0) if self.kernel == "laplacian" else total_variance(X)
        self.gamma_ = 1 / scale if self.gamma == "scale" else float(self.gamma)
        kernel = self._kernel(X, X)
        diagonal, mass = kernel.diagonal().copy(), self.nu * len(X)
        # As the weights sum to 1, this is the one-class SVM on minus half the squared distances.
        halves = kernel - diagonal[:, None] / 2
        halves -= diagonal / 2
        halves /= abs(halves.mean()) or 1.0
        bound = max(100_000, 100 * len(X))
        solver = fresh(OneClassSVM(kernel="precomputed", nu=self.nu, tol=self.tol * mass, max_iter=bound))
        solver.fit(halves)
        shares = np.zeros(len(X))  # Of the largest weight allowed.
        shares[solver.support_] = solver.dual_coef_[0]
        weights = shares / shares.sum()
        towards = kernel @ weights
        self.centre_norm_ = float(weights @ towards)
        inside = (diagonal - 2 * towards + self.centre_norm_)[shares < 1].max()
        # Rounding must not push the rows on the sphere out of it.
        self.radius_ = float(max(inside, 0) + 1e-12 * diagonal[shares < 1].max()) ** 0.5
        self.support_vectors_, self.dual_coef_ = X[solver.support_] + self.centre_, weights[solver.support_]

    def _values_a_row(self) -> int:
        return len(self.dual_coef_)

    def _score(self, X: np.ndarray) -> np.ndarray:
        vectors = self.support_vectors_ - self.centre_
        squares = self._diagonal(X) - 2 * (self._kernel(X, vectors) @ self.dual_coef_) + self.centre_norm_
        if self.leave_one_out and len(vectors) > 1:
            distances, nearest = NearestNeighbors(algorithm="brute").fit(vectors).kneighbors(X, 1)
            copied = distances[:, 0] ** 2 <= rounding(X)
            squares[copied] /= (1 - self.dual_coef_[nearest[copied, 0]]) ** 2
        return -squares

    def _offset(self, X: Table, rng: np.random.RandomState) -> float:
        return -(self.radius_**2)
