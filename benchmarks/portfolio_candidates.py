"""The settings and preparations that `portfolio.py` chooses among, in the units of `Family.in_units`."""

import functools
from typing import Any, NamedTuple

import optuna

import optuna_zoo as oz

_FULL = {"categories": "pairs", "arithmetic": True, "linear": True, "neighbours": True}
_FULL |= {"numbers": "ranks", "target": "plain"}
_CHANGES = [
    {},
    {"target": "sqrt", "numbers": "plain"},
    {"neighbours": False},
    {"linear": False, "arithmetic": False},
    {"categories": "plain"},
    {"categories": "plain", "arithmetic": False, "linear": False, "neighbours": False},
]
PREPARATIONS = [{f"prep__{name}": value for name, value in (_FULL | each).items()} for each in _CHANGES]


class Candidates(NamedTuple):
    """A usual setting, and `n` more that are drawn from `space`.

    They are scored on up to `rows` rows of every table, or with `every=2` of every second one.
    """

    usual: dict[str, Any]
    n: int
    space: dict[str, Any]
    rows: int = 7500
    tasks: tuple[str, ...] = ("classification", "regression")
    every: int = 2
    more: tuple[dict[str, Any], ...] = ()  # Changes to the usual setting, where the draws are sparse.
    worst: float = 0.2  # Regrets beyond this are all alike, so that no one table decides.


def _forest(bootstrap: bool, most_features: float) -> Candidates:
    usual = {"max_features": 0.25, "min_samples_leaf": 3, "bootstrap": bootstrap}
    space = {
        "max_features": oz.Float(0.08, most_features, log=True),
        "min_samples_leaf": oz.Int(1, 12, log=True),
    }
    return Candidates(usual, 6, space | {"bootstrap": sorted({bootstrap, False})}, rows=4000)


FAMILIES = {
    "lightgbm": Candidates(
        {"num_leaves": 24, "min_child_samples": 20, "colsample_bytree": 0.5, "subsample": 0.85}
        | {"reg_lambda": 1.0, "extra_trees": False, "min_data_per_group": 10}
        | {"cat_smooth": 10.0, "cat_l2": 10.0, "max_cat_to_onehot": 4},
        22,
        {
            "num_leaves": oz.Int(4, 200, log=True),
            "min_child_samples": oz.Int(1, 60, log=True),
            "colsample_bytree": oz.Float(0.2, 0.8),
            "subsample": [0.7, 0.85, 1.0],
            "reg_lambda": oz.Float(0.05, 30, log=True),
            "extra_trees": [False, True],
            "min_data_per_group": [10, 50],
            "cat_smooth": [0.1, 10.0, 50.0],
            "cat_l2": [0.5, 10.0],
            "max_cat_to_onehot": [4, 16, 64],
        },
        rows=15_000,
        more=tuple(
            {"num_leaves": leaves, "min_child_samples": rows, "colsample_bytree": share, "extra_trees": extra}
            for leaves, rows, share, extra in [
                (8, 30, 0.4, False),
                (16, 40, 0.3, False),
                (48, 30, 0.35, False),
                (96, 20, 0.5, False),
                (16, 30, 0.8, True),
                (64, 20, 0.9, True),
            ]
        ),
        every=1,
    ),
    "neural_net": Candidates(
        {"bins": 12, "n_layers": 2, "width_1": 128, "dropout": 0.1, "l2_penalty": 1.0, "learning_rate": 0.005}
        | {"batch_size": 256, "epochs": 20, "early_stopping": True, "batch_norm": False},
        11,
        {
            "bins": [1, 6, 16],
            "n_layers": [2, 3],
            "width_1": [64, 128, 192],
            "dropout": [0.0, 0.1, 0.3],
            "l2_penalty": oz.Float(0.05, 10, log=True),
            "learning_rate": oz.Float(0.002, 0.015, log=True),
            "batch_size": [128, 256],
            "epochs": [12, 25, 50],
            "early_stopping": [True, False],
            "batch_norm": [False],
        },
        more=tuple(
            {"n_layers": 3, "learning_rate": 0.01, "epochs": 30} | changes
            for changes in [
                {"dropout": 0.0},
                {"dropout": 0.0, "bins": 1},
                {"epochs": 20},
                {"bins": 1, "epochs": 50},
                {"bins": 4, "dropout": 0.03, "l2_penalty": 5.0},
                {"batch_norm": True},
            ]
        ),
        worst=1.0,  # It beats the boosters on few tables, and there a short plan loses by far.
        every=1,
    ),
    "catboost": Candidates(
        {"depth": 6, "rsm": 0.2, "l2_leaf_reg": 3.0, "random_strength": 1.0, "one_hot_max_size": 64},
        7,
        {
            "depth": oz.Int(3, 8),
            "rsm": [0.1, 0.25],
            "l2_leaf_reg": oz.Float(0.05, 20, log=True),
            "random_strength": [0.3, 1.0, 3.0],
            "one_hot_max_size": [16, 64],
            "grow_policy": ["SymmetricTree", "Depthwise"],
            "min_data_in_leaf": [5],
        },
    ),
    "xgboost": Candidates(
        {"max_depth": 5, "min_child_weight": 1.0, "reg_lambda": 1.0, "subsample": 0.8}
        | {"colsample_bytree": 0.5, "colsample_bynode": 1.0, "max_cat_to_onehot": 1001},
        9,
        {
            "max_depth": oz.Int(2, 10),
            "min_child_weight": oz.Float(0.01, 10, log=True),
            "reg_lambda": oz.Float(0.3, 30, log=True),
            "subsample": [0.7, 0.9],
            "colsample_bytree": [0.3, 0.5, 0.8],
            "colsample_bynode": [0.3, 1.0],
            "max_cat_to_onehot": [4, 1001],
        },
        every=1,
    ),
    "svm": Candidates(
        {"kernel": "rbf", "C": 2.0, "gamma": 0.5, "epsilon": 0.1},
        9,
        {
            "kernel": ["rbf"],
            "C": oz.Float(0.3, 50, log=True),
            "gamma": oz.Float(0.03, 4, log=True),
            "epsilon": [0.1, 0.25],
        },
        rows=2500,
        every=1,
    ),
    "extra_trees": _forest(False, 0.7),
    "random_forest": _forest(True, 0.4),
    "logistic": Candidates(
        {"C": 0.05}, 4, {"C": oz.Float(0.002, 30, log=True)}, tasks=("classification",), every=1
    ),
    "ridge": Candidates(
        {"alpha": 0.01}, 4, {"alpha": oz.Float(1e-5, 1, log=True)}, tasks=("regression",), every=1
    ),
    "knn": Candidates(
        {"n_neighbors": 1.0, "weights": "distance", "p": 2},
        3,
        {"n_neighbors": oz.Float(0.1, 3, log=True), "weights": ["distance"], "p": [2, 1]},
        rows=4000,
    ),
    "mlp": Candidates(
        {"hidden_layer_sizes": [64, 64], "alpha": 0.1, "early_stopping": True},
        3,
        {
            "hidden_layer_sizes": [(100,), (32,)],
            "alpha": oz.Float(0.01, 10, log=True),
            "early_stopping": [True],
        },
        rows=4000,
    ),
}


@functools.cache
def settings_of(family: str) -> list[dict[str, Any]]:
    usual, n, space, *_ = FAMILIES[family]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=oz.samplers.StratifiedSampler(seed=0))
    drawn = [oz.Space(space).suggest(study.ask()) for _ in range(n)]
    rounded = [
        {k: float(f"{v:.2g}") if isinstance(v, float) else v for k, v in each.items()} for each in drawn
    ]
    return [usual, *rounded, *(usual | changes for changes in FAMILIES[family].more)]
