"""Choosing the algorithm: `tune("auto")` beside our own LightGBM, FLAML's full list and AutoGluon.

    python benchmarks/auto.py --data path/to/data [--autogluon path/to/its/python] [--quick]

The race's method: a third of the rows held out, one thread each, and the final fit within the time.
AutoGluon needs older libraries, so it runs in an environment of its own, with PyTorch and fastai.
"""

import contextlib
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
folder, kind, seconds, preset = sys.argv[1:]
train, test = (pd.read_parquet(f"{folder}/{name}.parquet") for name in ("train", "test"))
metric = "root_mean_squared_error" if kind == "regression" else "log_loss"
start = time.monotonic()
folds = "held_out_fold" if "held_out_fold" in train else None
model = TabularPredictor("target", kind, metric, path=f"{folder}/models", verbosity=0, groups=folds).fit(
    train, presets=preset, time_limit=int(seconds), num_bag_folds=5, dynamic_stacking=False, num_cpus=1,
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


def autogluon(
    python: Path,
    tables: list[Any],
    classes: bool,
    seconds: int,
    kept: Path | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """Its seconds and test loss. The fitted predictor stays in `kept / "models"`, if that is given."""
    # The default models fill a minute, and the long portfolio of the best preset any more time.
    preset = "best_quality" if seconds > 60 else "medium_quality"
    X, test_X, y, test_y = tables
    if groups is not None:  # It holds out one value of this column at a time.
        X = X.assign(held_out_fold=pd.factorize(groups)[0] % 5)
    kind = "regression" if not classes else "binary" if len(set(y)) == 2 else "multiclass"
    with contextlib.nullcontext(kept) if kept else tempfile.TemporaryDirectory() as folder:
        X.assign(target=y).to_parquet(f"{folder}/train.parquet")
        test_X.assign(target=test_y).to_parquet(f"{folder}/test.parquet")
        printed = subprocess.check_output(
            [python, "-c", _AUTOGLUON, folder, kind, str(seconds), preset], text=True
        )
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
        family = "auto" if settings["ensemble"] else who
        model = oz.tune(family, X, y, timeout=seconds, random_state=seed, **settings)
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
    parser.add_argument("--sets", nargs="+", help="only these tables")
    parts = ["race", "long", "flaml", "boosters"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    store, unit = Store("auto-quick" if args.quick else "auto", args.minutes), 10 if args.quick else 20
    sets = QUICK if args.quick else list(supervised(args.data).index)[args.half :: 1 + args.half]
    fields = {
        "race": [("lightgbm", unit), ("auto", unit), ("ensemble", unit // 2)],
        "long": [("ensemble", unit // 2), ("ensemble", 3 * unit)],
        "flaml": [("auto", unit), ("FLAML", 3 * unit)],
    }
    fields["long"] += [("AutoGluon", (6 if args.quick else 15) * unit)] * bool(args.autogluon)
    for part in (part for part in args.parts if part in fields):
        keys = [
            (name, "any", *entry, 0)
            for entry in [("default", 0), *fields[part][::-1]]
            for name in args.sets or sets
        ]
        report(part, table_of(store.map(partial(contest, args.data, args.autogluon), keys)))
    if "boosters" in args.parts:
        board = store.get(["boosters"], partial(boosters, args.data, 15 * unit))
        print(pd.DataFrame(board).round(4).to_string(index=False))


if __name__ == "__main__":
    main()
