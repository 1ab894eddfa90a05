"""The classes that a classifier learns."""

import numpy as np
from sklearn.utils.multiclass import check_classification_targets


def weighted_classes(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sorted classes of the rows that have any weight."""
    check_classification_targets(y)
    if len(classes := np.unique(y[weights > 0])) < 2:
        raise ValueError("The training rows have only one class; a classifier needs two or more.")
    return classes
