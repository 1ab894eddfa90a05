"""One Gaussian."""

import numpy as np

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.detectors.base import Detector, central_rows
from optuna_zoo.estimators.detectors.ellipsoid import EXACT_COLUMNS, Ellipsoid

_CONCENTRATION_STEPS, _WIDE_STEPS = 8, 2  # On wide rows a step is slow, and the first settles nearly all.


@parameters
class GaussianDetector(Detector):
    """Scores a row by its log density under one Gaussian.

    Args:
        covariance_type: "full", "diag" or "spherical".
        shrinkage: How far, from 0 to 1, the covariance moves towards a sphere.
            None is columns / (columns + rows).
        support_fraction: Below 1 the fit is robust: it uses this share of the rows, the most central,
            found by the concentration steps of the minimum covariance determinant. A 0/1 column's rarer
            value keeps its share of them, unless it is in under 1.5% of the rows.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from; None for all.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import GaussianDetector
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> GaussianDetector(random_state=0).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    covariance_type: str = one_of("full", "diag", "spherical")
    shrinkage: float | None = optional(number(None, "[0, 1]"))
    support_fraction: float = number(1.0, "[0.5, 1]")
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(20_000, least=2))

    def _ellipsoid(self, X: np.ndarray) -> Ellipsoid:
        shrinkage = 1.0 if self.covariance_type == "spherical" else self.shrinkage
        return Ellipsoid(X, shrinkage, diagonal=self.covariance_type != "full")

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        if self.support_fraction == 1:
            self.ellipsoid_ = self._ellipsoid(X)
            return
        # Starting around the median keeps a tight group of anomalies from masking itself.
        remoteness, support = np.square(X - np.median(X, axis=0)).sum(axis=1), np.arange(0)
        for _ in range(_CONCENTRATION_STEPS if X.shape[1] <= EXACT_COLUMNS else _WIDE_STEPS):
            before, support = support, central_rows(X, remoteness, self.support_fraction)
            if np.array_equal(before, support):
                break
            self.ellipsoid_ = self._ellipsoid(X[support])
            remoteness = -self.ellipsoid_.log_density(X)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.ellipsoid_.log_density(X)
