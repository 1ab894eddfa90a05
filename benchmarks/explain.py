"""How fast and how exact `explain` is on a blend, beside SHAP's permutation explainer.

    python benchmarks/explain.py --data FOLDER [--quick]

Both estimate the Shapley values against all training rows. The reference is a long plain estimate of those
for a few test rows, and its own variance is taken off both errors. An error is the root mean square over the
cells, as a share of the reference's. SHAP's squared error falls in proportion to its time, which goes with
its background rows. That gives the time that it would need to match our error. Times are CPU seconds.
"""

import time
from functools import partial

import datasets
import numpy as np
import pandas as pd
import shap
from store import Store, options

import optuna_zoo as oz
from optuna_zoo.model.explaining.members import members_of

TABLES = ["concrete", "california_housing", "kc_house"]
ROWS = 100
CHECKED_ROWS = 5
TRAINING_ROWS = 5000
SEARCH_SECONDS = 15
REFERENCE_SECONDS = 15
SHAP_BACKGROUND = 25


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def on_row_numbers(model, table):
    """The model as a function of numbers, as SHAP needs it: a cell is the row of `table` that holds it."""

    def predict(sources):
        columns = {name: table[name].array[sources[:, i].astype(int)] for i, name in enumerate(table)}
        return model.predict(pd.DataFrame(columns))

    return predict


def reference(predict, rows, training_rows, width, rng):
    """The mean of pairs of opposite walks from random training rows, and its variance."""
    pairs, end = [], time.process_time() + REFERENCE_SECONDS
    while time.process_time() < end:
        steps = rng.random((len(rows), 20, width)).argsort(axis=2)
        steps = np.stack([steps, width - 1 - steps])
        is_own = steps[..., None, :] < np.arange(width + 1)[:, None]
        starts = rng.choice(training_rows, (len(rows), 20, 1, 1))
        sources = np.where(is_own, rows[:, None, None, None], starts)
        changes = np.diff(predict(sources.reshape(-1, width)).reshape(sources.shape[:-1]))
        pairs.append(np.take_along_axis(changes, steps, axis=3).mean(axis=0))
    pairs = np.concatenate(pairs, axis=1)
    return pairs.mean(axis=1), pairs.var(axis=1, ddof=1).mean() / pairs.shape[1]


def first_rows(table):
    """For each cell, the first row with its value, so that SHAP can skip the cells that do not change."""
    codes = [pd.factorize(table[name], use_na_sentinel=False)[0] for name in table]
    return np.column_stack([np.unique(each, return_index=True)[1][each] for each in codes]).astype(float)


def by_shap(predict, row, training_rows, rng):
    """One pair of walks from each of some random training rows, which is SHAP's best use of its time."""
    background = rng.choice(training_rows, SHAP_BACKGROUND, replace=False)
    explainer = shap.PermutationExplainer(predict, background, seed=0)
    return explainer(row[None], max_evals=2 * len(row) + 1, silent=True).values[0]


def measure(data, name):
    split, rng = datasets.held_out(data, name, rows=TRAINING_ROWS), np.random.default_rng(0)
    options = {"timeout": SEARCH_SECONDS, "ensemble": True, "random_state": 0, "verbose": 0}
    model = oz.tune("auto", split.X, split.y, task="regression", **options).best_estimator_
    asked = split.test_X.sample(ROWS, random_state=0)
    ours, seconds = timed(lambda: model.explain(asked))

    table, width = pd.concat([asked, split.X]), asked.shape[1]
    predict, cells = on_row_numbers(model, table), first_rows(table)
    rows, training_rows = np.arange(CHECKED_ROWS), ROWS + np.arange(len(split.X))
    truth, noise = reference(predict, rows, training_rows, width, rng)
    by_shap(lambda X: X.sum(axis=1), cells[0], cells[ROWS:], rng)  # SHAP compiles at its first call.
    theirs, their_seconds = timed(
        lambda: np.array(
            [[by_shap(predict, cells[row], cells[ROWS:], rng) for row in rows] for _ in range(2)]
        )
    )
    their_seconds *= ROWS / CHECKED_ROWS / 2

    def error(values):
        """The reference cannot show an error far below its own, so a quarter of its variance is the least."""
        return float(np.sqrt(max(np.mean((values - truth) ** 2) - noise, noise / 4) / np.mean(truth**2)))

    our_error, their_error = error(ours.to_numpy()[:CHECKED_ROWS]), error(theirs)
    return {
        "table": name,
        "columns": width,
        "models": len(list(members_of(model))),
        "seconds": seconds,
        "error": our_error,
        "shap_seconds": their_seconds,
        "shap_error": their_error,
        "reference_error": float(np.sqrt(noise / np.mean(truth**2))),
        "times_faster": their_seconds * (their_error / our_error) ** 2 / seconds,
    }


def main():
    parser = options(__doc__, "only the first table")
    parser.add_argument("--sets", nargs="+", default=TABLES, help="the tables")
    args = parser.parse_args()
    store, names = Store("explain", args.minutes), args.sets[: 1 if args.quick else None]
    results = [store.get([name], partial(measure, args.data, name)) for name in names]
    print(f"{ROWS} rows of a blend. times_faster is at the same error.")
    print(pd.DataFrame(results).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
