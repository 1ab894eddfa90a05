"""The weight of each class, from an estimator's `class_weight`."""

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from optuna_zoo._types import ClassWeight


def class_factors(
    class_weight: ClassWeight, classes: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Under "balanced", the sorted `classes` all get one total weight, counting the rows' own `weights`."""
    if class_weight != "balanced":
        return compute_class_weight(class_weight, classes=classes, y=y)
    totals = np.bincount(np.searchsorted(classes, y), weights)  # scikit-learn 1.6 would count only rows.
    return totals.mean() / totals
