"""Principal component analysis."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from optuna_zoo._types import Estimator, Params, Table
from optuna_zoo.data.features import Preparation
from optuna_zoo.estimators.reduction.likelihood import (
    likelihood_curve,
    likelihoods,
    sample_rows,
    share_a_unit,
)
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space

_MOST_COMPONENTS = 1000


def _solver(data: DataProfile) -> str:
    solver = data.given.get("svd_solver", "auto")
    return "arpack" if solver == "auto" and sparse.issparse(data.table) else solver


def _most_components(data: DataProfile) -> int:
    """What every fold allows. The column of a rare category or gap may be absent from one."""
    X = data.matrix
    filled = np.asarray((X != 0).sum(axis=0)).ravel()
    columns = int(np.count_nonzero(filled >= min(5, X.shape[0] // 2)))
    return max(1, min(columns, data.n_rows, _MOST_COMPONENTS) - (_solver(data) == "arpack"))


class PCAFamily(Family):
    name = "pca"
    estimators = {"reduction": PCA}
    preparation = Preparation(keeps_units=share_a_unit)
    score_name = "log_likelihood"
    fit_growth = 1.0
    cheap_work = 3e5

    def space(self, data: DataProfile) -> Space:
        count = Int(1, _most_components(data), log=True)
        if data.task == "reduction":
            return Space(n_components=count)  # Whitening leaves the likelihood as it is.
        whiten = Choice([False, True])
        if not data.width_varies:
            return Space(n_components=count, whiten=whiten)
        if _solver(data) in ("auto", "full", "covariance_eigh"):
            return Space(n_components=Float(0.5, 0.999), whiten=whiten)  # A share of the variance.
        return Space(whiten=whiten)

    def first_trials(self, data: DataProfile) -> list[Params]:
        most = _most_components(data)
        if data.task != "reduction":
            counts: list[float] = [0.95, 0.8] if data.width_varies else [most // 2, most // 5]
            return [{"n_components": count, "whiten": False} for count in counts]
        if sparse.issparse(data.table) or data.n_rows < 5 or data.n_columns > 5000:
            return [{"n_components": count} for count in (2, 5, 15, 50) if count < most]
        rows = sample_rows(data.matrix, int(np.clip(2e8 / data.n_columns**2, 400, 20_000)))
        best = np.argsort(-likelihood_curve(rows, 5)[:most], kind="stable")[:4]
        return [{"n_components": int(place) + 1} for place in best]

    def default_position(self, data: DataProfile) -> Params:
        return {"n_components": 0.999 if data.width_varies else _most_components(data)}

    def held_out_score(self, model: Estimator, X: Table) -> float:
        return float(likelihoods(model, X)[-1])
