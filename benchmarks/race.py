"""Test loss for the time spent: `tune` with default options beside hand-written Optuna studies and FLAML.

    pip install -e ".[benchmarks]"
    python benchmarks/race.py --data path/to/data [--quick] [--again]

A third of the rows are held out. Each contender has one thread, and its time includes the final fit.
"""

import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
import peers
from datasets import load, supervised
from sklearn.model_selection import train_test_split
from store import RUNS, Store, options

import optuna_zoo as oz

OTHERS = ["xgboost", "catboost", "random_forest", "svm"]
# Every task, with and without categories, and small enough for a hand-written SVM study to finish a trial.
TEN = "pima titanic vehicle credit_g concrete yeast ames abalone spambase phoneme".split()  # noqa: SIM905
QUICK = ["titanic", "concrete", "phoneme"]
ALIKE = ["credit_g", "california_housing"]
LARGE = [("ours", 1), ("FLAML", 2)]  # On the large table, FLAML has twice our time.
PEERS = ("by hand", "FLAML")
ABLATIONS = ["no first trials", "plain final fit"]
Key = tuple[str, str, str, int, int]  # The table, the family, the contender, its seconds, and the split.


def ours(family: str, X: Any, y: Any, task: str, seconds: float, seed: int, variant: str) -> Any:
    model: Any = family
    if variant in ABLATIONS:
        kind = type(oz.families.family_named(family))
        plain = type("Plain", (getattr(kind, "booster", object),), {"rescaled": lambda *_: ({}, 1.0)})
        without = {"first_trials": lambda *_: []} if "first" in variant else {"booster": plain}
        model = type("Ablated", (kind,), without)()
    scoring = "neg_log_loss" if task == "classification" else None
    settings = {"task": task, "scoring": scoring, "n_jobs": 1, "verbose": 0}
    return oz.tune(model, X, y, timeout=seconds, random_state=seed, **settings)


def split(data: Path, name: str, seed: int, clean: bool) -> tuple[list[Any], str]:
    """The training and test `X`, the training and test `y`; and the task."""
    X, y, task = load(data, name)
    classes = task == "classification"
    y = pd.factorize(y, sort=True)[0] if classes else y.to_numpy(float)
    settings = {"test_size": 1 / 3, "random_state": seed, "stratify": y if classes else None}
    return train_test_split(peers.clean(X) if clean else X, y, **settings), task


def contest(data: Path, name: str, family: str, who: str, seconds: int, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    who = who.partition(",")[0]  # What follows only tells runs apart.
    (X, test_X, y, test_y), task = split(data, name, seed, clean=who in ("default", "by hand", "FLAML"))
    classes = task == "classification"
    start = time.monotonic()
    if who == "default":
        model = peers.build(family, classes, X, seed).fit(X, y)
    elif who == "by hand":
        model = peers.by_hand(family, X, y, classes, seconds, seed)
    elif who == "FLAML":
        model = peers.flaml(X, y, classes, seconds, seed)
    else:
        model = ours(family, X, y, task, seconds, seed, who)
    result = {"seconds": time.monotonic() - start, "loss": peers.loss(model, test_X, test_y, classes)}
    return result | ({"trials": model.trials_} if who == "by hand" else {})


def entries(part: str, sets: list[str], quick: bool, others: list[str]) -> list[Key]:
    if part == "lightgbm":
        field = [("default", 0), ("ours", 10), ("by hand", 10), ("FLAML", 10)]
        return [(name, "lightgbm", *entry, 0) for name in sets for entry in field]
    if part == "long":
        field = [("default", 0), ("ours", 10), ("by hand", 10), ("FLAML", 10)]
        field += [("by hand", 20 if quick else 100)]
        return [(name, "lightgbm", *entry, 0) for name in sets for entry in field]
    if part == "alike":  # Whether this machine gives what the stored runs' did.
        field = [("default", 0), *((who, 20 if quick else 100) for who in ("by hand", "by hand, again"))]
        return [(name, "lightgbm", *entry, 0) for name in ALIKE for entry in field]
    if part == "load":  # Two contenders share each core.
        field = [("default", 0), ("ours, loaded", 10), ("by hand, loaded", 10)]
        return [(name, "lightgbm", *entry, 0) for entry in field for name in sets]
    if part == "large":
        field = [("default", 0), *((who, times * t) for t in (10, 60)[: 2 - quick] for who, times in LARGE)]
        return [("flights_large", "lightgbm", *entry, 0) for entry in field[::-1]]
    if part == "families":
        field = [("default", 0), ("ours", 10), ("by hand", 10 if quick else 60)]
        return [(name, f, *entry, 0) for f in others for name in TEN if name in sets for entry in field]
    if part == "repeats":
        field = [("default", 0), ("ours", 10)]
        return [(name, "lightgbm", *entry, seed) for seed in range(3) for name in sets for entry in field]
    field = [("default", 0), *((who, 10) for who in ("ours", *ABLATIONS))]
    return [(name, "lightgbm", *entry, 0) for name in sets for entry in field]


def table_of(results: dict[Any, Any]) -> pd.DataFrame:
    table = pd.DataFrame(results).T.rename_axis(["set", "family", "who", "budget", "split"]).reset_index()
    default = table[table.who == "default"].set_index(["set", "family", "split"]).loss
    table = table.join(default.rename("default"), on=["set", "family", "split"])
    return table.assign(relative=table.loss / table.default)[table.who != "default"]


def report(part: str, table: pd.DataFrame) -> pd.DataFrame:
    print(f"\n== {part}: test loss over the default model's\n")
    if part == "repeats":
        by_set = table.groupby("set", sort=False).relative.agg(["mean", "sem"])
        print(by_set.assign(worse=by_set["mean"] - 2 * by_set["sem"] > 1).round(3).to_string())
    elif part == "alike":
        print(table[["set", "who", "relative", "trials"]].round(3).to_string(index=False))
    else:
        print(
            table.pivot_table("relative", "set", ["family", "who", "budget"], sort=False).round(3).to_string()
        )
    means = table.groupby(["family", "who", "budget"], sort=False).agg(
        loss=("relative", lambda ratios: np.exp(np.log(ratios).mean())),
        mean_seconds=("seconds", "mean"),
        most_seconds=("seconds", "max"),
    )
    print("\nGeometric means\n\n" + means.round(3).to_string(), flush=True)
    return means


def chart(means: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.4), layout="constrained").subplots()
    names = {"ours": "optuna_zoo", "by hand": "Hand-written Optuna study"}
    for who, rows in means.groupby("who", sort=False):
        axes.plot(rows.mean_seconds, rows.loss, "o-", label=names.get(who, who))
    axes.set(
        xscale="log", xlabel="Mean seconds, with the final fit", ylabel="Test loss over default LightGBM's"
    )
    axes.set_xticks([10, 30, 100], ["10", "30", "100"])
    axes.legend(frameon=False)
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    parts = ["lightgbm", "long", "alike", "load", "large", "families", "repeats", "ablation"]
    parser = options(__doc__, quick="three small tables, and less time for the peers")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--half", action="store_true", help="every second table, by size")
    parser.add_argument("--families", nargs="+", choices=OTHERS, default=OTHERS)
    parser.add_argument("--again", action="store_true", help="run our entries again, and keep the peers'")
    parser.add_argument("--ours", action="store_true", help="leave out the tuned peers")
    args = parser.parse_args()
    name = "race-quick" if args.quick else "race"
    if args.again and (path := RUNS / f"{name}.jsonl").exists():
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(s for s in lines if any(f'"{w}"' in s for w in ("default", *PEERS))))
    store, sets = Store(name, args.minutes), QUICK if args.quick else list(supervised(args.data).index)
    sets = sets[1::2] if args.half else sets
    for part in args.parts:
        keys = entries(part, sets, args.quick, args.families)
        keys = [key for key in keys if not (args.ours and key[2].startswith(PEERS))]
        results = store.map(partial(contest, args.data), keys, a_core=2 if part == "load" else 1)
        means = report(part, table_of(results))
        if part == "long":
            chart(means, RUNS / f"{name}.png")


if __name__ == "__main__":
    main()
