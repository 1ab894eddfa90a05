"""Least squares with L1 and L2 penalties."""

from sklearn.linear_model import ElasticNet

from optuna_zoo._types import Params
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._linear import L1Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families.lasso import zeroing_alpha
from optuna_zoo.space import Float, Space


class ElasticNetFamily(L1Family):
    name = "elastic_net"
    estimators = {"regression": ElasticNet}
    # Only the L1 part of alpha is in the target's unit, so no range of alpha could follow that unit.
    preparation = Preparation(scale_target=True)

    def space(self, data: DataProfile) -> Space:
        top, least_ratio = zeroing_alpha(data), 0.05
        alpha = Float(1e-4 * top, top / least_ratio, log=True)
        return Space(alpha=alpha, l1_ratio=Float(least_ratio, 1.0), **self.gram(data))

    def first_trials(self, data: DataProfile) -> list[Params]:
        top = zeroing_alpha(data)
        return [{"alpha": 0.01 * top, "l1_ratio": 0.5}, {"alpha": 0.1 * top, "l1_ratio": 1.0}]
