"""LightGBM."""

import functools
import re
from collections.abc import Mapping

import numpy as np

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.data.relevance import are_grades
from optuna_zoo.families._base import declared_defaults, for_each, spellings
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._known import KnownSettings, between, one_of
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.space.tree import Node
from optuna_zoo.training.lightgbm import LightGBMTrainer

_ALWAYS_SAFE = (
    "n_estimators learning_rate num_leaves max_depth min_child_samples min_child_weight min_split_gain "
    "subsample subsample_freq colsample_bytree feature_fraction_bynode reg_alpha reg_lambda extra_trees "
    "data_sample_strategy top_rate other_rate path_smooth cat_smooth cat_l2 max_cat_to_onehot "
    "max_cat_threshold min_data_per_group categorical_feature feature_name max_bin max_bin_by_feature "
    "min_data_in_bin subsample_for_bin feature_pre_filter use_missing zero_as_missing monotone_constraints "
    "monotone_constraints_method monotone_penalty interaction_constraints feature_contri metric "
    "early_stopping_round first_metric_only random_state bagging_seed feature_fraction_seed extra_seed "
    "data_random_seed deterministic force_col_wise force_row_wise n_jobs device_type verbosity "
    "importance_type"
)
_OBJECTIVES = (
    "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse regression_l1 "
    "l1 mean_absolute_error mae huber fair poisson quantile mape gamma tweedie binary multiclass softmax "
    "multiclassova cross_entropy"
)


class LightGBM(BoostingFamily):
    name = "lightgbm"
    portfolio = learned("lightgbm")
    estimators = {
        "classification": "lightgbm.LGBMClassifier",
        "regression": "lightgbm.LGBMRegressor",
        "ranking": "lightgbm.LGBMRanker",
    }
    preparation = Preparation(encoding="native", scale=False, encode_labels=True)
    booster = LightGBMTrainer
    rounds, patience, threads = "n_estimators", ("early_stopping_round",), "n_jobs"
    safe_in_our_loop = KnownSettings(
        f"{_ALWAYS_SAFE} alpha fair_c max_delta_step poisson_max_delta_step boost_from_average num_class "
        "class_weight is_unbalance scale_pos_weight pos_bagging_fraction neg_bagging_fraction linear_tree "
        "linear_lambda",
        {
            "boosting_type": one_of("gbdt goss"),
            "objective": one_of(_OBJECTIVES),
            "tweedie_variance_power": between(1, 2),
        },
    )
    safe_for_any_loss = KnownSettings(_ALWAYS_SAFE, {"boosting_type": one_of("gbdt goss")})
    task_losses = {"ranking": {"regression": Space(), "rank_xendcg": Space(), "lambdarank": Space()}}
    target_units = ("objective", "reg_alpha", "min_split_gain", "max_delta_step")
    loss_names = LossNames(
        "objective",
        {
            "absolute": "l1 regression_l1 mae mean_absolute_error",
            "pinball": "quantile",
            "poisson": "poisson",
            "gamma": "gamma",
            "tweedie": "tweedie",
        },
        {"pinball": ("alpha", 0.9), "tweedie": ("tweedie_variance_power", 1.5)},
    )
    needs = {
        **for_each("subsample pos_bagging_fraction neg_bagging_fraction", {"subsample_freq": 1}),
        **for_each("top_rate other_rate", {"data_sample_strategy": "goss"}),
        **for_each("drop_rate skip_drop max_drop", {"boosting_type": "dart", "n_estimators": 100}),
        "linear_lambda": {"linear_tree": True},
    }
    # An alias overrules the scikit-learn spelling, so a search over that spelling would do nothing.
    aliases = spellings(
        n_estimators="num_iterations num_iteration n_iter nrounds max_iter num_tree num_trees num_round "
        "num_rounds num_boost_round",
        learning_rate="eta shrinkage_rate",
        num_leaves="num_leaf max_leaf max_leaves max_leaf_nodes",
        min_child_samples="min_data_in_leaf min_data min_samples_leaf min_data_per_leaf",
        min_child_weight="min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian",
        min_split_gain="min_gain_to_split",
        colsample_bytree="feature_fraction sub_feature",
        feature_fraction_bynode="colsample_bynode sub_feature_bynode",
        subsample="bagging_fraction bagging sub_row",
        subsample_freq="bagging_freq",
        reg_alpha="lambda_l1 l1_regularization",
        reg_lambda="lambda_l2 lambda l2_regularization",
        extra_trees="extra_tree",
        boosting_type="boosting boost",
        objective="objective_type app application loss",
        metric="metrics metric_types",
        early_stopping_round="early_stopping_rounds early_stopping n_iter_no_change",
        categorical_feature="categorical_features categorical_column cat_feature cat_column",
        monotone_constraints="monotone_constraint monotonic_cst mc",
        feature_contri="feature_contrib fc fp feature_penalty",
        is_unbalance="unbalance unbalanced_sets",
        max_bin="max_bins",
        linear_tree="linear_trees",
        drop_rate="rate_drop",
        num_class="num_classes",
        device_type="device",
        random_state="seed random_seed",
        n_jobs="num_threads num_thread nthread nthreads",
        verbosity="verbose",
    )

    def space(self, data: DataProfile) -> Space:
        gradient, hessian = self.leaf_units(data)
        nodes: dict[str, Node] = {
            "learning_rate": Float(0.03, 0.3, log=True),
            "num_leaves": Int(3, data.rows_over(10, 31, 512), log=True),
            "min_child_samples": Int(1, data.rows_over(10, 20, 200), log=True),
            "colsample_bytree": Float(0.2, 1.0),
            "reg_lambda": Float(1e-3 * hessian, 1e2 * hessian, log=True),
            "reg_alpha": Float(1e-3 * gradient, 10 * gradient, log=True),
            "extra_trees": Choice([False, True]),
            "data_sample_strategy": Choice(
                {
                    # subsample does nothing unless subsample_freq is positive.
                    "bagging": Space(subsample=Float(0.4, 1.0), subsample_freq=Fixed(1)),
                    "goss": Space(top_rate=Float(0.1, 0.5), other_rate=Float(0.05, 0.4)),
                }
            ),
        }
        if data.categorical:
            nodes["cat_smooth"] = Float(1e-3, 100.0, log=True)
            nodes["cat_l2"] = Float(0.01 * hessian, 30 * hessian, log=True)
            nodes["max_cat_to_onehot"] = Int(4, 100, log=True)
            nodes["min_data_per_group"] = Int(5, 200, log=True)
        nodes |= self.searched_loss(data) | self.searched_rounds(data, 30, 500)
        if not {"is_unbalance", "scale_pos_weight"} & set(data.given):
            nodes |= data.class_weight()
        return Space(nodes)

    def losses_for(self, data: DataProfile) -> Mapping[str, Space]:
        """The gain of "rank_xendcg" is always `2 ** relevance`."""
        losses = super().losses_for(data).items()
        return {loss: own for loss, own in losses if loss != "rank_xendcg" or are_grades(data.prepared.y)}

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        shared, (_, hessian) = {"learning_rate": self.first_rate(data), "reg_alpha": 0}, self.leaf_units(data)
        tree = {
            "num_leaves": round(setting["num_leaves"] * self.tree_growth(data)),
            "colsample_bytree": self.column_share(setting["colsample_bytree"], data),
        }
        return shared | times(setting, reg_lambda=hessian, cat_l2=hessian) | tree

    def allows(self, params: ReadOnlyParams) -> bool:
        strategy, boosting = params.get("data_sample_strategy"), params.get("boosting_type")
        if strategy == "goss":
            bags = params.get("subsample", 1.0) != 1.0 or params.get("subsample_freq", 0) != 0
            return not bags and boosting != "rf"
        return strategy is None or not (boosting == "goss" or "top_rate" in params or "other_rate" in params)

    def defaults(self, data: DataProfile) -> Params:
        return {
            "extra_trees": False,
            "data_sample_strategy": "bagging",
            "top_rate": 0.2,
            "other_rate": 0.1,
            "cat_smooth": 10.0,
            "cat_l2": 10.0,
            "max_cat_to_onehot": 4,
            "min_data_per_group": 100,
            "max_bin": 255,
        } | ({"objective": "lambdarank"} if data.task == "ranking" else {})

    def settings(self, data: DataProfile) -> Params:
        # Left alone, LightGBM picks a layout by timing both, and results vary from run to run.
        layout = {} if "force_row_wise" in data.given else {"force_col_wise": True}
        # That filter ties the bins to one leaf size, so trials could not share them.
        return {"verbosity": -1, "feature_pre_filter": False} | layout

    def parameter_names(self, model: Estimator) -> set[str]:
        return {*declared_defaults(type(model)), *self.aliases, *self.aliases.values(), *_native_names()}


@functools.cache
def _native_names() -> list[str]:
    """LightGBM accepts any keyword in silence, but a saved model lists the ones that it knows."""
    import lightgbm

    params = {"verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(params, lightgbm.Dataset(np.eye(2), [0, 1], params=params), num_boost_round=1)
    return re.findall(r"^\[(\w+):", booster.model_to_string(), flags=re.MULTILINE)
