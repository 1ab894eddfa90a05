"""Choosing the algorithm: `tune("auto")` beside our own LightGBM, FLAML's full list and AutoGluon.

    python benchmarks/auto.py --data path/to/data [--autogluon path/to/its/python] [--quick]

The race's method: a third of the rows held out, one thread each, and the final fit within the time.
AutoGluon needs older libraries, so it runs in an environment of its own.
"""

import json
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
from datasets import load, supervised
from race import QUICK, report, split, table_of
from store import Store, options

import optuna_zoo as oz

BOOSTERS = ["adaboost", "gradient_boosting", "xgboost", "lightgbm", "catboost"]
_AUTOGLUON = """
import json, sys, time, pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import log_loss, mean_squared_error
folder, kind, seconds = sys.argv[1:]
train, test = (pd.read_parquet(f"{folder}/{name}.parquet") for name in ("train", "test"))
metric = "root_mean_squared_error" if kind == "regression" else "log_loss"
start = time.monotonic()
model = TabularPredictor("target", kind, metric, path=f"{folder}/models", verbosity=0).fit(
    train, time_limit=int(seconds), num_bag_folds=5, num_cpus=1, excluded_model_types=["NN_TORCH", "FASTAI"],
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
)
spent = time.monotonic() - start
if kind == "regression":
    loss = mean_squared_error(test.target, model.predict(test)) ** 0.5
else:
    shares = model.predict_proba(test).astype(float).sort_index(axis=1)
    loss = log_loss(test.target, shares.div(shares.sum(axis=1), axis=0), labels=shares.columns)
print(json.dumps({"seconds": spent, "loss": float(loss)}))
"""


def autogluon(python: Path, tables: list[Any], classes: bool, seconds: int) -> dict[str, float]:
    X, test_X, y, test_y = tables
    kind = "regression" if not classes else "binary" if len(set(y)) == 2 else "multiclass"
    with tempfile.TemporaryDirectory() as folder:
        X.assign(target=y).to_parquet(f"{folder}/train.parquet")
        test_X.assign(target=test_y).to_parquet(f"{folder}/test.parquet")
        printed = subprocess.check_output([python, "-c", _AUTOGLUON, folder, kind, str(seconds)], text=True)
    return json.loads(printed.splitlines()[-1])


def contest(
    data: Path, python: Path, name: str, _: str, who: str, seconds: int, seed: int
) -> dict[str, float]:
    warnings.simplefilter("ignore")
    tables, task = split(data, name, seed, clean=who in ("default", "FLAML", "AutoGluon"))
    (X, test_X, y, test_y), classes, start = tables, task == "classification", time.monotonic()
    if who == "AutoGluon":
        return autogluon(python, tables, classes, seconds)
    if who == "default":
        model = peers.build("lightgbm", classes, X, seed).fit(X, y)
    elif who == "FLAML":
        model = peers.flaml(X, y, classes, seconds, seed, every_learner=True)
    else:
        settings = {"task": task, "n_jobs": 1, "verbose": 0, "ensemble": who == "ensemble"}
        model = oz.tune(who.replace("ensemble", "auto"), X, y, timeout=seconds, random_state=seed, **settings)
    return {"seconds": time.monotonic() - start, "loss": peers.loss(model, test_X, test_y, classes)}


def boosters(data: Path, seconds: int) -> list[dict[str, Any]]:
    X, y, _ = load(data, "adult")
    search = oz.tune(BOOSTERS, X, y, timeout=seconds, random_state=0)
    print(search)
    return search.leaderboard_.replace(np.nan, None).to_dict("records")


def main() -> None:
    parser = options(__doc__, quick="three small tables, and half the time")
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment with autogluon.tabular")
    parser.add_argument("--half", action="store_true", help="every second table, by size")
    parser.add_argument("--parts", nargs="+", choices=["race", "boosters"], default=["race", "boosters"])
    args = parser.parse_args()
    store, unit = Store("auto-quick" if args.quick else "auto", args.minutes), 10 if args.quick else 20
    sets = QUICK if args.quick else list(supervised(args.data).index)[args.half :: 1 + args.half]
    if "race" in args.parts:
        field = [("default", 0), ("lightgbm", unit), ("auto", unit), ("ensemble", unit), ("FLAML", 3 * unit)]
        field += [("AutoGluon", 3 * unit)] * bool(args.autogluon)
        keys = [(name, "any", *entry, 0) for name in sets for entry in field]
        report("auto", table_of(store.map(partial(contest, args.data, args.autogluon), keys)))
    if "boosters" in args.parts:
        board = store.get(["boosters"], partial(boosters, args.data, 15 * unit))
        print(pd.DataFrame(board).round(4).to_string(index=False))


if __name__ == "__main__":
    main()
