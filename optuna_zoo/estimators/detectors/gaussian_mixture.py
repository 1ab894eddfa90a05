"""A mixture of Gaussians."""

import numpy as np
from sklearn.mixture import GaussianMixture

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, positional, whole
from optuna_zoo.estimators.detectors.base import Detector, total_variance

FULL_COLUMNS = 200


@parameters
class GaussianMixtureDetector(Detector):
    """Scores a row by its log density under a mixture of Gaussians.

    Args:
        n_components: How many Gaussians; at most one for each distinct row.
        covariance_type: "full", "tied", "diag" or "spherical". "auto" is "full" up to 200 columns,
            then "diag".
        regularization: Added to every variance, as a share of the columns' mean variance.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from; None for all.

    Attributes:
        mixture_: The fitted `GaussianMixture`, of rows less `centre_`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import GaussianMixtureDetector
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> GaussianMixtureDetector(random_state=0).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    n_components: int = positional(whole(4))
    covariance_type: str = one_of("auto", "full", "tied", "diag", "spherical")
    regularization: float = number(0.01)
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(10_000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        columns = X.shape[1]
        automatic = "full" if columns <= FULL_COLUMNS else "diag"
        self.mixture_ = GaussianMixture(
            min(self.n_components, len({row.tobytes() for row in X})),
            covariance_type=automatic if self.covariance_type == "auto" else self.covariance_type,
            reg_covar=self.regularization * total_variance(X) / columns,
            tol=2e-3 * columns,  # The log likelihood grows with the columns.
            random_state=rng,
        ).fit(X)

    def _values_a_row(self) -> int:
        return self.n_components

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.mixture_.score_samples(X)
