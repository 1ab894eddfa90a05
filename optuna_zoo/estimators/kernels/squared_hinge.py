"""A linear SVM with a squared loss on dense features, by Newton's method.

liblinear reads dense rows one value at a time, and slows down as C grows. Here a step is one matrix product.
"""

import warnings

import numpy as np
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

_MAX_STEPS = 200
_BLOCK_ROWS = 4096


def fit_squared_hinge(
    X: np.ndarray, low: np.ndarray, high: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and an intercept for each column of `low` and `high`.

    They minimise `|coef|² / 2 + sum(costs * excess²)`, where `excess` is how far a row's value lies outside
    its interval from `low` to `high`.
    """
    if X.shape[1] > len(X):  # The solution lies in the span of the rows.
        basis, rows = linalg.qr(X.T, mode="economic")
        coef, intercept = fit_squared_hinge(rows.T, low, high, costs)
        return basis @ coef, intercept
    whole = _products(X, costs, np.arange(len(X)))
    solved = np.column_stack([_solve(X, *ends, costs, whole) for ends in zip(low.T, high.T, strict=True)])
    return solved[:-1], solved[-1]


def _products(X: np.ndarray, costs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The loss's Hessian from `rows`, with the intercept last."""
    total = np.zeros((X.shape[1] + 1,) * 2)
    for batch in gen_batches(len(rows), _BLOCK_ROWS) if len(rows) else ():
        block = np.column_stack([X[rows[batch]], np.ones(len(rows[batch]))])
        block *= np.sqrt(2 * costs[rows[batch], None])
        total += block.T @ block
    return total


def _solve(
    X: np.ndarray, low: np.ndarray, high: np.ndarray, costs: np.ndarray, whole: np.ndarray
) -> np.ndarray:
    point, values = np.zeros(len(whole)), np.zeros(len(X))
    penalised = np.append(np.ones(X.shape[1]), 0.0)
    products, counted, before = whole, np.ones(len(X), bool), np.inf
    for _ in range(_MAX_STEPS):
        excess = values - np.clip(values, low, high)
        objective, outside = point[:-1] @ point[:-1] / 2 + costs @ excess**2, excess != 0
        if objective >= before * (1 - 1e-9):
            return point
        if np.count_nonzero(outside != counted) < np.count_nonzero(outside):
            entered, left = np.flatnonzero(outside & ~counted), np.flatnonzero(counted & ~outside)
            products = products + _products(X, costs, entered) - _products(X, costs, left)
        else:
            products = _products(X, costs, np.flatnonzero(outside))
        counted, before = outside, objective

        pull = 2 * costs * excess
        gradient = penalised * point + np.append(pull @ X, pull.sum())
        hessian = products + np.diag(penalised + 1e-12 * whole.diagonal())  # Definite despite rounding.
        step = -linalg.cho_solve(linalg.cho_factor(hessian, check_finite=False), gradient)
        moves = X @ step[:-1] + step[-1]
        line = (point[:-1], step[:-1], values, moves, low, high, costs)
        if _slope(0.0, *line) >= 0:
            return point
        length = 2.0 if _slope(2.0, *line) <= 0 else optimize.brentq(_slope, 0.0, 2.0, args=line)
        point, values = point + length * step, values + length * moves
    warnings.warn("The linear SVM did not converge. Regularise it more.", ConvergenceWarning, stacklevel=2)
    return point


def _slope(length: float, *line: np.ndarray) -> float:
    """The objective's derivative, `length` steps along a line."""
    coef, step, values, moves, low, high, costs = line
    moved = values + length * moves
    return float((coef + length * step) @ step + 2 * (costs * moves) @ (moved - np.clip(moved, low, high)))
