"""Sample weights, class weights, and the classes that have any weight."""

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from optuna_zoo._types import ClassWeight, Vector


def checked_weights(sample_weight: Vector | None, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one number for each of {n_rows} rows, not shape {weights.shape}."
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError("Sample weights must not be negative, nor all zero.")
    return weights


def weighted_classes(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sorted classes of the rows that have any weight."""
    check_classification_targets(y)
    if len(classes := np.unique(y[weights > 0])) < 2:
        raise ValueError("The training rows have only one class; a classifier needs two or more.")
    return classes


def class_factors(
    class_weight: ClassWeight, classes: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Under "balanced", the sorted `classes` all get one total weight, counting the rows' own `weights`."""
    if class_weight != "balanced":
        return compute_class_weight(class_weight, classes=classes, y=y)
    totals = np.bincount(np.searchsorted(classes, y), weights)  # scikit-learn 1.6 would count only rows.
    return totals.mean() / totals
