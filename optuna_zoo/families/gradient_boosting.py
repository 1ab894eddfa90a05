"""scikit-learn's exact gradient boosting."""

from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from optuna_zoo._types import Params
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._trees import TreeFamily
from optuna_zoo.space import Fixed, Float, Int, Space
from optuna_zoo.space.tree import Node


class GradientBoosting(TreeFamily):
    name = "gradient_boosting"
    estimators = {"classification": GradientBoostingClassifier, "regression": GradientBoostingRegressor}
    preparation = Preparation(scale=False, min_class_rows=2)
    cheap_work = 1e4
    loss_names = LossNames(
        "loss", {"absolute": "absolute_error", "pinball": "quantile"}, {"pinball": ("alpha", 0.9)}
    )
    needs = {"validation_fraction": {"n_iter_no_change": 15}}

    def space(self, data: DataProfile) -> Space:
        rounds: dict[str, Node] = {"n_estimators": Int(20, 400, log=True)}
        if data.can_validate_inside(0.1) and "n_estimators" not in data.given:
            # The tolerance is in the loss's unit. Huber's is that of the squared error.
            is_squared = data.given.get("loss", "huber") in ("huber", "squared_error")
            unit = data.y_scale**2 if is_squared else data.y_scale
            rounds = {
                "n_estimators": Fixed(500),
                "n_iter_no_change": Fixed(15),
                "tol": Fixed(1e-5 * unit),
            }
        return Space(
            learning_rate=Float(0.02, 0.3, log=True),
            max_depth=Int(1, 8),
            min_samples_leaf=Int(1, data.rows_over(20, 2, 200), log=True),
            subsample=Float(0.5, 1.0),
            max_features=Float(0.1, 1.0),
            **rounds,
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [
            {
                "learning_rate": 0.07,
                "max_depth": 5,
                "min_samples_leaf": 10,
                "subsample": 0.8,
                "max_features": 0.3,
            }
        ]

    def default_position(self, data: DataProfile) -> Params:
        return {"max_features": 1.0}
