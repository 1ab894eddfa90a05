"""Linear and quadratic discriminant analysis with shrinkage."""

from optuna_zoo.estimators.linear.discriminant import DiscriminantClassifier
from optuna_zoo.families._base import Family
from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Space


class Discriminant(Family):
    name = "discriminant"
    portfolio = learned("discriminant")
    estimators = {"classification": DiscriminantClassifier}
    takes_sparse = False
    fit_growth = 1.0
    cheap_work = 1e6

    def space(self, data: DataProfile) -> Space:
        return Space(pooling=Float(0.0, 1.0), shrinkage=Float(1e-6, 1.0, log=True))
