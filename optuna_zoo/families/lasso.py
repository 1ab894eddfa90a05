"""Least squares with an L1 penalty."""

import numpy as np
from sklearn.linear_model import Lasso

from optuna_zoo._types import Params
from optuna_zoo.families._linear import L1Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Space


def zeroing_alpha(data: DataProfile) -> float:
    """The smallest L1 penalty at which every weight is zero."""
    y, weights = data.prepared.y, data.prepared.weights
    weights = np.ones(len(y)) if weights is None else weights
    residual = y - np.average(y, axis=0, weights=weights) if data.given.get("fit_intercept", True) else y
    return float(np.nanmax(np.abs(data.matrix.T @ (weights * residual.T).T)) / weights.sum()) or data.y_scale


class LassoFamily(L1Family):
    name = "lasso"
    estimators = {"regression": Lasso}

    def space(self, data: DataProfile) -> Space:
        top = zeroing_alpha(data)
        return Space(alpha=Float(1e-4 * top, top, log=True), **self.gram(data))

    def first_trials(self, data: DataProfile) -> list[Params]:
        top = zeroing_alpha(data)
        return [{"alpha": 0.01 * top}, {"alpha": 0.1 * top}]
