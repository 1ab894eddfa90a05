"""A shrunk covariance that is safe on singular and wide data."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

EXACT_COLUMNS, _WIDE_AXES = 300, 100


class Ellipsoid:
    """The rows' mean, and their covariance moved by `shrinkage` towards a sphere of the same total variance.

    `shrinkage=None` is columns / (columns + rows). `diagonal` ignores correlations. Beyond 300 columns,
    only the 100 leading axes keep their own variance, and the other directions share what is left.
    """

    def __init__(self, X: np.ndarray, shrinkage: float | None = None, *, diagonal: bool = False) -> None:
        rows, columns = X.shape
        self.centre = X.mean(axis=0)
        X = X - self.centre
        variances = np.einsum("ij,ij->j", X, X) / rows
        total = variances.sum()
        self.axes: np.ndarray | None = None
        if not diagonal and columns <= EXACT_COLUMNS:
            variances, self.axes = np.linalg.eigh(X.T @ X / rows)
        elif not diagonal:
            _, lengths, axes = randomized_svd(X, min(_WIDE_AXES, rows), n_iter=2, random_state=0)
            variances, self.axes = lengths**2 / rows, axes.T
        self.others = columns - len(variances)
        variances = np.append(variances, (total - variances.sum()) / max(self.others, 1))
        share, sphere = columns / (columns + rows) if shrinkage is None else shrinkage, total / columns or 1.0
        deviations = np.sqrt(np.maximum((1 - share) * variances + share * sphere, 1e-12 * sphere))
        self.deviations, self.other_deviation = deviations[:-1], deviations[-1]

    def whiten(self, X: np.ndarray) -> np.ndarray:
        """Rows whose covariance is the identity, each column as near to the original as can be."""
        X = X - self.centre
        if self.axes is None:
            return X / self.deviations
        if not self.others:
            return X @ (self.axes / self.deviations @ self.axes.T)
        stretch = 1 / self.deviations - 1 / self.other_deviation
        return X / self.other_deviation + (X @ self.axes * stretch) @ self.axes.T

    def log_density(self, X: np.ndarray) -> np.ndarray:
        """Under the Gaussian with this mean and covariance."""
        white = self.whiten(X)
        log_volume = np.log(self.deviations).sum() + self.others * np.log(self.other_deviation)
        return -0.5 * (np.einsum("ij,ij->i", white, white) + X.shape[1] * np.log(2 * np.pi)) - log_volume
