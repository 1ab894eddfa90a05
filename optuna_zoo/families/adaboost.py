"""AdaBoost over small trees, or over the user's own estimator."""

from sklearn.base import is_classifier
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from optuna_zoo._types import Estimator, Params
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class AdaBoost(Family):
    """It has no early stopping, so rounds are searched. Columns are scaled for any inner estimator."""

    name = "adaboost"
    estimators = {"classification": AdaBoostClassifier, "regression": AdaBoostRegressor}
    cheap_work = 1e4

    def space(self, data: DataProfile) -> Space:
        return Space(
            n_estimators=Int(10, 300, log=True),
            learning_rate=Float(0.01, 2.0, log=True),
            **({} if "estimator" in data.given else {"estimator__max_depth": Int(1, 10, log=True)}),
            **({} if data.classification else {"loss": Choice(["linear", "square", "exponential"])}),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"n_estimators": 50, "learning_rate": 0.3, "estimator__max_depth": depth} for depth in (2, 7)]

    def complete(self, model: Estimator) -> Estimator:
        tree = (
            DecisionTreeClassifier(max_depth=1)
            if is_classifier(model)
            else DecisionTreeRegressor(max_depth=3)
        )
        return model.set_params(estimator=tree) if model.estimator is None else model
