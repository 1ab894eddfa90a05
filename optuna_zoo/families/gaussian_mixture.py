"""Mixtures of Gaussians."""

from sklearn.mixture import GaussianMixture

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.gaussian_mixture import FULL_COLUMNS, GaussianMixtureDetector
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class Mixture(Family):
    name = "gaussian_mixture"
    estimators = {"anomaly": (GaussianMixtureDetector, GaussianMixture)}
    max_rows, fit_growth, cheap_work = 10_000, 1.0, 3e5

    def space(self, data: DataProfile) -> Space:
        if isinstance(data.model, GaussianMixture):
            variance = data.spread / data.n_columns
            own = {"reg_covar": Float(1e-5 * variance, variance, log=True)}
        else:
            own = {"regularization": Float(1e-5, 1.0, log=True), **flagged_share(data)}
        correlated = ["full", "tied"] if data.n_columns <= FULL_COLUMNS else []
        return Space(
            n_components=Int(1, data.rows_over(20, 2, 24), log=True),
            covariance_type=Choice([*correlated, "diag", "spherical"]),
            **own,
            **scaler(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        def trial(size: int, share: float, **more: str) -> Params:
            variance = share * data.spread / data.n_columns
            return {"n_components": size, "regularization": share, "reg_covar": variance, **more}

        return first(
            data,
            labelled=[trial(12, 0.01, scaler="minmax"), trial(12, 0.01), trial(2, 0.1, scaler="minmax")],
            unlabelled=[trial(4, 0.01, covariance_type="tied"), trial(2, 0.1)],
        )
