"""Anomaly detection through `tune`: with a few labels, all and none, family by family, and on 300,000 rows.

python benchmarks/anomaly.py --data path/to/data [--parts few labelled unlabelled ensemble families scale]

A third of each set is held out, stratified. Each search has one core, and the cores take a search each.
The peers have no time limit, so `--peers-only` can store their runs while the machine is busy.
"""

import time
import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anomaly_peers import best_f1, few_label_peers, label_free_peers, labelled_peers
from datasets import load, tidy
from deadline import watched
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import train_test_split
from store import Store, options

PARTS = ("few", "labelled", "unlabelled", "ensemble", "families", "scale")
QUADRATIC = ("parzen", "lof", "one_class_svm", "svdd", "dbscan", "knn_distance", "auto")
KNOWN = ("5", "5+6", "10", "10+6", "50", "50+6")  # Known anomalies, plus known normal rows.
FEW_ROWS = 3000  # A side, for every method: XGBOD fits eleven one-class SVMs.


def with_rare_class(X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """A table of classes as ADBench would have it: one smaller class, thinned to 5% of the rows."""
    sizes = y.value_counts()
    rare = y == sizes.index[1 + seed % min(len(sizes) - 1, 3)]
    kept = y[rare].sample(min(rare.sum(), (~rare).sum() // 19), random_state=seed).index.union(y.index[~rare])
    X = pd.get_dummies(X, dtype=float).astype(float)
    return X.fillna(X.median()).loc[kept], rare[kept].astype(int)


def split(data: Path, name: str, seed: int, most: int | None = None) -> list[np.ndarray]:
    X, y, _ = load(data, name)
    if not name.startswith("ad_"):
        X, y = with_rare_class(X, y, seed)
    sides = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)
    return [side.to_numpy(float)[:most] for side in sides]


def few_labels(y: np.ndarray, known: str, seed: int) -> np.ndarray:
    """`y` with gaps. A set with fewer anomalies than `known` asks for shows them all."""
    anomalies, _, normals = known.partition("+")
    order, labels = np.random.default_rng(seed).permutation(len(y)), np.full(len(y), np.nan)
    labels[order[y[order] == 1][: int(anomalies)]] = 1
    labels[order[y[order] == 0][: int(normals or 0)]] = 0
    return labels


def tuned(data: Path, name: str, seed: int, model: str, part: str, seconds: float | None) -> dict[str, Any]:
    """`part` may be one of `KNOWN`. `seconds=None` gives the untuned model, with the same preparation."""
    import optuna_zoo as oz

    warnings.simplefilter("ignore")
    X, new_X, y, new_y = split(data, name, seed, FEW_ROWS if part in KNOWN else None)
    labels = few_labels(y, part, seed) if part in KNOWN else y if part == "labelled" else None
    budget = {"timeout": seconds} if seconds else {"n_trials": 1}
    quiet = {"n_jobs": 1, "random_state": seed, "verbose": 0}
    start = time.monotonic()
    search = oz.tune(model, X, labels, task="anomaly", ensemble=part == "ensemble", **budget, **quiet)
    spent = time.monotonic() - start
    scores = search.score_samples(new_X)
    flagged = scores < search.best_estimator_.offset_
    clean = {}
    if part == "unlabelled":
        fitted = oz.tune(model, X[y == 0], task="anomaly", **budget, **quiet)
        clean["after a clean fit"] = (fitted.predict(new_X[new_y == 0]) == -1).mean()
    return clean | {
        "auc": roc_auc_score(new_y, -scores),
        "F1": f1_score(new_y, flagged),
        "best F1": best_f1(new_y, -scores),
        "false alarms": flagged[new_y == 0].mean(),
        "family": search.best_family_,
        "trials": len(search.study_.trials),
        "seconds": spent,
    }


def peers(data: Path, name: str, seed: int, part: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, new_X, y, new_y = split(data, name, seed, FEW_ROWS if part == "few" else None)
    if part == "few":  # They take unknown rows as normal, so known normal rows tell them nothing.
        labels = {known: few_labels(y, known, seed) == 1 for known in KNOWN if "+" not in known}
        return few_label_peers(X, labels, new_X, new_y)
    return labelled_peers(X, y, new_X, new_y) if part == "labelled" else label_free_peers(X, new_X, new_y)


def show_auto(store: Store, args: Namespace, names: list[str], part: str) -> None:
    kind = "few" if part in KNOWN else "labelled" if part == "labelled" else "unlabelled"
    peer_store, compute = Store("anomaly_peers", args.minutes), partial(peers, args.data)
    runs = [peer_store.get(key := (n, args.seed, kind), partial(compute, *key)) for n in names]
    theirs = pd.DataFrame([run[part.partition("+")[0]] if kind == "few" else run for run in runs], names)
    title = f"{part} known" if kind == "few" else part
    if args.peers_only:
        print(f"{title}: {theirs.mean().round(3).to_dict()}")
        return
    keys = [(n, args.seed, "auto", part, args.seconds) for n in names]
    ours = pd.DataFrame(list(store.map(partial(tuned, args.data), keys).values()), names)
    print(f'\n"auto", {title}, {args.seconds:g} s\n\n{theirs.join(ours).round(3).to_string()}\n')
    gains = theirs.rsub(ours.auc, axis=0)
    summary = {"AUC": theirs.mean(), "our gain": gains.mean(), "±": gains.sem(), "ahead": (gains > 0).sum()}
    print(pd.DataFrame(summary).round(3).to_string())
    mean = ours.mean(numeric_only=True)
    print(
        f"ours: AUC {mean.auc:.3f}; F1 {mean.F1:.3f}, {mean.F1 / mean['best F1']:.0%} of the best cut's; "
        f"{mean['false alarms']:.1%} of the normal rows flagged; {len(ours)} sets"
    )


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


def show_families(store: Store, args: Namespace, names: list[str]) -> None:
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


def show_scale(store: Store, args: Namespace) -> None:
    rows, table = 30_000 if args.quick else 300_000, {}
    for model in QUADRATIC:
        job = (model, rows, args.seconds)
        result, peak = store.get(("scale", *job), partial(watched, large, args.data, *job))
        table[model] = result | {"peak MB": peak}
    print(f"\n{rows:,} rows without labels, timeout={args.seconds:g}; predict answers for all of them\n")
    print(pd.DataFrame(table).T.round(1).to_string())


def main() -> None:
    parser = options(__doc__, quick="every eighth set, 3 s a search, and 30,000 rows for scale")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, help="the timeout of each search; 10 by default")
    parser.add_argument("--half", action="store_true", help="every second set")
    parser.add_argument(
        "--made", action="store_true", help="sets made from the reporting half's tables of classes"
    )
    parser.add_argument("--sets", nargs="+", help="these sets only, such as ad_cardio")
    parser.add_argument("--known", nargs="+", choices=KNOWN, default=KNOWN, help="anomalies+normal rows")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="of the split; detector_prior.py learns from 0")
    args = parser.parse_args()
    args.seconds = args.seconds or (3.0 if args.quick else 10.0)
    catalog = pd.read_csv(args.data / "catalog.csv", index_col="name")
    names = list(catalog.query("task == 'anomaly'").index[:: 8 if args.quick else 2 if args.half else 1])
    if args.made:
        names = list(tidy(args.data).query("half == 'reporting' and task != 'regression'").index)
    names = args.sets or names
    store = Store("anomaly", args.minutes)
    for part in args.parts:
        if part == "families":
            show_families(store, args, names)
        elif part == "scale":
            show_scale(store, args)
        else:
            for each in args.known if part == "few" else [part]:
                show_auto(store, args, names, each)


if __name__ == "__main__":
    main()
