"""Kernel ridge regression with a learned metric."""

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.estimators.kernels.laplace_kernel import LaplaceKernelClassifier, LaplaceKernelRegressor
from optuna_zoo.families._base import Family
from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space
from optuna_zoo.space.tree import Node

_LANDMARKS = LaplaceKernelRegressor().n_landmarks


class LaplaceKernel(Family):
    name = "laplace_kernel"
    portfolio = learned("laplace_kernel")
    estimators = {"classification": LaplaceKernelClassifier, "regression": LaplaceKernelRegressor}
    takes_sparse = False
    fit_growth = 1.1
    cheap_work = 2.5e5

    def space(self, data: DataProfile) -> Space:
        nodes: dict[str, Node] = {
            "bandwidth": Float(0.5, 20.0, log=True),
            "exponent": Float(0.7, 2.0),
            "metric_shrinkage": Float(0.0, 1.0),
        }
        if not data.independent:  # The leave-one-out error may then ask for too small a penalty.
            nodes["alpha"] = Choice(["auto", 0.03, 0.3, 3.0])
        # More landmarks take up to four times as long, so they are for fits that a worker can stop.
        if data.n_rows > 2 * _LANDMARKS and data.n_rows * data.work_a_row > self.cheap_work:
            nodes["n_landmarks"] = Int(_LANDMARKS, 2 * _LANDMARKS, log=True)
        return Space(nodes)

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return {"alpha": "auto", "n_landmarks": _LANDMARKS, **setting}

    def is_cheap(self, model: Estimator, work: float) -> bool:
        return work * max(1, model.n_landmarks / _LANDMARKS) ** 2 <= self.cheap_work
