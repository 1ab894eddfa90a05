"""Parzen windows: kernel density estimates."""

from sklearn.neighbors import KernelDensity

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.parzen import KERNELS, ParzenDetector
from optuna_zoo.families._detector import MatrixDetector, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Space


class Parzen(MatrixDetector):
    name = "parzen"
    estimators = {"anomaly": (ParzenDetector, KernelDensity)}
    max_rows, fit_growth = 2000, 2.0

    def space(self, data: DataProfile) -> Space:
        if isinstance(data.model, KernelDensity):
            # Its other kernels end, which gives all remote rows the same score.
            radius = data.spread**0.5
            bandwidth = Float(0.02 * radius, 2 * radius, log=True)
            return Space(kernel=Choice(["gaussian", "exponential"]), bandwidth=bandwidth, **scaler(data))
        return Space(
            kernel=Choice(KERNELS), width=Float(0.02, 2.0, log=True), **flagged_share(data), **scaler(data)
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        trials = first(
            data,
            labelled=[{"width": 0.1}, *({"width": 0.25, "scaler": s} for s in ("whitened", "minmax"))],
            unlabelled=[{"kernel": "exponential", "width": 0.3, "scaler": s} for s in ("whitened", "minmax")],
        )
        return [{**trial, "bandwidth": trial["width"] * data.spread**0.5} for trial in trials]
