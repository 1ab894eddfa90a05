"""Anomaly detection through `tune`: with labels, without them, family by family, and on 300,000 rows.

python benchmarks/anomaly.py --data path/to/data [--parts labelled unlabelled ensemble families scale]

A third of each set is held out, stratified. Each search has one core, and the cores take a search each.
"""

import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import load
from deadline import watched
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from store import Store, options

PARTS = ("labelled", "unlabelled", "ensemble", "families", "scale")
QUADRATIC = ("parzen", "lof", "one_class_svm", "svdd", "dbscan", "auto")
PEER_SEEDS = 5


def split(data: Path, name: str, seed: int) -> list[Any]:
    X, y, _ = load(data, name)
    return train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)


def tuned(data: Path, name: str, seed: int, model: str, part: str, seconds: float | None) -> dict[str, Any]:
    """`seconds=None` gives the untuned model, with the same preparation and rows."""
    import optuna_zoo as oz

    warnings.simplefilter("ignore")
    X, new_X, y, new_y = split(data, name, seed)
    budget = {"timeout": seconds} if seconds else {"n_trials": 1}
    options = {
        "task": "anomaly",
        "ensemble": part == "ensemble",
        "n_jobs": 1,
        "random_state": seed,
        "verbose": 0,
    }
    start = time.monotonic()
    search = oz.tune(model, X, y if part == "labelled" else None, **budget, **options)
    return {
        "seconds": time.monotonic() - start,
        "auc": roc_auc_score(new_y, -search.score_samples(new_X)),
        "family": search.best_family_,
        "trials": len(search.study_.trials),
    }


def peers(data: Path, name: str, seed: int, labelled: bool) -> dict[str, float]:
    """With labels they learn from the normal rows. The forest's figure is a mean over its seeds."""
    from pyod.models.ecod import ECOD

    X, new_X, y, new_y = (each.to_numpy() for each in split(data, name, seed))
    X = X[y == 0] if labelled else X
    forests = (IsolationForest(random_state=each).fit(X) for each in range(PEER_SEEDS))
    return {
        "forest": np.mean([roc_auc_score(new_y, -forest.score_samples(new_X)) for forest in forests]),
        "ECOD": roc_auc_score(new_y, ECOD().fit(X).decision_function(new_X)),
    }


def large(data: Path, model: str, rows: int, seconds: float) -> dict[str, float]:
    import optuna_zoo as oz

    X = load(data, "flights_large", rows)[0]
    start = time.monotonic()
    search = oz.tune(model, X, task="anomaly", timeout=seconds, n_jobs=1, random_state=0, verbose=0)
    middle = time.monotonic()
    search.predict(X)
    return {
        "tune s": middle - start,
        "predict s": time.monotonic() - middle,
        "trials": len(search.study_.trials),
    }


def show_auto(store: Store, args: Any, names: list[str], part: str) -> None:
    ours = store.map(partial(tuned, args.data), [(n, args.seed, "auto", part, args.seconds) for n in names])
    theirs = store.map(partial(peers, args.data), [(n, args.seed, part == "labelled") for n in names])
    table = pd.DataFrame([a | b for a, b in zip(theirs.values(), ours.values(), strict=True)], names)
    gain = table.auc - table.forest
    print(f'\n"auto", {part}, {args.seconds:g} s\n\n{table.round(3).to_string()}\n')
    print(
        f"mean AUC {table.auc.mean():.3f}, forest {table.forest.mean():.3f}, ECOD {table.ECOD.mean():.3f}; "
        f"gain {gain.mean():+.3f} ± {gain.sem():.3f}, ahead on {(gain > 0).sum()} of {len(gain)}"
    )


def show_families(store: Store, args: Any, names: list[str]) -> None:
    import optuna_zoo as oz

    rows = {}
    for family in oz.list_families("anomaly"):
        keys = [
            (n, args.seed, family, "labelled", seconds) for seconds in (None, args.seconds) for n in names
        ]
        aucs = [result["auc"] for result in store.map(partial(tuned, args.data), keys).values()]
        default, best = np.reshape(aucs, (2, -1))
        rows[family] = {
            "default": default.mean(),
            "tuned": best.mean(),
            "worst change": (best - default).min(),
        }
    print(f"\nEach family with labels, {args.seconds:g} s, mean AUC on {len(names)} sets\n")
    print(pd.DataFrame(rows).T.round(3).to_string())


def show_scale(store: Store, args: Any) -> None:
    rows, table = 30_000 if args.quick else 300_000, {}
    for model in QUADRATIC:
        job = (model, rows, args.seconds)
        result, peak = store.get(("scale", *job), partial(watched, large, args.data, *job))
        table[model] = result | {"peak MB": peak}
    print(f"\n{rows:,} rows without labels, timeout={args.seconds:g}; predict answers for all of them\n")
    print(pd.DataFrame(table).T.round(1).to_string())


def main() -> None:
    parser = options(__doc__, quick="every eighth set, and 30,000 rows for scale")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=10.0, help="the timeout of each search")
    parser.add_argument("--half", action="store_true", help="every second set")
    parser.add_argument("--seed", type=int, default=1, help="of the split; detector_prior.py learns from 0")
    args = parser.parse_args()
    catalog = pd.read_csv(args.data / "catalog.csv", index_col="name")
    names = list(catalog.query("task == 'anomaly'").index[:: 8 if args.quick else 2 if args.half else 1])
    store = Store("anomaly", args.minutes)
    for part in args.parts:
        if part == "families":
            show_families(store, args, names)
        elif part == "scale":
            show_scale(store, args)
        else:
            show_auto(store, args, names, part)


if __name__ == "__main__":
    main()
