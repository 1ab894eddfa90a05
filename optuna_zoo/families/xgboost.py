"""XGBoost."""

import copy
from collections.abc import Mapping

from sklearn.utils.validation import has_fit_parameter

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import declared_defaults, for_each, spellings
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._known import KnownSettings, between, one_of
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.space.edit import possible_values
from optuna_zoo.space.tree import Node
from optuna_zoo.training.xgboost import XGBoostTrainer

# Taken as keywords, and so missing from `get_params`.
_KEYWORDS = (
    "rate_drop skip_drop one_drop sample_type normalize_type tweedie_variance_power huber_slope "
    "quantile_alpha updater feature_selector top_k num_class disable_default_eval_metric "
    "refresh_leaf process_type max_cached_hist_node seed_per_iteration aft_loss_distribution "
    "aft_loss_distribution_scale ndcg_exp_gain lambdarank_pair_method lambdarank_num_pair_per_sample "
    "lambdarank_normalization lambdarank_score_normalization lambdarank_unbiased lambdarank_bias_norm"
)
_ALWAYS_SAFE = (
    "n_estimators learning_rate grow_policy max_depth max_leaves min_child_weight subsample "
    "colsample_bytree colsample_bylevel colsample_bynode reg_lambda reg_alpha gamma max_bin "
    "max_cat_to_onehot max_cat_threshold enable_categorical feature_types feature_weights missing "
    "monotone_constraints interaction_constraints early_stopping_rounds eval_metric random_state n_jobs "
    "device verbosity verbose validate_parameters importance_type use_label_encoder"
)
_OBJECTIVES = (
    "reg:squarederror reg:squaredlogerror reg:logistic reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror count:poisson reg:gamma reg:tweedie binary:logistic multi:softprob multi:softmax"
)


class XGBoost(BoostingFamily):
    name = "xgboost"
    portfolio = learned("xgboost")
    estimators = {
        "classification": "xgboost.XGBClassifier",
        "regression": "xgboost.XGBRegressor",
        "ranking": ("xgboost.XGBRegressor", "xgboost.XGBRanker"),  # The ranker refuses a regression loss.
        "survival": "xgboost.XGBRegressor",
    }
    preparation = Preparation(encoding="native", scale=False, encode_labels=True)
    booster = XGBoostTrainer
    rounds, patience, threads = "n_estimators", ("early_stopping_rounds",), "n_jobs"
    safe_in_our_loop = KnownSettings(
        f"{_ALWAYS_SAFE} tree_method base_score max_delta_step scale_pos_weight quantile_alpha huber_slope "
        "num_class",
        {
            "booster": one_of("gbtree"),
            "objective": one_of(_OBJECTIVES),
            "tweedie_variance_power": between(1, 2),  # At 1, the loss that it reports is not finite.
        },
    )
    safe_for_any_loss = KnownSettings(
        f"{_ALWAYS_SAFE} rate_drop skip_drop one_drop",
        {"booster": one_of("gbtree dart"), "tree_method": one_of("auto hist approx")},
    )
    task_losses = {
        "ranking": {"reg:squarederror": Space(), "rank:ndcg": Space(), "rank:pairwise": Space()},
        "survival": {
            "survival:cox": Space(),
            "survival:aft": Space(
                aft_loss_distribution=Choice(["normal", "logistic"]),
                aft_loss_distribution_scale=Float(0.4, 2.5, log=True),
            ),
        },
    }
    target_units = ("objective", "reg_alpha", "gamma", "base_score", "max_delta_step")
    loss_names = LossNames(
        "objective",
        {
            "absolute": "reg:absoluteerror",
            "pinball": "reg:quantileerror",
            "poisson": "count:poisson",
            "gamma": "reg:gamma",
            "tweedie": "reg:tweedie",
        },
        {"pinball": ("quantile_alpha", None), "tweedie": ("tweedie_variance_power", 1.5)},
    )
    needs = for_each("rate_drop skip_drop one_drop", {"booster": "dart", "n_estimators": 100})
    aliases = spellings(
        learning_rate="eta",
        reg_lambda="lambda",
        reg_alpha="alpha",
        gamma="min_split_loss",
        random_state="seed",
        n_jobs="nthread",
    )

    def suited_to(self, given: ReadOnlyParams) -> "XGBoost":
        """The linear booster and the exact method take no categories."""
        is_linear = "gblinear" in possible_values(given.get("booster"))
        if not is_linear and not _may_be_exact(given):
            return self
        variant = copy.copy(self)
        variant.preparation = Preparation(scale=is_linear, encode_labels=True)
        return variant

    def space(self, data: DataProfile) -> Space:
        gradient, weight = self.leaf_units(data)
        nodes: dict[str, Node] = {
            "learning_rate": Float(0.03, 0.3, log=True),
            "grow_policy": Choice(
                {
                    "depthwise": Space(max_depth=Int(1, 10)),
                    "lossguide": Space(
                        max_leaves=Int(3, data.rows_over(10, 16, 512), log=True), max_depth=Fixed(0)
                    ),
                }
            ),
            "min_child_weight": Float(1e-3 * weight, data.rows_over(40, 2, 100) * weight, log=True),
            "subsample": Float(0.4, 1.0),
            "colsample_bytree": Float(0.2, 1.0),
            "colsample_bynode": Float(0.2, 1.0),
            "reg_lambda": Float(1e-2 * weight, 1e2 * weight, log=True),
            "reg_alpha": Float(1e-3 * gradient, 10 * gradient, log=True),
        }
        if data.given.get("booster") == "gblinear":
            nodes = {  # Its penalties are set against the mean loss.
                "learning_rate": Float(0.03, 0.5, log=True),
                "reg_lambda": Float(1e-5 * weight / data.row_weight, weight / data.row_weight, log=True),
                "reg_alpha": Float(1e-5 * gradient / data.row_weight, gradient / data.row_weight, log=True),
            }
        elif data.categorical:
            # Split on sets of categories, or on one at a time.
            nodes["max_cat_to_onehot"] = Choice([4, 1001])
        if _may_be_exact(data.given):
            nodes.pop("colsample_bynode", None)
        if _is_forest(data.model):
            del nodes["learning_rate"]
        else:
            nodes |= self.searched_rounds(data, 30, 500)
        if data.reweigh and data.n_classes == 2:
            negative, positive = max(data.class_sizes, key=len)
            nodes["scale_pos_weight"] = Float(*sorted([1.0, negative / positive]), log=True)
        return Space(nodes | self.searched_loss(data))

    def losses_for(self, data: DataProfile) -> Mapping[str, Space]:
        losses, only_ranks = super().losses_for(data), has_fit_parameter(data.model, "qid")
        return {loss: own for loss, own in losses.items() if loss.startswith("rank:") or not only_ranks}

    def first_trials(self, data: DataProfile) -> list[Params]:
        if data.given.get("booster") == "gblinear":
            return [{"learning_rate": 0.3, "n_estimators": 100, "reg_lambda": 1e-2, "reg_alpha": 0}]
        return super().first_trials(data)

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        shared, (_, weight) = {"learning_rate": self.first_rate(data), "reg_alpha": 0}, self.leaf_units(data)
        tree = {
            "max_depth": setting["max_depth"] + self.extra_depth(data),
            "colsample_bytree": self.column_share(setting["colsample_bytree"], data),
        }
        return shared | times(setting, reg_lambda=weight, min_child_weight=weight) | tree

    def allows(self, params: ReadOnlyParams) -> bool:
        return not (_may_be_exact(params) and params.get("grow_policy") == "lossguide")

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        return {} if _is_forest(model) else super().loss_params(loss, model, given)

    def defaults(self, data: DataProfile) -> Params:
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
            "colsample_bynode": 1.0,
            "reg_lambda": 1.0,
            "reg_alpha": 0.0,
            "gamma": 0.0,
            "max_cat_to_onehot": 4,
            "scale_pos_weight": 1.0,
            "aft_loss_distribution": "normal",
            "aft_loss_distribution_scale": 1.0,
        }

    def settings(self, data: DataProfile) -> Params:
        return {"verbosity": 0, "enable_categorical": not _may_be_exact(data.given)}

    def parameter_names(self, model: Estimator) -> set[str]:
        return {*declared_defaults(type(model)), *self.aliases, *_KEYWORDS.split()}

    def has_librarys_fit(self, model: Estimator) -> bool:
        """A forest grows all its trees in one round."""
        return super().has_librarys_fit(model) and not _is_forest(model)


def _may_be_exact(params: ReadOnlyParams) -> bool:
    return "exact" in possible_values(params.get("tree_method")) or "colmaker" in str(params.get("updater"))


def _is_forest(model: Estimator) -> bool:
    """By name, since XGBoost has deprecated these classes."""
    return any(kind.__name__ in ("XGBRFClassifier", "XGBRFRegressor") for kind in type(model).__mro__)
