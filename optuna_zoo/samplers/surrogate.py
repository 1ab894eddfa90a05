"""A small Gaussian process that predicts a setting's loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from optuna_zoo.samplers._k import K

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
        return fit_kernel(vectors, losses, parameters)(vectors, losses, parameters)


@dataclass(frozen=True)
class Kernel:
    """A Gaussian process whose scales are set: a surrogate that takes new trials at little cost."""

    lengths: np.ndarray
    signal: float
    additive: float
    noise: float

    def __call__(self, vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Predict:
        stretch = 1 / self.lengths[parameters]
        known = vectors * stretch
        features = _features(vectors) * self.additive
        covariance = self.signal * _matern(known, known)[0] + features @ _features(vectors).T
        root = _inverse_root(covariance, self.noise)
        level, weights = _level_and_weights(root.T @ root, losses)

        def predict(new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = _features(new)
            covariance = self.signal * _matern(new * stretch, known)[0] + own @ features.T
            explained = covariance @ root.T
            prior = self.signal + self.additive * np.einsum("ij,ij->i", own, own)
            variance = prior - np.einsum("ij,ij->i", explained, explained)
            return level + covariance @ weights, np.sqrt(np.maximum(variance, 1e-12))

        return predict


def _features(vectors: np.ndarray) -> np.ndarray:
    if not K.additive:
        return vectors[:, :0]
    v = np.clip(vectors, -1, 1)
    return np.hstack([v * 2, K.quad * v * v * 4])


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, and minus twice their slopes in the squared distance."""
    squared = a @ (-2 * b.T)
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    np.abs(squared, out=squared)
    squared *= 5
    distance = np.sqrt(squared)
    decay = np.exp(-distance)
    near = (1 + distance) * decay
    return near + squared / 3 * decay, 5 / 3 * near


def _inverse_root(covariance: np.ndarray, noise: float) -> np.ndarray:
    covariance.flat[:: len(covariance) + 1] += noise
    root, _ = lapack.dpotrf(covariance, lower=1, clean=1)
    return lapack.dtrtri(root, lower=1)[0]


def _level_and_weights(precision: np.ndarray, losses: np.ndarray) -> tuple[float, np.ndarray]:
    """The most likely constant mean, under a standard normal prior, which similar trials pull as one."""
    pull = precision.sum(axis=0)
    level = float((pull @ losses + K.level * K.level_w) / (pull.sum() + K.level_w))
    return level, precision @ (losses - level)


def fit_kernel(vectors: np.ndarray, losses: np.ndarray, parameters: np.ndarray) -> Kernel:
    """The most likely scales, under normal priors on their logarithms."""
    n = parameters.max() + 1
    centre = np.append(np.full(n, np.log(K.length)), [K.signal, np.log(K.additive or 1), K.noise])
    spread = np.append(np.full(n, K.length_sd), [K.signal_sd, 1.0, 2.5])
    features = _features(vectors)
    gram = features @ features.T

    def scales(standard: np.ndarray) -> np.ndarray:
        theta = centre + spread * standard[:-1]
        theta[:n] += K.common * standard[-1]
        return np.exp(theta)

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        theta = scales(standard)
        signal, additive, noise = theta[-3:]
        points = vectors / theta[parameters]
        correlation, slope = _matern(points, points)
        root = _inverse_root(signal * correlation + additive * gram, noise)
        precision = root.T @ root
        level, weights = _level_and_weights(precision, losses)
        misfit = precision - weights[:, None] * weights
        pairs = misfit * slope
        by_column = signal * (pairs.sum(axis=0) @ points**2 - (points * (pairs @ points)).sum(axis=0))
        gradient = np.empty(n + 4)
        gradient[:n] = np.bincount(parameters, by_column, n)
        gradient[n:] = (
            signal * np.vdot(misfit, correlation) / 2,
            additive * np.vdot(misfit, gram) / 2,
            noise * misfit.trace() / 2,
            K.common * by_column.sum(),
        )
        gradient[:-1] *= spread
        value = (
            (losses - level) @ weights / 2
            - np.log(root.diagonal()).sum()
            + K.level_w * (level - K.level) ** 2 / 2
        )
        return value + standard @ standard / 2, gradient + standard

    options = {"maxfun": K.maxfun, "maxiter": K.maxfun, "ftol": 1e-3}
    bounds = Bounds(np.full(n + 4, -3.5), np.full(n + 4, 3.5))
    found = minimize(cost, np.zeros(n + 4), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    theta = scales(found.x)
    return Kernel(theta[:n], *theta[n:])
