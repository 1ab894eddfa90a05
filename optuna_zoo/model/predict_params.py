"""Keyword arguments that `predict` passes on to the model, and what they make of its answer."""

from collections.abc import Callable, Sequence

import numpy as np

from optuna_zoo._types import ReadOnlyParams

# With one of these, a booster gives leaves, margins or contributions rather than a prediction.
_RAW = ("pred_leaf", "pred_contrib", "raw_score", "output_margin", "prediction_type")


def asks_for_raw_output(params: ReadOnlyParams) -> bool:
    return bool(params) and any(params.get(name) not in (None, False, "Class") for name in _RAW)


def spread_in_units(
    inverse: Callable[[np.ndarray], np.ndarray], mean: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """A normal prediction's standard deviation or covariance, after the target's `inverse` transform."""
    is_covariance = spread.ndim > mean.ndim
    std = np.sqrt(np.maximum(np.einsum("ii...->i...", spread), 0)) if is_covariance else spread
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    values = np.array([inverse(mean + node * std) for node in nodes])
    new_std = _std(values, weights)
    if not is_covariance:
        return new_std
    factor = new_std / np.where(std > 0, std, 1)
    return spread * factor[:, None] * factor[None]


def mixture(
    answers: Sequence[tuple[np.ndarray, np.ndarray]], weights: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a weighted mixture, from those of its members."""
    means, stds = map(np.array, zip(*answers, strict=True))
    within = np.average(stds**2, axis=0, weights=weights)
    return np.average(means, axis=0, weights=weights), np.sqrt(within + _std(means, weights) ** 2)


def _std(values: np.ndarray, weights: Sequence[float] | np.ndarray) -> np.ndarray:
    centred = values - np.average(values, axis=0, weights=weights)
    return np.sqrt(np.average(centred**2, axis=0, weights=weights))
