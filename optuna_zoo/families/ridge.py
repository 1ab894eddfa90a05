"""Least squares with an L2 penalty."""

import numpy as np
from scipy import linalg
from sklearn.linear_model import Ridge, RidgeClassifier

from optuna_zoo._types import Estimator
from optuna_zoo.families._linear import LeastSquaresFamily, Moments
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import register
from optuna_zoo.space import Float, Space


class RidgeFamily(LeastSquaresFamily):
    name = "ridge"
    estimators = {"classification": RidgeClassifier, "regression": Ridge}
    cheap_work = 5e6

    def space(self, data: DataProfile) -> Space:
        # alpha is added to the eigenvalues of X'X, whose mean this is.
        typical = data.n_rows * data.row_weight * data.spread / data.n_columns
        return Space(alpha=Float(1e-7 * typical, 1e2 * typical, log=True), **data.class_weight())

    def solve(self, model: Estimator, moments: Moments) -> tuple[np.ndarray, float] | None:
        if model.solver not in ("auto", "cholesky") or model.positive:
            return None
        gram = moments.products[:-1, :-1] + model.alpha * np.eye(len(moments.means) - 1)
        try:
            coef = linalg.cho_solve(linalg.cho_factor(gram, check_finite=False), moments.products[:-1, -1])
        except linalg.LinAlgError:
            return None
        return coef, len(coef) / 20


register(RidgeFamily())
