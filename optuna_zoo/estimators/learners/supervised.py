"""Boosted trees for many known anomalies."""

import numpy as np

from optuna_zoo.estimators.common.parameters import number, optional, parameters, whole
from optuna_zoo.estimators.learners.base import Learner
from optuna_zoo.estimators.learners.members import Kernel, Member, Trees

_KERNEL_C, _KERNEL_GAMMA = 5.0, 0.5


@parameters
class SupervisedDetector(Learner):
    """LightGBM on the columns and on detectors' scores, as in XGBOD, averaged with a kernel model.

    A row that stands out in a way that no known anomaly does is flagged too.

    Args:
        n_estimators: How many trees.
        learning_rate: What each tree is scaled by.
        num_leaves: The most leaves of a tree.
        min_child_samples: The fewest rows in a leaf.
        colsample_bytree: The share of the columns that a tree sees.
        tree_weight: The trees' weight, beside 1 for the kernel model and 1 for nearness to known anomalies.
        stacked: The models see the scores of four detectors beside the columns.
        unknown_weight: What a row with no label counts for, beside one that is known to be normal.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from, known anomalies first; None for all.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import SupervisedDetector
        >>> X = np.random.default_rng(0).normal(size=(600, 3))
        >>> detector = SupervisedDetector(random_state=0).fit(X, X[:, 0] > 1.5)
        >>> detector.predict([[0, 0, 0], [2, 0, 0], [0, 0, -9]]).tolist()
        [1, -1, -1]
    """

    n_estimators: int = whole(150)
    learning_rate: float = number(0.05)
    num_leaves: int = whole(16, least=2)
    min_child_samples: int = whole(20)
    colsample_bytree: float = number(0.5, "(0, 1]")
    tree_weight: float = number(2.0)
    max_samples: int | None = optional(whole(30_000, least=2))

    def _members(self, rng: np.random.RandomState) -> list[tuple[Member, float]]:
        names = ("learning_rate", "num_leaves", "min_child_samples", "colsample_bytree")
        trees = Trees({name: getattr(self, name) for name in names}, self.n_estimators, rng, balance=False)
        return [(trees, self.tree_weight), (Kernel(_KERNEL_C, _KERNEL_GAMMA, rng), 1.0)]
