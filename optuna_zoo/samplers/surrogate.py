"""A small Gaussian process that predicts a setting's loss."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

Predict = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Surrogate = Callable[[np.ndarray, np.ndarray, np.ndarray], Predict]


@dataclass(frozen=True)
class GaussianProcess:
    """Matérn 5/2, with a length scale for each parameter and a noise level, all fitted under priors."""

    def __call__(self, vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Predict:
        """Returns a function from vectors to the mean and standard deviation of their losses.

        Args:
            vectors: One row for each trial.
            losses: With a standard deviation near 1.
            parameters: For each column of `vectors`, the number of the parameter that it belongs to.
        """
        n = settled(len(losses))
        theta = _fit_once(tuple(parameters.tolist()), vectors[:n].tobytes(), losses[:n].tobytes())
        stretch, signal, noise = np.exp(-theta[:-2])[parameters], np.exp(theta[-2]), np.exp(theta[-1])
        known = vectors * stretch
        root = _inverse_root(signal * _matern(known, known)[0], noise)
        level, weights = _level_and_weights(root.T @ root, losses)

        def predict(new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            covariance = signal * _matern(new * stretch, known)[0]
            explained = covariance @ root.T
            variance = signal - np.einsum("ij,ij->i", explained, explained)
            return level + covariance @ weights, np.sqrt(np.maximum(variance, 1e-12))

        return predict


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, and minus twice their slopes in the squared distance."""
    squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    squared = 5 * np.maximum(squared, 0)
    distance = np.sqrt(squared)
    decay = np.exp(-distance)
    near = (1 + distance) * decay
    return near + squared / 3 * decay, 5 / 3 * near


def _inverse_root(covariance: np.ndarray, noise: float) -> np.ndarray:
    root, _ = lapack.dpotrf(covariance + noise * np.eye(len(covariance)), lower=1, clean=1)
    return lapack.dtrtri(root, lower=1)[0]


def _level_and_weights(precision: np.ndarray, losses: np.ndarray) -> tuple[float, np.ndarray]:
    """The most likely constant mean, under a standard normal prior, which similar trials pull as one."""
    pull = precision.sum(axis=0)
    level = float(pull @ losses / (pull.sum() + 1))
    return level, precision @ (losses - level)


def settled(n: int) -> int:
    """How many of `n` trials set the scales. Once there are many, that is redone every fifth trial."""
    return n if n < 50 else n - n % 5


@functools.lru_cache(maxsize=8)
def _fit_once(parameters: tuple[int, ...], vectors: bytes, losses: bytes) -> np.ndarray:
    return _fit(
        np.frombuffer(vectors).reshape(-1, len(parameters)), np.frombuffer(losses), np.array(parameters)
    )


def _fit(vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The logarithms of the length scales, the signal's variance and the noise's variance."""
    n = parameters.max() + 1
    centre = np.append(np.full(n, np.log(0.8)), [0.0, -7.0])  # Of the normal priors.
    spread = np.append(np.full(n, 0.8), [1.0, 2.5])

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        theta = centre + spread * standard
        points, signal, noise = (
            vectors * np.exp(-theta[:-2])[parameters],
            np.exp(theta[-2]),
            np.exp(theta[-1]),
        )
        correlation, slope = _matern(points, points)
        root = _inverse_root(signal * correlation, noise)
        precision = root.T @ root
        level, weights = _level_and_weights(precision, losses)
        misfit = precision - np.outer(weights, weights)
        pairs = misfit * slope
        by_column = signal * (pairs.sum(axis=0) @ points**2 - (points * (pairs @ points)).sum(axis=0))
        gradient = np.append(
            np.bincount(parameters, by_column, n),
            [signal * np.vdot(misfit, correlation) / 2, noise * np.trace(misfit) / 2],
        )
        value = (losses - level) @ weights / 2 - np.log(np.diag(root)).sum() + level**2 / 2
        return value + standard @ standard / 2, gradient * spread + standard

    options = {"maxfun": 10, "maxiter": 10, "ftol": 1e-3}
    found = minimize(
        cost, np.zeros(n + 2), jac=True, method="L-BFGS-B", bounds=[(-3.5, 3.5)] * (n + 2), options=options
    )
    return centre + spread * found.x
