"""String and landmark SVMs on real data; the selector, PCA and MDS on data with a planted answer.

    python benchmarks/kernels.py --data DIR

It takes about 4 minutes.
"""

import time
from pathlib import Path

import numpy as np
from datasets import load
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from store import Store, options

import optuna_zoo as oz


def held_out(family: str, X, y, task: str, timeout: float) -> dict:
    """A timed search on three quarters of the rows, scored on the rest."""
    X, X_test, y, y_test = train_test_split(
        X, y, random_state=0, stratify=y if task != "regression" else None
    )
    start = time.perf_counter()
    search = oz.tune(family, X, y, task=task, timeout=timeout, random_state=0, verbose=0)
    middle = time.perf_counter()
    score = search.score(X_test, y_test)
    return {
        "score": score,
        "seconds": middle - start,
        "predict": time.perf_counter() - middle,
        "trials": len(search.study_.trials),
        "params": {
            k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in search.best_params_.items()
        },
    }


def selection(task: str, seed: int) -> list:
    """Of 30 columns the first 4 are informative: how many of those are kept, how many in all, and seconds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 30))
    amount = X[:, :4] @ [2, -1.5, 1, 1] + rng.normal(size=400)
    model, y = (Ridge(), amount) if task == "regression" else (LogisticRegression(), amount > 0)
    start = time.perf_counter()
    kept = oz.estimators.GeneticFeatureSelector(model, random_state=seed).fit(X, y).get_support()
    return [int(kept[:4].sum()), int(kept.sum()), time.perf_counter() - start]


def found_rank(family: str, rank: int, seed: int) -> int:
    """40 columns whose spreads differ tenfold, with the same noise in each."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(rank, 40)) * np.geomspace(0.3, 3, 40)
    X = rng.normal(size=(250, rank)) @ loadings + rng.normal(scale=0.3, size=(250, 40))
    return oz.tune(family, X, n_trials=15, n_jobs=1, random_state=seed, verbose=0).best_params_[
        "n_components"
    ]


def real_data(store: Store, data: Path, share: float) -> None:
    letters, junctions, _ = load(data, "splice")
    strings = letters.astype(str).agg("".join, axis=1).tolist()
    large = load(data, "protein")
    jobs = [
        ("splice", "string_svm", (strings, junctions, "classification"), 100 * share),
        ("protein", "landmark_svm", large, 40 * share),
        ("protein", "svm", large, 40 * share),
    ]
    print("| Data | Family | Timeout | Test accuracy or R² | Seconds | Trials | Seconds to predict | Best |")
    print("|---" * 8 + "|")
    for name, family, problem, timeout in jobs:
        r = store.get((name, family, timeout), lambda f=family, p=problem, t=timeout: held_out(f, *p, t))
        print(
            f"| {name} | `{family}` | {timeout:g} | {r['score']:.3f} | {r['seconds']:.0f} | {r['trials']} "
            f"| {r['predict']:.2f} | {r['params']} |"
        )


def planted_data(store: Store, seeds: range) -> None:
    print("\n| Selector | Runs that keep all 4 | Columns kept | Mean seconds |\n|---|---|---|---|")
    for task in ("classification", "regression"):
        found, kept, seconds = np.array(
            list(store.map(selection, [(task, seed) for seed in seeds]).values())
        ).T
        print(
            f"| {task} | {np.sum(found == 4)} of {len(seeds)} | {kept.min():.0f} to {kept.max():.0f} "
            f"| {seconds.mean():.1f} |"
        )
    print("\n| Family | Planted rank | Found in 15 trials |\n|---|---|---|")
    for family in ("pca", "mds"):
        for rank in (2, 5, 10):
            found = store.map(found_rank, [(family, rank, seed) for seed in seeds[:4]])
            print(f"| `{family}` | {rank} | {', '.join(map(str, found.values()))} |")


def main() -> None:
    args = options(__doc__, "a quarter of the time, and one seed").parse_args()
    store = Store("kernels", args.minutes)
    real_data(store, args.data, 0.25 if args.quick else 1.0)
    planted_data(store, range(1 if args.quick else 10))


if __name__ == "__main__":
    main()
