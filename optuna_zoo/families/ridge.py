"""Least squares with an L2 penalty."""

from sklearn.linear_model import Ridge, RidgeClassifier

from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import register
from optuna_zoo.space import Float, Space


class RidgeFamily(Family):
    name = "ridge"
    estimators = {"classification": RidgeClassifier, "regression": Ridge}

    def space(self, data: DataProfile) -> Space:
        # alpha is added to the eigenvalues of X'X, whose mean this is.
        typical = data.n_rows * data.row_weight * data.spread / data.n_columns
        return Space(alpha=Float(1e-7 * typical, 1e2 * typical, log=True), **data.class_weight())


register(RidgeFamily())
