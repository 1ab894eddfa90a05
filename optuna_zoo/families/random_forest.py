"""Random forests."""

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._trees import ForestFamily


class RandomForest(ForestFamily):
    name = "random_forest"
    portfolio = learned("random_forest")
    estimators = {"classification": RandomForestClassifier, "regression": RandomForestRegressor}
