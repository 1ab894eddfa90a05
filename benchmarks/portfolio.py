"""Learns LightGBM's first trials: a few settings of which, on any table, one is near the best.

    python benchmarks/portfolio.py --data path/to/data [--quick]

It prints the list for `optuna_zoo/families/lightgbm.py`, and its regret with each scored table left out.
"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from datasets import load, supervised
from store import Store, options

import optuna_zoo as oz

SIZE = 6
FIXED = {"learning_rate": 0.1, "reg_alpha": 0.0, "data_sample_strategy": "bagging"}
CANDIDATES = oz.Space(
    num_leaves=oz.Int(3, 160, log=True),
    min_child_samples=oz.Int(2, 40, log=True),
    colsample_bytree=oz.Float(0.2, 1.0, step=0.1),
    subsample=oz.Float(0.6, 1.0, step=0.1),
    reg_lambda=[0.01, 0.3, 3.0, 15.0],
    extra_trees=[False, True],
    min_data_per_group=[10, 50],
)


def candidates(n: int) -> list[dict[str, Any]]:
    study = optuna.create_study(sampler=oz.samplers.StratifiedSampler(seed=0))
    study.optimize(lambda trial: len(CANDIDATES.suggest(trial)), n_trials=n)
    return [
        {k: round(v, 2) if isinstance(v, float) else v for k, v in t.params.items()} for t in study.trials
    ]


def losses(data: Path, settings: list[dict[str, Any]], name: str, rows: int) -> list[tuple[float, float]]:
    """The loss and seconds of each setting, on two of five folds."""
    X, y, task = load(data, name, rows)
    cv = oz.Objective("lightgbm", X, y, task=task, cv=5).splits[:2]
    objective, found = oz.Objective("lightgbm", X, y, task=task, cv=cv, space=FIXED, n_jobs=1), []
    for setting in settings:
        start = time.monotonic()
        loss = -objective(optuna.trial.FixedTrial(objective.space.nearest(setting | {"cat_smooth": 10.0})))
        found.append((loss, time.monotonic() - start))
    return found


def greedy(regrets: np.ndarray) -> list[int]:
    """Each setting is the one that most lowers the mean, over tables, of the least regret so far."""
    chosen: list[int] = []
    for _ in range(SIZE):
        least = regrets[:, chosen].min(axis=1, initial=np.inf)
        chosen.append(int(np.minimum(regrets, least[:, None]).mean(axis=0).argmin()))
    return chosen


def main() -> None:
    args = options(__doc__, quick="fewer settings, on 1,000 rows of each table").parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    settings, rows = candidates(12 if args.quick else 36), 1000 if args.quick else 10_000
    store = Store("portfolio-quick" if args.quick else "portfolio", args.minutes)
    tables = {name: load(args.data, name) for name in supervised(args.data).index[::-1]}
    # A booster grows a tree for each class, so one table of 26 classes takes longer than all the others.
    keys = [
        (name, rows) for name, (_, y, task) in tables.items() if task == "regression" or y.nunique() <= 10
    ]
    loss, seconds = np.array(list(store.map(partial(losses, args.data, settings), keys).values())).transpose(
        2, 0, 1
    )
    regrets = np.log(loss / loss.min(axis=1, keepdims=True))
    cost = np.log(seconds / seconds.min(axis=1, keepdims=True))
    judged = regrets + 0.004 * cost  # Twice the time has to buy 0.3% of the loss.

    left_out = [row[greedy(np.delete(judged, i, axis=0))] for i, row in enumerate(regrets)]
    rng = np.random.default_rng(0)
    at_random = np.vstack([regrets[:, rng.permutation(len(settings))[:SIZE]] for _ in range(500)])
    curves = {"learned, table left out": left_out, "at random": at_random}
    print("Loss above the best setting's, in percent, after so many trials\n")
    means = {name: 100 * np.minimum.accumulate(curve, axis=1).mean(axis=0) for name, curve in curves.items()}
    print(pd.DataFrame(means, index=range(1, SIZE + 1)).T.round(1).to_string(), end="\n\n")
    for index in greedy(judged):
        print(settings[index], f"# relative cost {np.exp(cost[:, index].mean()):.1f}")


if __name__ == "__main__":
    main()
