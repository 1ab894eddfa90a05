"""Least squares with an L2 penalty."""

import numpy as np
from scipy.linalg import lapack
from sklearn.linear_model import Ridge, RidgeClassifier

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.families._linear import LeastSquaresFamily, Moments
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Space


class RidgeFamily(LeastSquaresFamily):
    name = "ridge"
    portfolio = learned("ridge")
    estimators = {"classification": RidgeClassifier, "regression": Ridge}
    cheap_work = 5e6

    def space(self, data: DataProfile) -> Space:
        typical = _mean_eigenvalue(data)
        return Space(alpha=Float(1e-7 * typical, 1e2 * typical, log=True), **data.class_weight())

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return times(setting, alpha=_mean_eigenvalue(data))

    def solve(self, model: Estimator, moments: Moments) -> tuple[np.ndarray, float] | None:
        if model.solver not in ("auto", "cholesky") or model.positive:
            return None
        gram = moments.products[:-1, :-1] + model.alpha * np.eye(len(moments.means) - 1)
        _, coef, failed = lapack.dposv(gram.T, moments.products[:-1, -1], lower=True, overwrite_a=True)
        return None if failed else (coef, len(coef) / 20)


def _mean_eigenvalue(data: DataProfile) -> float:
    """Of X'X, to whose eigenvalues alpha is added."""
    return data.n_rows * data.row_weight * data.spread / data.n_columns
