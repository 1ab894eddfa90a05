"""XGBoost."""

from collections.abc import Mapping
from typing import Any

from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import declared_defaults, spellings
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import register
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.training.xgboost import XGBoostTrainer

# Taken as keywords, and so missing from `get_params`.
_KEYWORDS = (
    "rate_drop skip_drop one_drop sample_type normalize_type tweedie_variance_power huber_slope "
    "quantile_alpha updater feature_selector top_k num_class"
)


class XGBoost(BoostingFamily):
    name = "xgboost"
    estimators = {"classification": "xgboost.XGBClassifier", "regression": "xgboost.XGBRegressor"}
    preparation = Preparation(encoding="native", scale=False, encode_labels=True)
    booster = XGBoostTrainer
    rounds, patience, threads = "n_estimators", "early_stopping_rounds", "n_jobs"
    target_units = ("objective", "reg_alpha", "gamma", "base_score", "max_delta_step")
    aliases = spellings(
        learning_rate="eta",
        reg_lambda="lambda",
        reg_alpha="alpha",
        gamma="min_split_loss",
        random_state="seed",
        n_jobs="nthread",
    )

    def space(self, data: DataProfile) -> Space:
        weight = data.row_weight
        nodes: dict[str, Any] = {
            "learning_rate": Float(0.03, 0.3, log=True),
            "grow_policy": Choice(
                {
                    "depthwise": Space(max_depth=Int(1, 10)),
                    "lossguide": Space(
                        max_leaves=Int(3, data.rows_over(10, 16, 512), log=True), max_depth=Fixed(0)
                    ),
                }
            ),
            "min_child_weight": Float(0.05 * weight, data.rows_over(40, 2, 100) * weight, log=True),
            "subsample": Float(0.4, 1.0),
            "colsample_bytree": Float(0.2, 1.0),
            "reg_lambda": Float(1e-2 * weight, 1e2 * weight, log=True),
            "reg_alpha": Float(1e-3 * weight * data.y_scale, 10 * weight * data.y_scale, log=True),
        }
        if data.given.get("booster") == "gblinear":
            nodes = {name: nodes[name] for name in ("learning_rate", "reg_lambda", "reg_alpha")}
        elif data.categorical:
            nodes["max_cat_to_onehot"] = Choice(
                [4, 1001]
            )  # Split on sets of categories, or on one at a time.
        if _is_forest(data.model):
            del nodes["learning_rate"]
        elif not self.stops_early(data):
            nodes["n_estimators"] = Int(30, 500, log=True)
        if data.reweigh and data.n_classes == 2:
            negative, positive = max(data.class_sizes, key=len)
            nodes["scale_pos_weight"] = Float(*sorted([1.0, negative / positive]), log=True)
        return Space(nodes)

    def first_trials(self, data: DataProfile) -> list[dict[str, Any]]:
        weight = data.row_weight
        shared = {
            "learning_rate": self.first_rate(data),
            "subsample": 0.8,
            "min_child_weight": weight,
            "reg_lambda": weight,
            "reg_alpha": 0,
        }
        return [
            {**shared, "max_depth": 6, "colsample_bytree": 0.5},
            {**shared, "max_depth": 3, "colsample_bytree": 0.5, "max_cat_to_onehot": 1001},
            {**shared, "max_depth": 10, "colsample_bytree": 0.7, "min_child_weight": 0.3 * weight},
            {**shared, "max_depth": 2, "colsample_bytree": 0.9, "subsample": 0.5},
            {**shared, "grow_policy": "lossguide", "max_leaves": 12, "colsample_bytree": 0.8},
        ]

    def allows(self, params: Mapping[str, Any]) -> bool:
        return not (params.get("tree_method") == "exact" and params.get("grow_policy") == "lossguide")

    def defaults(self, data: DataProfile) -> dict[str, Any]:
        if data.given.get("booster") == "gblinear":
            return {"n_estimators": 100, "learning_rate": 0.5, "reg_lambda": 0.0, "reg_alpha": 0.0}
        return {
            "n_estimators": 100,
            "learning_rate": 0.3,
            "grow_policy": "depthwise",
            "max_depth": 6,
            "max_leaves": 0,
            "min_child_weight": 1.0,
            "subsample": 1.0,
            "colsample_bytree": 1.0,
            "reg_lambda": 1.0,
            "reg_alpha": 0.0,
            "gamma": 0.0,
            "max_cat_to_onehot": 4,
            "scale_pos_weight": 1.0,
        }

    def settings(self, data: DataProfile) -> dict[str, Any]:
        return {"verbosity": 0, "enable_categorical": True}

    def parameter_names(self, model: Any) -> set[str]:
        return {*declared_defaults(type(model)), *self.aliases, *_KEYWORDS.split()}

    def can_be_cut(self, data: DataProfile) -> bool:
        plain = data.given.get("booster", "gbtree") == "gbtree" and not _is_forest(data.model)
        return plain and not callable(data.given.get("objective"))


def _is_forest(model: Any) -> bool:
    from xgboost import XGBRFClassifier, XGBRFRegressor

    return isinstance(model, XGBRFClassifier | XGBRFRegressor)


register(XGBoost())
