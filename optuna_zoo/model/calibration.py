"""Makes a classifier's probabilities as sure as its out-of-fold answers warrant."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

# The power that probabilities are raised to, and what is added to each of them first.
Sharpening = tuple[float, float]

_FEWEST_ROWS = 1000
_MOST_CELLS = 100_000  # Two numbers need no more, and the fit then takes under 0.1 s.
_LEAST_GAIN = 0.005  # Of the log loss.
_LEAST_ERRORS = (
    2.0  # Standard errors that the gain must exceed. Fitting two numbers on noise gains under one.
)
_TINY = np.finfo(np.float64).eps


def shares_of(margins: np.ndarray) -> np.ndarray:
    """A share for each class, in the order of the margins."""
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)


def sharpened(probabilities: np.ndarray, sharpening: Sharpening | None) -> np.ndarray:
    """The order of a row's classes stays as it is."""
    if sharpening is None:
        return probabilities
    power, floor = sharpening
    raised = (probabilities + floor) ** power
    return raised / raised.sum(axis=1, keepdims=True)


def fit_sharpening(
    probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray | None, always: bool = False
) -> Sharpening | None:
    """The one with the least log loss on rows of the classes `codes`.

    It is None unless its gain is clear, or it is `always` wanted, as for shares made from margins.
    """
    if len(codes) < _FEWEST_ROWS and not always:
        return None
    rows = np.random.default_rng(0).permutation(len(codes))[: _MOST_CELLS // probabilities.shape[1]]
    shares = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
    probabilities, codes = probabilities[rows].astype(np.float64), codes[rows]

    def losses(sharpening: Sharpening | None) -> np.ndarray:
        right = sharpened(probabilities, sharpening)[np.arange(len(codes)), codes]
        return -shares * np.log(right.clip(_TINY))

    bounds = np.log([(0.25, 4.0), (1e-6, 0.1)])
    logs = minimize(
        lambda logs: losses(tuple(np.exp(logs))).mean(), np.log([1.0, 1e-3]), bounds=bounds, tol=1e-6
    ).x
    power, floor = (float(f"{value:.3g}") for value in np.exp(logs))
    before = losses(None)
    gains = before - losses((power, floor))
    needed = max(_LEAST_GAIN * before.mean(), _LEAST_ERRORS * gains.std() / np.sqrt(len(gains)))
    return (power, floor) if always or gains.mean() > needed else None
