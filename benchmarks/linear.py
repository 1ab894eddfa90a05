"""50 trials of ridge and lasso on 20,000 rows of 100 columns, beside a loop of `cross_val_score`.

    python benchmarks/linear.py

It takes under a minute, so it has no quick mode and stores nothing.
"""

import time

import numpy as np
from sklearn.datasets import make_regression
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import optuna_zoo as oz


def compare(model: type, X: np.ndarray, y: np.ndarray, preprocess: bool | str) -> str:
    start = time.perf_counter()
    search = oz.tune(
        model, X, y, n_trials=50, cv=5, preprocess=preprocess, n_jobs=1, random_state=0, verbose=0
    )
    middle = time.perf_counter()
    scores = []
    for params in search.cv_results_["params"]:
        plain = make_pipeline(StandardScaler(), model(**params)) if preprocess else model(**params)
        scores.append(
            cross_val_score(plain, X, y, cv=search.splits_, scoring="neg_root_mean_squared_error").mean()
        )
    ours, loop = middle - start, time.perf_counter() - middle
    gap = np.abs(search.cv_results_["mean_test_score"] - scores).max()
    return (
        f"tune {ours:.2f} s, loop {loop:.1f} s: {loop / ours:.1f} times; scores differ by at most {gap:.0e}"
    )


def main() -> None:
    X, y = make_regression(20_000, 100, n_informative=20, noise=20, random_state=0)
    with threadpool_limits(1):
        compare(Ridge, X, y, "plain")  # Both sides load their modules, and claim their memory.
        for model in (Ridge, Lasso):
            for preprocess in ("plain", False):
                print(f"{model.__name__}, preprocess={preprocess}: {compare(model, X, y, preprocess)}")


if __name__ == "__main__":
    main()
