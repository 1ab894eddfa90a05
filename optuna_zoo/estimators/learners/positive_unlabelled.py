"""Learning from a handful of known anomalies among rows with no label."""

import numpy as np

from optuna_zoo.estimators.common.parameters import number, optional, parameters, whole
from optuna_zoo.estimators.learners.base import Learner
from optuna_zoo.estimators.learners.members import Kernel, Linear, Member, Trees

# Random cuts and a heavy penalty keep the trees from boxing in each known anomaly.
_SMOOTH_TREES = {"extra_trees": True, "feature_fraction": 0.5, "lambda_l2": 30, "max_bin": 63}
_ROUNDS = 100
_KERNEL_C = 15  # Times the linear model's, since a kernel's features are shorter.


@parameters
class PositiveUnlabelledDetector(Learner):
    """Tells known anomalies from all other rows, by the mean of a linear model, a kernel model and trees.

    The two sides weigh the same and every model is kept smooth. So a hidden anomaly among the other rows
    costs little, and scores like the known ones. A row that stands out in another way is flagged too.

    Args:
        C: The inverse of the linear and kernel models' penalty.
        gamma: The RBF kernel's, in units of one over the rows' total variance.
        num_leaves: Of each tree.
        stacked: The models see the scores of four detectors beside the columns.
        unknown_weight: What a row with no label counts for, beside one that is known to be normal.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from, known anomalies first; None for all.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import PositiveUnlabelledDetector
        >>> X = np.random.default_rng(0).normal(size=(300, 3))
        >>> X[:5, 0] += 4
        >>> y = [1] * 5 + [np.nan] * 295
        >>> detector = PositiveUnlabelledDetector(random_state=0).fit(X, y)
        >>> detector.predict([[0, 0, 0], [4, 0, 0], [0, 0, -9]]).tolist()
        [1, -1, -1]
    """

    C: float = number(0.3)
    gamma: float = number(0.5)
    num_leaves: int = whole(12, least=2)
    max_samples: int | None = optional(whole(10_000, least=2))

    def _members(self, rng: np.random.RandomState) -> list[tuple[Member, float]]:
        trees = Trees({**_SMOOTH_TREES, "num_leaves": self.num_leaves}, _ROUNDS, rng, balance=True)
        return [(trees, 1.5), (Kernel(_KERNEL_C * self.C, self.gamma, rng), 1.0), (Linear(self.C), 1.0)]
