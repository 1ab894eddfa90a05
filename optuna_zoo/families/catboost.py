"""CatBoost."""

from collections.abc import Mapping
from typing import Any

from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import declared_defaults, spellings
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import register
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.training.catboost import CatBoostTrainer

# A parameter that CatBoost refuses outside these branches.
_ONLY_WITH = {
    "subsample": ("bootstrap_type", ("MVS", "Bernoulli", "Poisson")),
    "bagging_temperature": ("bootstrap_type", ("Bayesian",)),
    "mvs_reg": ("bootstrap_type", ("MVS",)),
    "max_leaves": ("grow_policy", ("Lossguide",)),
    "monotone_constraints": ("grow_policy", ("SymmetricTree",)),
}


class CatBoost(BoostingFamily):
    name = "catboost"
    estimators = {"classification": "catboost.CatBoostClassifier", "regression": "catboost.CatBoostRegressor"}
    preparation = Preparation(encoding="native_filled", scale=False, max_levels=100_000, encode_labels=True)
    booster = CatBoostTrainer
    rounds, max_rounds, threads, seed = "iterations", 1000, "thread_count", "random_seed"
    default_rounds, cheap_work = 1000, 4e6
    target_units = ("loss_function",)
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
        nodes: dict[str, Any] = {
            "learning_rate": Float(0.03, 0.3, log=True),
            "l2_leaf_reg": Float(0.3, 30.0, log=True),
            "random_strength": Float(0.1, 10.0, log=True),
            "bootstrap_type": Choice(
                {"MVS": share, "Bernoulli": share, "Bayesian": Space(bagging_temperature=Float(0.0, 2.0))}
            ),
            "grow_policy": Choice(
                {
                    "SymmetricTree": Space(depth=Int(2, 8), boosting_type=Choice(["Plain", "Ordered"])),
                    "Depthwise": Space(depth=Int(2, 8), min_data_in_leaf=leaf),
                    "Lossguide": Space(
                        max_leaves=Int(4, 64, log=True), min_data_in_leaf=leaf, depth=Fixed(10)
                    ),
                }
            ),
            # Left open, this and max_ctr_complexity change with the number of rounds.
            "leaf_estimation_iterations": Fixed(3 if data.n_classes == 2 else 1),
            "border_count": Int(32, 254, log=True),
        }
        if data.given.get("task_type") != "GPU":
            nodes["rsm"] = Float(0.1, 1.0, log=True)
        if data.categorical:
            nodes["one_hot_max_size"] = Int(2, 64, log=True)
            nodes["max_ctr_complexity"] = Int(1, 4)
            if not data.classification:
                nodes["ctr_target_border_count"] = Int(1, 4)
        if not self.stops_early(data):
            nodes["iterations"] = Int(100, 1000, log=True)
        if data.reweigh and not {"class_weights", "scale_pos_weight"} & set(data.given):
            nodes["auto_class_weights"] = Choice(["None", "SqrtBalanced", "Balanced"])
        return Space(nodes)

    def first_trials(self, data: DataProfile) -> list[dict[str, Any]]:
        shared = {"l2_leaf_reg": 3.0, "subsample": 0.8, "max_ctr_complexity": 1, "ctr_target_border_count": 1}
        shared |= {"learning_rate": self.first_rate(data), "one_hot_max_size": 64}
        # A round's time goes with the columns times the borders, and a third of each fits about as well.
        shared |= {"rsm": max(0.3, 3 / data.n_columns), "border_count": 64 if data.n_rows < 4000 else 128}
        return [
            {**shared, "depth": 6},
            {**shared, "depth": 4},
            {**shared, "depth": 6, "grow_policy": "Depthwise", "min_data_in_leaf": 5},
            {**shared, "depth": 5, "one_hot_max_size": 2},
            {**shared, "depth": 8, "l2_leaf_reg": 1.0},
        ]

    def allows(self, params: Mapping[str, Any]) -> bool:
        if (
            params.get("boosting_type") == "Ordered"
            and params.get("grow_policy", "SymmetricTree") != "SymmetricTree"
        ):
            return False
        needs = (need for name, need in _ONLY_WITH.items() if name in params)
        return all(params.get(choice, options[0]) in options for choice, options in needs)

    def defaults(self, data: DataProfile) -> dict[str, Any]:
        # Not l2_leaf_reg: setting it, even to its default, switches the automatic learning rate off.
        return {"iterations": 1000, "depth": 6, "random_strength": 1.0, "grow_policy": "SymmetricTree"}

    def default_position(self, data: DataProfile) -> dict[str, Any]:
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

    def settings(self, data: DataProfile) -> dict[str, Any]:
        categories = {"cat_features": tuple(data.categorical)} if data.categorical else {}
        return {"logging_level": "Silent", "allow_writing_files": False, **categories}

    def parameter_names(self, model: Any) -> set[str]:
        return set(declared_defaults(type(model)))

    def fitted_params(self, model: Any) -> dict[str, Any]:
        return {**model.get_all_params(), **model.get_params()}

    def can_be_cut(self, data: DataProfile) -> bool:
        # Callbacks do not run on a GPU, and the other settings rescale earlier trees at each round.
        shrinks = {"monotone_constraints", "model_shrink_rate", "langevin", "posterior_sampling"} & set(
            data.given
        )
        own_loss = isinstance(data.given.get("loss_function", ""), str)
        return data.given.get("task_type") != "GPU" and own_loss and not shrinks


register(CatBoost())
