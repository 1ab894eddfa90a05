"""Kernel ridge regression with the kernel `exp(-distance ** exponent)`: its solutions and their gradients.

Rows come in random order, so their first or last ones are a sample. Targets have a column for each output.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack
from sklearn.utils import gen_batches

SMOOTHING = 1e-8  # Added to each squared distance, so that the root does not magnify its rounding error.
_CACHED_CELLS = 2**16  # A block of the kernel of this size stays in the processor's cache.
_BLOCK_ROWS = 1024
_CHECKED_ROWS = 2000  # With landmarks, only this many rows get a leave-one-out answer.
_GRADIENT_ROWS = 1000
_ALPHAS = 0.1 * 3.0 ** np.arange(-6, 7)


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.targets[rows], self.weights[rows])

    def error(self, answers: np.ndarray) -> float:
        """The weighted sum of squared errors."""
        return float(self.weights @ ((answers - self.targets) ** 2).sum(axis=1))


class Solution(NamedTuple):
    """A coefficient for each landmark and output, and leave-one-out answers for the last rows."""

    coef: np.ndarray
    left_out: np.ndarray


class Kernel:
    """The similarity of rows to fixed landmarks."""

    def __init__(self, landmarks: np.ndarray, exponent: float) -> None:
        self.landmarks, self.exponent = landmarks, exponent
        squares = (landmarks**2).sum(axis=1) + SMOOTHING
        self._factor = np.vstack([-2 * landmarks.T, squares, np.ones(len(landmarks))])

    def __call__(self, X: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        kernel: np.ndarray = np.empty((len(X), len(self.landmarks)), dtype)
        padded = np.column_stack([X, np.ones(len(X)), (X**2).sum(axis=1)])
        for start in range(0, len(X), step := max(64, _CACHED_CELLS // len(self.landmarks))):
            block = kernel[start : start + step]
            # The squared distances need 64 bits, since their terms cancel.
            np.abs(padded[start : start + step] @ self._factor, out=block, casting="same_kind")
            if self.exponent == 1:
                np.sqrt(block, out=block)
            else:
                np.power(block, self.exponent / 2, out=block)
            np.exp(np.negative(block, out=block), out=block)
        return kernel

    def times(self, X: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """The answers for `X`, without holding its whole kernel."""
        return np.vstack([self(X[rows], coef.dtype.type) @ coef for rows in gen_batches(len(X), 128)])

    def gradients(self, similarities: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """The answers' gradients at the first landmarks, up to a common factor, one output below another.

        `similarities` are those among the landmarks. More outputs each get fewer rows.
        """
        Z = self.landmarks.astype(np.float32)
        near = similarities[
            : max(_GRADIENT_ROWS // 10, min(_GRADIENT_ROWS, 4 * _GRADIENT_ROWS // coef.shape[1]))
        ]
        powered = -np.log(np.clip(near, 1e-30, 1 - 1e-6))
        slopes = near * powered ** (1 - 2 / self.exponent)
        np.fill_diagonal(slopes, 0)
        return np.vstack([slopes @ (c[:, None] * Z) - (slopes @ c)[:, None] * Z[: len(near)] for c in coef.T])


def _cholesky(similarities: np.ndarray, rows: Rows, alpha: float) -> np.ndarray:
    """Factorises in place. The added term outweighs the rounding errors of 32 bits."""
    similarities.flat[:: len(rows) + 1] += alpha / rows.weights + len(rows) * np.finfo(np.float32).eps / 2
    return linalg.cholesky(similarities.T, lower=True, overwrite_a=True, check_finite=False)


def coefficients(similarities: np.ndarray, rows: Rows, alpha: float) -> np.ndarray:
    """The exact solution, with every row as a landmark."""
    return lapack.spotrs(_cholesky(similarities.copy(), rows, alpha), rows.targets, lower=True)[0]


def solve_exactly(similarities: np.ndarray, rows: Rows, alpha: float) -> Solution:
    """As `coefficients`, with every row's leave-one-out answer. It overwrites `similarities`."""
    factor = _cholesky(similarities, rows, alpha)
    coef = lapack.spotrs(factor, rows.targets, lower=True)[0]
    inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    return Solution(coef, rows.targets - coef / np.einsum("ij,ij->j", inverse, inverse)[:, None])


def solve_on_landmarks(kernel: Kernel, rows: Rows, alpha: float) -> Solution:
    """The best combination of the landmarks' kernels for all rows (Nyström's method), a block at a time."""
    normal, right = alpha * kernel(kernel.landmarks, np.float64).T, 0.0
    for batch in gen_batches(len(rows), _BLOCK_ROWS):
        part = rows[batch]
        roots = np.sqrt(part.weights)[:, None]
        block = kernel(part.X, np.float64)
        block *= roots
        normal = blas.dsyrk(1.0, block.T, 1.0, normal, lower=True, overwrite_c=True)
        right += block.T @ (roots * part.targets)
    normal[np.diag_indices_from(normal)] += 10 * np.finfo(np.float64).eps * np.trace(normal)
    factor = linalg.cholesky(normal, lower=True, overwrite_a=True, check_finite=False)
    coef = lapack.dpotrs(factor, right, lower=True)[0]

    last = rows[max(len(kernel.landmarks), len(rows) - _CHECKED_ROWS) :]
    block = kernel(last.X, np.float64)
    errors = last.targets - block @ coef
    whitened = linalg.solve_triangular(factor, block.T, lower=True, overwrite_b=True, check_finite=False)
    leverages = np.minimum(last.weights * np.einsum("ij,ij->j", whitened, whitened), 1 - 1e-9)
    return Solution(coef, last.targets - errors / (1 - leverages)[:, None])


def best_alpha(similarities: np.ndarray, rows: Rows) -> float:
    """Walks downhill on the leave-one-out error, from the middle of a grid of penalties."""

    def error(place: int) -> float:
        return rows.error(solve_exactly(similarities.copy(), rows, _ALPHAS[place]).left_out)

    place = start = len(_ALPHAS) // 2
    least = error(place)
    for step in (1, -1):
        while 0 <= place + step < len(_ALPHAS) and (found := error(place + step)) < least:
            place, least = place + step, found
        if place != start:
            break
    return float(_ALPHAS[place])
