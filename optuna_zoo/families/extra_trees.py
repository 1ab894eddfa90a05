"""Extremely randomised trees."""

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._trees import ForestFamily


class ExtraTrees(ForestFamily):
    name = "extra_trees"
    portfolio = learned("extra_trees")
    estimators = {"classification": ExtraTreesClassifier, "regression": ExtraTreesRegressor}
