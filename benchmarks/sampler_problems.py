"""Problems for the sampler benchmark. Each is minimised, and its minimum is 0."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution
from optuna.trial import BaseTrial, FixedTrial
from store import Store

import optuna_zoo as oz

Problem = Callable[[BaseTrial], float]


def tree(trial: BaseTrial) -> float:
    """Three levels of binary choices; each leaf is a bowl, and each half shares a slope."""
    path, offset = "", 0.0
    for level in range(3):
        side = trial.suggest_categorical(f"side{path}", ["l", "r"])
        path += side
        offset += (side == "rlr"[level]) * -0.1 * 2**level
    shared = trial.suggest_float(f"shared_{path[0]}", 0, 1)
    return 0.7 + offset + (trial.suggest_float(f"x_{path}", -1, 1) - 0.3) ** 2 + abs(shared - 0.2)


def _branin(a: float, b: float) -> float:
    bowl = (b - 5.1 / (4 * math.pi**2) * a * a + 5 / math.pi * a - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * math.pi)) * math.cos(a) + 10 - 10 / (8 * math.pi)


def hidden_branch(trial: BaseTrial) -> float:
    """The branch with the minimum is the worst on average."""
    branch = trial.suggest_categorical("branch", ["flat", "bowl", "valley", "narrow"])
    if branch == "flat":
        return 1.0 + 0.2 * trial.suggest_float("f", 0, 1)
    if branch == "bowl":
        return 0.5 + sum((trial.suggest_float(f"b{i}", 0, 1) - 0.6) ** 2 for i in range(2))
    if branch == "valley":
        return 0.3 + _branin(trial.suggest_float("v0", -5, 10), trial.suggest_float("v1", 0, 15)) / 50
    rate = math.log10(trial.suggest_float("rate", 1e-5, 1, log=True))
    return (
        (rate + 3.4) ** 2 / 3
        + ((trial.suggest_int("depth", 1, 12) - 8) / 4) ** 2
        + 3 * (trial.suggest_float("share", 0, 1) - 0.35) ** 2
    )


def layers(trial: BaseTrial) -> float:
    """A whole number decides how many parameters there are, and the optimiser moves the best rate."""
    depth = trial.suggest_int("layers", 1, 4)
    widths = [math.log2(trial.suggest_int(f"width{i}", 4, 512, log=True)) for i in range(depth)]
    loss = 0.15 * abs(depth - 3) + sum((width - 7 + i) ** 2 for i, width in enumerate(widths)) / (10 * depth)
    optimiser = trial.suggest_categorical("optimiser", ["sgd", "adam", "rms"])
    best_rate, handicap = {"sgd": (-1.5, 0.0), "adam": (-3.0, 0.08), "rms": (-3.5, 0.2)}[optimiser]
    loss += handicap + 0.2 * (math.log10(trial.suggest_float("rate", 1e-5, 1, log=True)) - best_rate) ** 2
    if optimiser == "sgd":
        loss += (trial.suggest_float("momentum", 0, 1) - 0.9) ** 2
    return (
        loss
        + {"relu": 0.0, "tanh": 0.1, "sigmoid": 0.3}[
            trial.suggest_categorical("unit", ["tanh", "sigmoid", "relu"])
        ]
    )


def mixed_ackley(trial: BaseTrial) -> float:
    """Many local minima, over floats, whole numbers and unordered categories."""
    x = [trial.suggest_float(f"x{i}", -3, 6) for i in range(3)]
    x += [trial.suggest_int(f"n{i}", -4, 10) / 2 for i in range(2)]
    x += [
        {"a": 2.0, "b": -1.0, "c": 0.0, "d": 3.5}[trial.suggest_categorical(f"c{i}", list("abcd"))]
        for i in range(3)
    ]
    v = np.array(x)
    return float(
        20 + math.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(v**2))) - np.exp(np.mean(np.cos(2 * np.pi * v)))
    )


def mixed_rosenbrock(trial: BaseTrial) -> float:
    """A curved valley that a category shifts, and two parameters that do nothing."""
    shift, cost = {"p": (0.5, 2.0), "q": (0.0, 0.0), "r": (-0.7, 1.0)}[
        trial.suggest_categorical("variant", list("pqr"))
    ]
    x = [trial.suggest_float(f"x{i}", -2, 2) + shift for i in range(2)]
    x += [trial.suggest_int("n", -8, 8) / 4, trial.suggest_float("s", -2, 2, step=0.1)]
    trial.suggest_float("idle", 0, 1), trial.suggest_categorical("idle_choice", list("uvw"))
    return cost + sum(10 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in itertools.pairwise(x))


SYNTHETIC: dict[str, Problem] = {
    f.__name__: f for f in (tree, hidden_branch, layers, mixed_ackley, mixed_rosenbrock)
}


def many_categories(instance: int, trial: BaseTrial) -> float:
    """Ten choices of eight, ever less important. Two neighbours that are both wrong cost more."""
    rng = np.random.default_rng(instance)
    costs = np.array([rng.permutation(8) for _ in range(10)]) / 7
    picks = [trial.suggest_categorical(f"c{i}", range(8)) for i in range(10)]
    own = costs[np.arange(10), picks]
    clashes = rng.random((9, 8, 8))[np.arange(9), picks[:-1], picks[1:]] * own[:-1] * own[1:]
    return float((own + np.append(clashes, 0)) @ rng.permutation(0.75 ** np.arange(10)))


def small_integers(instance: int, trial: BaseTrial) -> float:
    """Fifteen whole numbers from 0 to 4, in a bowl whose axes are askew."""
    rng = np.random.default_rng(instance)
    errors = np.array([trial.suggest_int(f"n{i}", 0, 4) for i in range(15)]) - rng.integers(5, size=15)
    axes = np.eye(15) + 0.15 * rng.standard_normal((15, 15))
    return float(np.abs(axes @ errors) ** 1.5 @ rng.permutation(0.8 ** np.arange(15)))


def deep_branches(instance: int, trial: BaseTrial) -> float:
    """Four levels of three choices. Each branch on the way has a cost, and a number of its own."""
    path, loss = [instance], 0.0
    for level in range(4):
        costs = np.random.default_rng([level, *path]).permutation([0, 0.3, 0.6])
        path.append(trial.suggest_categorical(f"choice{path[1:]}", range(3)))
        best = np.random.default_rng([level + 4, *path]).random()
        loss += 0.7**level * (costs[path[-1]] + 2 * (trial.suggest_float(f"x{path[1:]}", 0, 1) - best) ** 2)
    return loss


# Each takes the number of a random instance first.
DISCRETE = {f.__name__: f for f in (many_categories, small_integers, deep_branches)}


class Tabulated:
    """Real losses on a grid, joined by multilinear interpolation, so the minimum is the grid's."""

    def __init__(self, space: oz.Space, k: int, losses: list[float]) -> None:
        self._space, self._values = space, space.grid_values(k)
        points = (frozenset(space.grid_point(k, i).items()) for i in range(len(losses)))
        self._table = dict(zip(points, np.array(losses) - min(losses), strict=True))

    def __call__(self, trial: BaseTrial) -> float:
        self._space.suggest(trial)
        sides, distributions = [], trial.distributions
        for name, value in trial.params.items():
            if isinstance(distribution := distributions[name], CategoricalDistribution):
                sides.append([((name, value), 1.0)])
                continue
            grid, scale = self._values[name], np.log if getattr(distribution, "log", False) else np.asarray
            place = float(np.interp(scale(value), scale(grid), range(len(grid))))
            low = min(int(place), len(grid) - 2)
            sides.append([((name, grid[low]), low + 1 - place), ((name, grid[low + 1]), place - low)])
        corners = itertools.product(*sides)
        return float(
            sum(self._table[frozenset(p for p, _ in c)] * math.prod(w for _, w in c) for c in corners)
        )


_LIGHTGBM = {"learning_rate": 0.15, "reg_alpha": 0.0, "other_rate": 0.2}
_MODELS: dict[str, Any] = {
    "svm": {"kernel": ["rbf", "poly"], "coef0": 1.0},
    "knn": {},
    "decision_tree": {},
    "extra_trees": {"n_estimators": 30, "bootstrap": False},
}
# The data set, the families with what is fixed in them, the scorer, and grid points for each range.
REAL: dict[str, tuple[str, dict[str, Any], str | None, int]] = {
    "svm_vehicle": ("vehicle", {"svm": {}}, None, 9),
    "svm_concrete": ("concrete", {"svm": {}}, None, 5),
    "lightgbm_concrete": ("concrete", {"lightgbm": _LIGHTGBM | {"n_estimators": 100}}, None, 4),
    "lightgbm_credit_g": (
        "credit_g",
        {"lightgbm": _LIGHTGBM | {"cat_smooth": 10.0, "min_data_per_group": 20, "min_child_samples": 10}},
        None,
        4,
    ),
    "models_yeast": ("yeast", _MODELS | {"logistic": {}}, "neg_log_loss", 7),
}


def real_problem(name: str, data: Path, store: Store, quick: bool) -> Problem:
    table, families, scoring, k = REAL[name]
    k = 2 if quick else k
    X = pd.read_parquet(data / f"{table}.parquet")
    y = X.pop("target")
    options: dict[str, Any] = {"cv": 2, "scoring": scoring, "n_jobs": 1}
    objectives = {
        family: oz.Objective(family, X, y, space=fixed, **options) for family, fixed in families.items()
    }
    space = oz.Space(model=oz.Choice({family: objective.space for family, objective in objectives.items()}))

    def losses(indices: range) -> list[float]:
        points = (space.grid_point(k, index) for index in indices)
        result = []
        for point in points:
            family = point.get("model", next(iter(families)))
            own = {key.removeprefix(f"model.{family}."): value for key, value in point.items()}
            result.append(-objectives[family](FixedTrial(own)))
        return result

    chunks = [
        range(start, min(start + 200, space.grid_size(k))) for start in range(0, space.grid_size(k), 200)
    ]
    return Tabulated(
        space, k, [x for c in chunks for x in store.get(("table", name, k, c.start), partial(losses, c))]
    )
