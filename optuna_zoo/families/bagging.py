"""Bagged trees, or bags of the user's own estimator."""

from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._trees import row_share
from optuna_zoo.space import Choice, Float, Int, Space


class Bagging(Family):
    """Columns are scaled, since the inner estimator may be any model."""

    name = "bagging"
    estimators = {"classification": BaggingClassifier, "regression": BaggingRegressor}
    cheap_work = 2e4

    def space(self, data: DataProfile) -> Space:
        leaf = {"estimator__min_samples_leaf": Int(1, data.rows_over(20, 2, 100), log=True)}
        return Space(
            n_estimators=Int(10, 100, log=True),
            max_features=Float(0.3, 1.0),
            bootstrap=Choice([True, False]),
            **row_share(data, 0.2),
            **({} if "estimator" in data.given else leaf),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [
            {"n_estimators": 50, "max_features": 0.7, "max_samples": 1.0, "estimator__min_samples_leaf": 3}
        ]

    def default_position(self, data: DataProfile) -> Params:
        return {"max_samples": 1.0}

    def allows(self, params: ReadOnlyParams) -> bool:
        return params.get("bootstrap", True) or not params.get("oob_score")

    def complete(self, model: Estimator) -> Estimator:
        tree = DecisionTreeClassifier() if is_classifier(model) else DecisionTreeRegressor()
        return model.set_params(estimator=tree) if model.estimator is None else model
