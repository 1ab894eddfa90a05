"""How much less rows tell when they come in groups or as copies."""

import numpy as np


def design_effect(values: np.ndarray, units: np.ndarray | None, weights: np.ndarray | float = 1.0) -> float:
    """Return how many of these rows tell as much about the mean of `values` as one independent row does.

    Rows with the same code in `units` belong together.
    """
    if units is None or not len(values):
        return 1.0
    weights = np.broadcast_to(weights, len(values))
    errors = weights * (values - np.average(values, weights=weights))
    sums = np.bincount(units, errors)
    n_units = np.count_nonzero(np.bincount(units))
    if n_units == 1:
        return float(len(values))
    return max(float(sums @ sums / (errors @ errors or 1.0)) * n_units / (n_units - 1), 1.0)
