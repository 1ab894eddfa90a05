"""scikit-learn's histogram gradient boosting."""

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from optuna_zoo._types import Params
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family, for_each
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Fixed, Float, Int, Space
from optuna_zoo.space.tree import Node


class HistGradientBoosting(Family):
    name = "hist_gradient_boosting"
    estimators = {
        "classification": HistGradientBoostingClassifier,
        "regression": HistGradientBoostingRegressor,
    }
    preparation = Preparation(encoding="native", scale=False, max_levels=254, min_class_rows=2)
    takes_sparse = False
    target_units = ("loss", "tol")
    cheap_work = 2e4
    loss_names = LossNames(
        "loss",
        {"absolute": "absolute_error", "pinball": "quantile", "poisson": "poisson", "gamma": "gamma"},
        {"pinball": ("quantile", None)},
    )
    needs = for_each("n_iter_no_change validation_fraction", {"early_stopping": True})

    def space(self, data: DataProfile) -> Space:
        rounds: dict[str, Node] = {"max_iter": Int(20, 400, log=True), "early_stopping": Fixed(False)}
        if "max_iter" in data.given:
            rounds = {}
        elif data.can_validate_inside(0.1) and data.given.get("early_stopping") is not False:
            rounds = {"max_iter": Fixed(1000), "early_stopping": Fixed(True), "n_iter_no_change": Fixed(15)}
        loss, *_ = self.losses_of(data.model, data.given) or [Loss("squared")]
        hessian = data.row_weight * data.curvature(loss)
        return Space(
            learning_rate=Float(0.02, 0.3, log=True),
            max_leaf_nodes=Int(3, data.rows_over(10, 31, 256), log=True),
            min_samples_leaf=Int(2, data.rows_over(10, 20, 200), log=True),
            l2_regularization=Float(1e-3 * hessian, 1e2 * hessian, log=True),
            max_features=Float(0.2, 1.0),
            **rounds,
            **data.class_weight(),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        shared = {"learning_rate": 0.07, "l2_regularization": data.row_weight, "max_features": 0.5}
        return [{**shared, "max_leaf_nodes": 8, "min_samples_leaf": 10}, {**shared, "max_leaf_nodes": 64}]

    def settings(self, data: DataProfile) -> Params:
        return {"categorical_features": "from_dtype"}
