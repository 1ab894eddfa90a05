"""How often the summary says that nothing was learned, on shuffled labels and on the real ones.

    python benchmarks/verdicts.py [--quick]

Each search has a fixed number of trials on a table of 200 rows and 10 columns, of which two carry a
signal that explains half of the variance. Every case gets the same tables.
It takes under 3 minutes on one core.
"""

import argparse
import time

import numpy as np
import pandas as pd

import optuna_zoo as oz

ROWS, COLUMNS = 200, 10
CASES = {
    "ridge, RMSE": {"model": "ridge"},
    "logistic, log loss": {"model": "logistic", "task": "classification"},
    "logistic, ROC AUC": {"model": "logistic", "task": "classification", "scoring": "roc_auc"},
    "tree, accuracy, hold-out": {
        "model": "decision_tree",
        "task": "classification",
        "scoring": "accuracy",
        "cv": 0.4,
    },
    "tree, macro F1": {"model": "decision_tree", "task": "classification", "scoring": "f1_macro", "cv": 2},
    "blend, RMSE": {"model": ["ridge", "decision_tree"], "ensemble": True, "cv": 3},
}
RUNS = [("shuffled", 3, 20), ("shuffled", 60, 10), ("real", 10, 4)]  # The labels, trials and searches.


def says_nothing_was_learned(options: dict, labels: str, trials: int, seed: int) -> bool:
    rng = np.random.default_rng([seed, trials])
    X = rng.normal(size=(ROWS, COLUMNS))
    y = X[:, 0] + X[:, 1] / 2 + rng.normal(scale=1.1, size=ROWS)
    y = y > 0 if options.get("task") == "classification" else y
    y = rng.permutation(y) if labels == "shuffled" else y
    search = oz.tune(X=X, y=y, n_trials=trials, random_state=seed, n_jobs=1, verbose=0, **options)
    return "nothing was learned" in " ".join(str(search).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a quarter of the searches")
    part = 4 if parser.parse_args().quick else 1
    results = pd.DataFrame(
        {
            "case": case,
            "run": f"{labels}, {trials} trials",
            "said": says_nothing_was_learned(options, labels, trials, seed),
        }
        for labels, trials, searches in RUNS
        for case, options in CASES.items()
        for seed in range(searches // part)
    )
    results = pd.concat([results, results.assign(case="all")])
    counts = results.groupby(["case", "run"], sort=False).said.agg(
        lambda said: f"{said.sum()} of {len(said)}"
    )
    print(f'"Nothing was learned"\n\n{counts.unstack(sort=False)}\n\n{time.process_time():.0f} s of CPU')


if __name__ == "__main__":
    main()
