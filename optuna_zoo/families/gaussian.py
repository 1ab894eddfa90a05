"""One Gaussian, fitted to all rows or to the central ones."""

from sklearn.covariance import EllipticEnvelope

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.gaussian import GaussianDetector
from optuna_zoo.families._detector import MatrixDetector, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Space


def _usual_shrinkage(data: DataProfile) -> float:
    return data.n_columns / (data.n_columns + data.n_rows)


class Gaussian(MatrixDetector):
    name = "gaussian"
    estimators = {"anomaly": (GaussianDetector, EllipticEnvelope)}
    max_rows, fit_growth = 20_000, 1.0

    def space(self, data: DataProfile) -> Space:
        shared = {"support_fraction": Float(0.5, 1.0), **flagged_share(data)}
        if isinstance(data.model, EllipticEnvelope):  # It has no shrinkage, so no scaler changes it.
            return Space(shared)
        # Strong shrinkage pleases the label-free proxy, yet finds fewer anomalies.
        most = 0.9 if data.labelled else max(0.05, _usual_shrinkage(data))
        shrunk = Space(shrinkage=Float(1e-5, most, log=True))
        shapes = Choice({"full": shrunk, "diag": shrunk, "spherical": Space()})
        return Space(**shared, covariance_type=shapes, **scaler(data))

    def first_trials(self, data: DataProfile) -> list[Params]:
        robust = {"support_fraction": 0.7, "shrinkage": _usual_shrinkage(data)}
        return first(
            data,
            labelled=[{**robust, "scaler": "robust"}, {**robust, "covariance_type": "diag"}],
            unlabelled=[{**robust, "scaler": "minmax"}, robust],
        )

    def default_position(self, data: DataProfile) -> Params:
        robust = {"support_fraction": 0.5} if isinstance(data.model, EllipticEnvelope) else {}
        return {"shrinkage": _usual_shrinkage(data), **robust}
