"""Kernel ridge regression with a learned metric."""

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.estimators.kernels.laplace_kernel import LaplaceKernelClassifier, LaplaceKernelRegressor
from optuna_zoo.families._base import Family
from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import register
from optuna_zoo.space import Choice, Float, Space


class LaplaceKernel(Family):
    name = "laplace_kernel"
    portfolio = learned("laplace_kernel")
    estimators = {"classification": LaplaceKernelClassifier, "regression": LaplaceKernelRegressor}
    takes_sparse = False
    cheap_work = 2.5e5

    def space(self, data: DataProfile) -> Space:
        return Space(
            bandwidth=Float(0.5, 20.0, log=True),
            exponent=Float(0.7, 2.0),
            metric_shrinkage=Float(0.0, 1.0),
            # Where rows resemble their neighbours, the leave-one-out error may ask for too small a penalty.
            **({} if data.independent else {"alpha": Choice(["auto", 0.03, 0.3, 3.0])}),
        )

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return {"alpha": "auto", **setting}


register(LaplaceKernel())
