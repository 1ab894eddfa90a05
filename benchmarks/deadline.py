"""Overshoot of a 10 s timeout, the gain from a second core, and time and memory as the rows grow.

python benchmarks/deadline.py --data path/to/data [--quick]
"""

import multiprocessing
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from datasets import load
from store import Store, options

TIMEOUT = 10


def _problem(data: Path, family: str, name: str) -> tuple[Any, Any, str]:
    """The table, made into a problem of the family's first task."""
    from optuna_zoo.families import family_named

    X, y, _ = load(data, name)
    task, positive = next(iter(family_named(family).estimators)), y == y.value_counts().index[-1]
    numbers = X.select_dtypes("number")
    if family in ("lstm", "rnn"):
        X = numbers
    elif family == "string_svm":
        X = X.select_dtypes(exclude="number").astype(str).fillna("").agg(" ".join, axis=1)
    elif task == "survival":
        y = pd.DataFrame({"time": 1 + X.pop(numbers.columns[0]).abs(), "event": positive})
    elif task == "regression":
        y = positive.astype(float)
    elif task != "classification":
        y = positive.astype(int) if task == "anomaly" else None
    return X, y, task


def overshoot(data: Path, family: str, name: str) -> dict[str, float]:
    """A search, and its model's answers for one row and for many. A search that has no model has no rows."""
    import optuna_zoo as oz

    X, y, task = _problem(data, family, name)
    start = time.monotonic()
    try:
        search = oz.tune(family, X, y, task=task, timeout=TIMEOUT, random_state=0, verbose=0)
    except RuntimeError as error:
        print(f"{family}: {error}")
        return {"seconds": time.monotonic() - start, "rows": 0}
    seconds = time.monotonic() - start
    answer = search.transform if task == "reduction" else search.predict
    return {
        "seconds": seconds,
        "trials": sum(map(_counts, search.study_.trials)),
        "rows": len(search.final_rows_),
        "fell back": int(search.best_family_ == "fallback"),
        "ms for a row": 1000 * min(timeit.repeat(lambda: answer(X[:1]), number=1, repeat=5)),
        "ms for 2,000": 1000 * timeit.timeit(lambda: answer(X[:2000]), number=1),
    }


def _counts(trial: Any) -> bool:
    return trial.state.is_finished() and "interrupted" not in trial.user_attrs


def trials(data: Path, n_jobs: int, seconds: int, seed: int) -> int:
    import optuna_zoo as oz

    X, y, _ = load(data, "phoneme")
    search = oz.tune("svm", X, y, timeout=seconds, cv=5, n_jobs=n_jobs, random_state=seed, verbose=0)
    return sum(map(_counts, search.study_.trials))


def tuned(data: Path, family: str, rows: int) -> float:
    """The seconds of the untuned trial, in a search of three. Boosters get the plain 100 rounds."""
    import optuna_zoo as oz

    X, y, _ = load(data, "flights_large", rows)
    space = {} if family == "logistic" else {"n_estimators": 100}
    search = oz.tune(family, X, y, n_trials=3, cv=0.2, space=space, n_jobs=1, random_state=0, verbose=0)
    return sum(search.study_.trials[0].user_attrs[part] for part in ("fit_time", "score_time"))


def plain(data: Path, family: str, rows: int) -> float:
    """Imports only the one library, so that its memory is not flattered."""
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    X, y, _ = load(data, "flights_large", rows)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    if family == "lightgbm":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(n_jobs=1, verbose=-1)
    elif family == "xgboost":
        from xgboost import XGBClassifier

        model = XGBClassifier(n_jobs=1, enable_categorical=True)
    else:
        from sklearn import compose, linear_model, pipeline, preprocessing

        encoder = preprocessing.OneHotEncoder(max_categories=33, sparse_output=False)
        categories = (encoder, list(X.select_dtypes("category")))
        prepare = compose.make_column_transformer(categories, remainder=preprocessing.StandardScaler())
        model = pipeline.make_pipeline(prepare, linear_model.LogisticRegression())
    start = time.monotonic()
    with threadpool_limits(1):
        model.fit(X, pd.factorize(y)[0])
    return time.monotonic() - start


def watched(function: Any, *args: Any) -> tuple[Any, float]:
    """The result in a new process, and the peak megabytes of its tree, with shared pages counted once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        future, peak = executor.submit(function, *args), 0
        process = psutil.Process(multiprocessing.active_children()[0].pid)
        while not future.done():
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children(True)]))
            time.sleep(0.25)
        return future.result(), peak / 2**20


def main() -> None:
    import optuna_zoo as oz

    args = options(
        __doc__, quick="a smaller table, every second family, fewer rows and shorter searches"
    ).parse_args()
    store = Store("deadline-quick" if args.quick else "deadline", args.minutes)
    name = "adult" if args.quick else "flights_large"
    results = {
        family: store.get(("overshoot", name, family), partial(overshoot, args.data, family, name))
        for family in oz.list_families()[:: 2 if args.quick else 1]
    }
    print(f"timeout={TIMEOUT}, which promises a model within {1.1 * TIMEOUT + 2:g} s\n")
    print(pd.DataFrame(results).T.round(1).to_string())

    seconds, seeds = (15, 1) if args.quick else (30, 2)
    counts = [
        sum(store.get(("trials", n, s), partial(trials, args.data, n, seconds, s)) for s in range(seeds))
        for n in (1, 2)
    ]
    print(f"\nsvm trials on one and two cores: {counts}, {counts[1] / counts[0]:.2f} times\n")

    rows = {}
    for family in ("lightgbm", "xgboost", "logistic"):
        for n in (10_000, 50_000) if args.quick else (30_000, 300_000):
            ours, theirs = (
                store.get((f.__name__, family, n), partial(watched, f, args.data, family, n))
                for f in (tuned, plain)
            )
            rows[family, n] = {
                "trial s": ours[0],
                "plain s": theirs[0],
                "tune MB": ours[1],
                "plain MB": theirs[1],
            }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
