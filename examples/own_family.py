"""Register a family, so that `tune` knows a model by its name and by its class."""

from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge

import optuna_zoo as oz


class KernelRidgeFamily(oz.Family):
    name = "kernel_ridge"
    estimators = {"regression": KernelRidge}
    preparation = oz.Preparation(scale_target=True)  # The model has no intercept.

    def space(self, data):
        gamma = oz.Float(0.01 / data.spread, 10 / data.spread, log=True)
        kernel = oz.Choice({"rbf": oz.Space(gamma=gamma), "linear": oz.Space()})
        return oz.Space(alpha=oz.Float(1e-3, 1e2, log=True), kernel=kernel)

    def first_trials(self, data):
        return [{"kernel": "rbf", "alpha": 1.0, "gamma": 0.3 / data.spread}]


oz.register(KernelRidgeFamily())
print(oz.tune("kernel_ridge", *load_diabetes(return_X_y=True), n_trials=20, random_state=0))
