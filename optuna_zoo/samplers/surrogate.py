"""A small Gaussian process that predicts a setting's loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

Predict = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Surrogate = Callable[[np.ndarray, np.ndarray, np.ndarray], Predict]

# The median of each log-normal prior, and the standard deviation of its logarithm.
_LENGTH = 0.8, 0.8  # With longer ones, a branch whose first trials were poor is seldom tried again.
_SIGNAL = 8.0, 1.0  # Trials crowd where losses are low, so the whole space varies more than they do.
_TREND = 0.03, 1.0
_NOISE = 4e-3, 2.5
_SLOPE = 1.6  # A parabola's slope is expected to be this many times its bend.
_FARTHEST = 3.5  # No scale lies more standard deviations from its prior, which keeps the matrices regular.
_EVALUATIONS = 10  # Of the likelihood, in one fit.


@dataclass(frozen=True)
class GaussianProcess:
    """The default surrogate: Matérn 5/2 with a length scale for each parameter, plus a parabola in each.

    The scales and the noise level are fitted under priors.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.samplers import GaussianProcess
        >>> vectors = np.array([[-0.4], [0.0], [0.4]])
        >>> predict = GaussianProcess()(vectors, np.array([1.0, -1.0, 0.5]), np.array([0]))
        >>> means, spreads = predict(np.array([[0.1], [0.2]]))
        >>> means.shape, spreads.shape
        ((2,), (2,))
    """

    def __call__(self, vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Predict:
        """Returns a function from vectors to the mean and standard deviation of their losses.

        Args:
            vectors: One row for each trial.
            losses: With a standard deviation near 1.
            parameters: For each column of `vectors`, the number of the parameter that it belongs to.
        """
        return fit_kernel(vectors, losses, parameters)(vectors, losses, parameters)


@dataclass(frozen=True)
class Kernel:
    """A Gaussian process whose scales are set: a surrogate that takes new trials at little cost.

    Attributes:
        lengths: For each parameter.
        signal, trend, noise: The variances of the Matérn part, the parabolas' coefficients and the noise.
    """

    lengths: np.ndarray
    signal: float
    trend: float
    noise: float

    def __call__(self, vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Predict:
        lengths = self.lengths[parameters]
        known = vectors / lengths
        terms = _parabola_terms(vectors)
        weighted = self.trend * terms.T
        root = _inverse_root(self.signal * _matern(known, known)[0] + terms @ weighted, self.noise)
        level, weights = _level_and_weights(root, losses)

        def predict(new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = _parabola_terms(new)
            covariance = self.signal * _matern(new / lengths, known)[0] + own @ weighted
            variance = self.signal + self.trend * _squares(own) - _squares(covariance @ root.T)
            return level + covariance @ weights, np.sqrt(np.maximum(variance, 1e-12))

        return predict


def fit_kernel(vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Kernel:
    """The most likely scales."""
    n = parameters.max() + 1
    medians, spreads = np.array([*[_LENGTH] * n, _SIGNAL, _TREND, _NOISE]).T
    terms = _parabola_terms(vectors)
    trends = terms @ terms.T

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log of the posterior, and its gradient, for scales in their priors' standard units."""
        scales = medians * np.exp(spreads * standard)
        signal, trend, noise = scales[n:]
        points = vectors / scales[parameters]
        correlation, near = _matern(points, points)
        root = _inverse_root(signal * correlation + trend * trends, noise)
        level, weights = _level_and_weights(root, losses)
        misfit = root.T @ root - weights[:, None] * weights
        pairs = misfit * near
        by_column = pairs.sum(axis=0) @ points**2 - (points * (pairs @ points)).sum(axis=0)
        gradient = np.empty(len(scales))
        gradient[:n] = 5 / 3 * signal * np.bincount(parameters, by_column, n)
        gradient[n:] = (
            scales[n:] * (np.vdot(misfit, correlation), np.vdot(misfit, trends), misfit.trace()) / 2
        )
        value = (losses - level) @ weights / 2 - np.log(root.diagonal()).sum() + level**2 / 2
        return value + standard @ standard / 2, gradient * spreads + standard

    options = {"maxfun": _EVALUATIONS, "maxiter": _EVALUATIONS, "ftol": 1e-3}
    bounds = Bounds(-_FARTHEST, _FARTHEST)
    found = minimize(cost, np.zeros(n + 3), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    scales = medians * np.exp(spreads * found.x)
    return Kernel(scales[:n], *scales[n:])


def _parabola_terms(vectors: np.ndarray) -> np.ndarray:
    """Each entry and its square, which is 1 at a range's ends. Far beyond those they grow no more."""
    doubled = 2 * np.minimum(np.maximum(vectors, -1), 1)
    return np.concatenate([_SLOPE * doubled, doubled * doubled], axis=1)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, and their slopes in the squared distance over -5/6."""
    squared = a @ (-10 * b.T)  # In place from here on: new arrays take as long as the arithmetic.
    squared += 5 * _squares(a)[:, None]
    squared += 5 * _squares(b)
    np.abs(squared, out=squared)
    near = np.sqrt(squared)
    decay = np.exp(-near)
    near += 1
    near *= decay
    squared *= decay
    squared *= 1 / 3
    squared += near
    return squared, near


def _inverse_root(covariance: np.ndarray, noise: float) -> np.ndarray:
    covariance.flat[:: len(covariance) + 1] += noise
    root, _ = lapack.dpotrf(covariance, lower=1, clean=1)
    return lapack.dtrtri(root, lower=1, overwrite_c=1)[0]


def _level_and_weights(root: np.ndarray, losses: np.ndarray) -> tuple[float, np.ndarray]:
    """The most likely constant mean, under a standard normal prior, which similar trials pull as one."""
    ones = root.sum(axis=1)
    whitened = root @ losses
    level = float(ones @ whitened / (ones @ ones + 1))
    return level, (whitened - level * ones) @ root
