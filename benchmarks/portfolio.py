"""Learns LightGBM's first trials for small and for large tables: settings in order of gain per second.

    python benchmarks/portfolio.py --data path/to/data [--quick] [--write]

It prints their regret with each scored table left out. `--write` puts them into the package. Only the
training rows of `race.py`'s first split are used.
"""

import json
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from datasets import load, supervised
from race import split
from store import Store, options

import optuna_zoo as oz
from optuna_zoo.evaluation import Config, Deadline, Fidelity, TrialSpec

PORTFOLIOS = Path(oz.__file__).parent / "families" / "portfolios.json"
SIZE = 6
LARGE = 4000  # Training rows.
FIT_SECONDS = 1.2  # About what a trial has for a fold in a search of 10 s.
CATEGORIES = [
    {"max_cat_to_onehot": 4, "cat_smooth": 10.0, "min_data_per_group": 10},
    {"max_cat_to_onehot": 64, "cat_smooth": 10.0, "min_data_per_group": 10},
    {"max_cat_to_onehot": 16, "cat_smooth": 50.0, "min_data_per_group": 50},
]


def candidates(n: int, large: bool) -> list[dict[str, Any]]:
    space = oz.Space(
        num_leaves=oz.Int(8, 400, log=True) if large else oz.Int(4, 100, log=True),
        min_child_samples=oz.Int(2, 60 if large else 30, log=True),
        colsample_bytree=oz.Float(0.3, 1.0, step=0.1) if large else oz.Float(0.2, 1.0, step=0.1),
        subsample=[0.7, 0.85, 1.0],
        reg_lambda=[0.01, 0.3, 3.0, 15.0],
        extra_trees=[False, True],
        categories=[0, 1, 2],
    )
    study = optuna.create_study(sampler=oz.samplers.StratifiedSampler(seed=0))
    study.optimize(lambda trial: len(space.suggest(trial)), n_trials=n)
    drawn = [
        {k: round(v, 2) if isinstance(v, float) else v for k, v in t.params.items()} for t in study.trials
    ]
    return [CATEGORIES[setting.pop("categories")] | setting for setting in drawn]


def losses(data: Path, n: int, name: str, large: bool, rows: int) -> list[tuple[float, float]]:
    """The loss and seconds of each setting, on enough of five folds to validate on 3,000 rows."""
    (X, _, y, _), task = split(data, name, 0, clean=False)
    objective = oz.Objective("lightgbm", X[:rows], y[:rows], task=task, cv=5, preprocess="plain", n_jobs=1)
    folds = min(5, -(-3000 // len(objective.splits[0][1])))
    shared = {"learning_rate": 0.15 if large else 0.1, "subsample_freq": 1}
    found = []
    for setting in candidates(n, large):
        spec = TrialSpec(
            Config("lightgbm", shared | setting), Fidelity(folds=folds), Deadline(shortens=True, usable=0.5)
        )
        result = objective.evaluator.evaluate(spec, time.monotonic() + 2 * FIT_SECONDS * min(folds, 2))
        found.append((-result.values[0], result.seconds.fit + result.seconds.score))
    return found


def greedy(regrets: np.ndarray, costs: np.ndarray) -> list[int]:
    """Each setting most lowers the mean, over tables, of the least regret so far, for the time it takes."""
    chosen: list[int] = []
    least = np.median(regrets, axis=1)  # What a setting drawn at random gets.
    for _ in range(SIZE):
        # The first is often the only one, so its losses count too.
        gains = (least[:, None] - (np.minimum(regrets, least[:, None]) if chosen else regrets)).mean(axis=0)
        gains[chosen] = -np.inf
        chosen.append(int((gains / (1 + np.median(costs, axis=0))).argmax()))
        least = regrets[:, chosen].min(axis=1)
    return chosen


def main() -> None:
    parser = options(__doc__, quick="fewer settings, on 2,000 rows of each table")
    parser.add_argument("--write", action="store_true", help="store the portfolios in the package")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    n, rows = (12, 2000) if args.quick else (40, 25_000)
    store = Store("portfolio-quick" if args.quick else "portfolio", args.minutes)
    sizes = {name: len(load(args.data, name)[0]) * 2 / 3 * 0.8 for name in supervised(args.data).index}
    portfolios = []
    for large in (True, False):
        keys = [(name, large, rows) for name, size in sizes.items() if (size >= LARGE) == large]
        loss, seconds = np.array(list(store.map(partial(losses, args.data, n), keys).values())).transpose(
            2, 0, 1
        )
        regrets = np.log(loss / loss.min(axis=1, keepdims=True))
        costs = seconds / np.median(seconds, axis=1, keepdims=True)
        left_out = [
            row[greedy(np.delete(regrets, i, 0), np.delete(costs, i, 0))] for i, row in enumerate(regrets)
        ]
        rng = np.random.default_rng(0)
        at_random = np.vstack([regrets[:, rng.permutation(n)[:SIZE]] for _ in range(500)])
        curves = {"learned, table left out": left_out, "at random": at_random}
        means = {
            name: 100 * np.minimum.accumulate(curve, axis=1).mean(axis=0) for name, curve in curves.items()
        }
        print(
            f"\n{len(keys)} {'large' if large else 'small'} tables: percent above the best loss, by trial\n"
        )
        print(pd.DataFrame(means, index=range(1, SIZE + 1)).T.round(1).to_string())
        settings = candidates(n, large)
        portfolios.append(
            {"from_rows": LARGE if large else 0, "settings": [settings[i] for i in greedy(regrets, costs)]}
        )
    if args.write:
        PORTFOLIOS.write_text(json.dumps({"lightgbm": portfolios}, indent=1) + "\n")


if __name__ == "__main__":
    main()
