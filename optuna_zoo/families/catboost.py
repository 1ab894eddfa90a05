"""CatBoost."""

import math
import re

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import declared_defaults, for_each, spellings
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._known import KnownSettings, one_of
from optuna_zoo.families._losses import QUANTILES, power_of, tweedie
from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.space.edit import possible_values
from optuna_zoo.space.tree import Node
from optuna_zoo.training.catboost import CatBoostTrainer

# A parameter that CatBoost refuses outside these branches.
_ONLY_WITH = {
    "subsample": ("bootstrap_type", ("MVS", "Bernoulli", "Poisson")),
    "bagging_temperature": ("bootstrap_type", ("Bayesian",)),
    "mvs_reg": ("bootstrap_type", ("MVS",)),
    "max_leaves": ("grow_policy", ("Lossguide",)),
    "monotone_constraints": ("grow_policy", ("SymmetricTree",)),
    "approx_on_full_history": ("boosting_type", ("Ordered",)),
    "sampling_frequency": ("grow_policy", ("SymmetricTree", "Depthwise")),
}
_ALWAYS_SAFE = (
    "iterations learning_rate depth l2_leaf_reg random_strength bootstrap_type subsample mvs_reg "
    "bagging_temperature grow_policy min_data_in_leaf max_leaves border_count feature_border_type rsm "
    "nan_mode one_hot_max_size max_ctr_complexity ctr_target_border_count cat_features text_features "
    "embedding_features ignored_features feature_weights has_time leaf_estimation_iterations boosting_type "
    "use_best_model early_stopping_rounds od_wait od_pval od_type random_seed thread_count used_ram_limit "
    "logging_level verbose silent allow_writing_files allow_const_label train_dir"
)
_LOSSES = one_of(
    "RMSE MultiRMSE RMSEWithUncertainty MAE MAPE Quantile MultiQuantile Expectile Huber LogCosh Lq Poisson "
    "Tweedie Logloss CrossEntropy MultiClass MultiClassOneVsAll"
)
_TAKE_CLASS_WEIGHTS = ("Logloss", "MultiClass", "MultiClassOneVsAll")
_NEARLY_GAMMA = 1.99  # CatBoost has no gamma loss, and wants a Tweedie power below 2.
# Its Poisson loss starts from a mean of 1 and overshoots. Each halving of that first move uses up a step,
# and a fit that runs out of them learns nothing.
_POISSON_STEPS, _LARGE_COUNT = 10, 50


class CatBoost(BoostingFamily):
    name = "catboost"
    portfolio = learned("catboost")
    estimators = {
        "classification": "catboost.CatBoostClassifier",
        "regression": "catboost.CatBoostRegressor",
        "ranking": "catboost.CatBoostRanker",
        "survival": "catboost.CatBoostRegressor",
    }
    preparation = Preparation(encoding="native_filled", scale=False, max_levels=100_000, encode_labels=True)
    booster = CatBoostTrainer
    rounds, max_rounds, threads, seed = "iterations", 1000, "thread_count", "random_seed"
    default_rounds, cheap_work = 1000, 4e6
    target_units = ("loss_function",)
    loss = "loss_function"
    task_losses = {
        "ranking": {"RMSE": Space(), "YetiRank": Space(), "QueryRMSE": Space()},
        "survival": {"Cox": Space(), "SurvivalAft": Space(), "SurvivalAft:dist=Logistic": Space()},
    }
    patience = ("use_best_model", "early_stopping_rounds", "od_wait", "od_pval", "od_type")
    # Monotone constraints are missing here, since they shrink the earlier trees at each round.
    safe_in_our_loop = KnownSettings(
        f"{_ALWAYS_SAFE} class_weights auto_class_weights scale_pos_weight leaf_estimation_method "
        "boost_from_average score_function",
        {
            "loss_function": lambda loss: isinstance(loss, str) and _LOSSES(loss.partition(":")[0]),
            "eval_metric": lambda metric: isinstance(metric, str) and ":" not in metric,
            "task_type": one_of("CPU"),  # Callbacks do not run on a GPU.
        },
    )
    safe_for_any_loss = KnownSettings(f"{_ALWAYS_SAFE} monotone_constraints task_type devices metric_period")
    starts_from_one = True
    needs = {
        **for_each("subsample mvs_reg", {"bootstrap_type": "MVS"}),
        "bagging_temperature": {"bootstrap_type": "Bayesian"},
        "max_leaves": {"grow_policy": "Lossguide"},
        "min_data_in_leaf": {"grow_policy": "Depthwise"},
        "diffusion_temperature": {"langevin": True, "iterations": 1000},
    }
    # Setting two spellings of one parameter is an error.
    aliases = spellings(
        iterations="n_estimators num_boost_round num_trees",
        learning_rate="eta",
        depth="max_depth",
        l2_leaf_reg="reg_lambda",
        rsm="colsample_bylevel",
        border_count="max_bin",
        min_data_in_leaf="min_child_samples",
        max_leaves="num_leaves",
        loss_function="objective",
        random_seed="random_state",
        logging_level="verbose silent",
    )

    def space(self, data: DataProfile) -> Space:
        leaf = Int(1, data.rows_over(10, 2, 200), log=True)
        share = Space(subsample=Float(0.5, 1.0))
        bootstraps = {
            "MVS": share,
            "Bernoulli": share,
            "Bayesian": Space(bagging_temperature=Float(0.0, 2.0)),
        }
        boosting_types = ["Plain", "Ordered"]
        on_gpu = "GPU" in possible_values(data.given.get("task_type"))
        if on_gpu and (data.n_classes > 2 or "Multi" in str(data.given.get("loss_function"))):
            del bootstraps["MVS"], boosting_types[1]  # A GPU has neither for several outputs.
        symmetric = Space(depth=Int(2, 8), boosting_type=Choice(boosting_types))
        nodes: dict[str, Node] = {
            "learning_rate": Float(0.03, 0.3, log=True),
            "l2_leaf_reg": Float(0.01, 30.0, log=True),
            "random_strength": Float(0.1, 10.0, log=True),
            "bootstrap_type": Choice(bootstraps),
            "grow_policy": Choice(
                {
                    "SymmetricTree": symmetric,
                    "Depthwise": Space(depth=Int(2, 8), min_data_in_leaf=leaf),
                    "Lossguide": Space(
                        max_leaves=Int(4, 64, log=True), min_data_in_leaf=leaf, depth=Fixed(10)
                    ),
                }
            ),
            # Left open, this and max_ctr_complexity change with the number of rounds.
            "leaf_estimation_iterations": Fixed(_leaf_steps(data)),
            "border_count": Int(32, 254, log=True),
        }
        if data.arguments.get("init_model") is not None:  # CatBoost adds up only symmetric trees.
            nodes["grow_policy"] = Choice({"SymmetricTree": symmetric})
        if not on_gpu:
            nodes["rsm"] = Float(0.1, 1.0, log=True)
        if data.categorical:
            nodes["one_hot_max_size"] = Int(2, 64, log=True)
            nodes["max_ctr_complexity"] = Int(1, 4)
            if not data.classification:
                nodes["ctr_target_border_count"] = Int(1, 4)
        nodes |= self.searched_loss(data) | self.searched_rounds(data, 100, 1000)
        weighs = data.given.get("loss_function", "Logloss") in _TAKE_CLASS_WEIGHTS
        if data.reweigh and weighs and not {"class_weights", "scale_pos_weight"} & set(data.given):
            nodes["auto_class_weights"] = Choice(["None", "SqrtBalanced", "Balanced"])
        return Space(nodes)

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        shared = {
            "learning_rate": self.first_rate(data),
            "max_ctr_complexity": 1,
            "ctr_target_border_count": 1,
        }
        shared |= {"subsample": 0.8, "leaf_estimation_iterations": _leaf_steps(data)}
        # A round's time goes with the columns times the borders, and a third of each fits about as well.
        shared |= {"border_count": 64 if data.n_rows < 4000 else 128}
        tree = {
            "depth": setting["depth"] + self.extra_depth(data),
            "rsm": self.column_share(setting["rsm"], data),
        }
        return shared | dict(setting) | tree

    def allows(self, params: ReadOnlyParams) -> bool:
        if (
            params.get("boosting_type") == "Ordered"
            and params.get("grow_policy", "SymmetricTree") != "SymmetricTree"
        ):
            return False
        is_symmetric = params.get("grow_policy", "SymmetricTree") == "SymmetricTree"
        if re.match(r"\w+Pairwise", str(params.get("loss_function"))) and (
            not is_symmetric
            or params.get("boosting_type") == "Ordered"
            or params.get("bootstrap_type") == "MVS"
        ):
            return False
        needs = (need for name, need in _ONLY_WITH.items() if name in params)
        return all(params.get(choice, options[0]) in options for choice, options in needs)

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        if not self.safe_for_any_loss.cover(given) or (
            loss.name in QUANTILES and "monotone_constraints" in given
        ):
            return {}
        if loss.name in QUANTILES:
            return {"loss_function": "MAE" if loss.name == "absolute" else f"Quantile:alpha={loss.parameter}"}
        if loss.name == "poisson":
            return {"loss_function": "Poisson"}
        if 1 < power_of(loss) <= 2:
            return {"loss_function": f"Tweedie:variance_power={min(power_of(loss), _NEARLY_GAMMA)}"}
        return {}

    def losses_of(self, model: Estimator, given: ReadOnlyParams) -> list[Loss]:
        name, _, options = str(given.get("loss_function")).partition(":")
        found = re.search("(?:alpha|variance_power)=([^;]+)", options)
        numbers = [float(number) for number in found[1].split(",")] if found else [0.5]
        if name in ("Quantile", "MultiQuantile"):
            return [Loss("pinball", number) for number in numbers]
        if name == "Tweedie":
            return [tweedie(numbers[0])]
        return {"MAE": [Loss("absolute")], "Poisson": [Loss("poisson")]}.get(name, [])

    def predicts_variance(self, given: ReadOnlyParams) -> bool:
        return given.get("loss_function") == "RMSEWithUncertainty"

    def validates_itself(self, data: DataProfile) -> bool:
        return super().validates_itself(data) or bool(data.given.get("eval_fraction"))

    def defaults(self, data: DataProfile) -> Params:
        # Not l2_leaf_reg: setting it, even to its default, switches the automatic learning rate off.
        return {"iterations": 1000, "depth": 6, "random_strength": 1.0, "grow_policy": "SymmetricTree"}

    def default_position(self, data: DataProfile) -> Params:
        return {
            "learning_rate": 0.05,
            "l2_leaf_reg": 3.0,
            "bootstrap_type": "Bayesian" if data.n_classes > 2 else "MVS",
            "subsample": 0.8,
            "bagging_temperature": 1.0,
            "boosting_type": "Plain",
            "rsm": 1.0,
            "border_count": 254,
            "one_hot_max_size": 2,
            "max_ctr_complexity": 4,
            "ctr_target_border_count": 1,
        }

    def settings(self, data: DataProfile) -> Params:
        categories = {"cat_features": tuple(data.categorical)} if data.categorical else {}
        is_poisson = data.given.get("loss_function") == "Poisson"
        steps = {"leaf_estimation_iterations": _leaf_steps(data)} if is_poisson else {}
        return {"logging_level": "Silent", "allow_writing_files": False, **categories, **steps}

    def parameter_names(self, model: Estimator) -> set[str]:
        return set(declared_defaults(type(model)))

    def fitted_params(self, model: Estimator) -> Params:
        return {**model.get_all_params(), **model.get_params()}


def _leaf_steps(data: DataProfile) -> int:
    if "Poisson" in possible_values(data.given.get("loss_function")):
        mean = data.curvature(Loss("poisson"))
        return _POISSON_STEPS + math.ceil(math.log2(max(mean / _LARGE_COUNT, 1)))
    return 3 if data.n_classes == 2 else 1
