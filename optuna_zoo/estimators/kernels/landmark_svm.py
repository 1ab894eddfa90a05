"""An RBF support vector machine whose cost grows linearly with the rows."""

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state

from optuna_zoo._types import ClassWeight, Matrix, RandomState
from optuna_zoo.estimators.common.parameters import number, optional, parameters, whole
from optuna_zoo.estimators.kernels.expanded import (
    MAX_CELLS,
    ExpandedClassifier,
    ExpandedModel,
    ExpandedRegressor,
)
from optuna_zoo.estimators.kernels.squared_hinge import fit_squared_hinge

_ROWS_A_LANDMARK = 10


@parameters
class _LandmarkSVM(ExpandedModel):
    C: float = number(1.0)
    gamma: float | str = optional(number("scale"), "scale")
    n_landmarks: int = whole(300)
    random_state: RandomState = None

    def _fit(self, X: Matrix, targets: np.ndarray, weights: np.ndarray) -> None:
        moments = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
        self.gamma_ = 1 / (moments.var_.sum() or 1.0) if self.gamma == "scale" else self.gamma
        self._centre = moments.mean_
        self.landmarks_ = self._landmarks(X, max(1, min(self.n_landmarks, MAX_CELLS // len(weights))))

        # In this basis the linear SVM's penalty is the kernel SVM's (Nyström's method).
        values, vectors = linalg.eigh(self._expand(self.landmarks_), driver="evd")
        kept = values > 1e-10 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        features = self._features(X, basis)
        coef, self.bias_ = fit_squared_hinge(features, *self._intervals(targets), self.C * weights)
        self.weights_ = basis @ coef

    def _landmarks(self, X: Matrix, count: int) -> Matrix:
        """The centres of a brief k-means on a sample. Sparse rows stand for themselves, to stay sparse."""
        rng = check_random_state(self.random_state)
        rows = rng.permutation(X.shape[0])
        if sparse.issparse(X):
            return X[rows[:count]]
        sample = np.unique(X[rows[: _ROWS_A_LANDMARK * count]], axis=0)
        if len(sample) <= count:
            return sample
        return (
            KMeans(count, init="random", n_init=1, max_iter=5, random_state=rng).fit(sample).cluster_centers_
        )

    def _expand(self, X: Matrix) -> np.ndarray:
        if sparse.issparse(X) or sparse.issparse(self.landmarks_):
            return rbf_kernel(X, self.landmarks_, self.gamma_)
        # Distances come from dot products, which lose their digits far from the origin.
        return rbf_kernel(X - self._centre, self.landmarks_ - self._centre, self.gamma_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@parameters
class LandmarkSVC(_LandmarkSVM, ExpandedClassifier):
    """RBF similarity to landmarks, then a linear SVM with the squared hinge loss.

    Args:
        C: The cost of the loss, against the penalty.
        gamma: The kernel is `exp(-gamma * distance²)`. "scale" is one over the columns' total variance.
        n_landmarks: Fewer are used if the similarities of the training rows would pass 2 GiB.
        class_weight: A dict by label, or "balanced".

    Attributes:
        landmarks_: One row each.
        weights_: The margins are `similarities @ weights_ + bias_`.
        bias_: One for each margin.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import LandmarkSVC
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
        >>> model = LandmarkSVC(n_landmarks=30, random_state=0).fit(X, np.hypot(*X.T) < 1)
        >>> model.predict([[0, 0], [1.5, 1.5]]).tolist()
        [True, False]
    """

    class_weight: ClassWeight = None


@parameters
class LandmarkSVR(_LandmarkSVM, ExpandedRegressor):
    """As `LandmarkSVC`, with a loss that is the square of any error beyond `epsilon`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import LandmarkSVR
        >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
        >>> model = LandmarkSVR(C=100, n_landmarks=50, random_state=0).fit(X, np.sin(X[:, 0]))
        >>> model.predict([[np.pi / 2, 0]]).round(1).tolist()
        [1.0]
    """

    epsilon: float = number(0.0, "[0, inf)")
