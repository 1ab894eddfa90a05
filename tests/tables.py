"""Generated data, and a quiet `tune`."""

import numpy as np
import pandas as pd

import optuna_zoo as oz


def tune(model, X=None, y=None, **options):
    defaults = {"n_trials": 4, "random_state": 0, "verbose": 0, "n_jobs": 1}
    if not isinstance(model, oz.Objective):
        defaults["preprocess"] = "plain"
    return oz.tune(model, X, y, **defaults | options)


def numeric_table(task="classification", rows=200, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    amount = 2 * X[:, 0] - X[:, 1] + X[:, 2] ** 2 / 2 + rng.normal(scale=0.5, size=rows)
    return X, amount if task == "regression" else (amount > np.median(amount)).astype(int)


def messy_table(task="classification", rows=240, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    town = rng.choice(["Zürich", "São Paulo", "Oslo", "Łódź"], rows)
    amount = 2 * size + 2 * (town == "Zürich") - 2 * (town == "Oslo") + rng.normal(scale=0.5, size=rows)
    gap = rng.random((3, rows)) < 0.1
    X = pd.DataFrame(
        {
            "customer_id": rng.permutation(rows),
            "size [m²]": size * 1000,
            "town": town,
            "a b": pd.Series(rng.integers(0, 9, rows), dtype="Int64").mask(gap[0]),
            "a_b": pd.Series(rng.random(rows) < 0.5, dtype="boolean").mask(gap[1]),
            '{"tier"}': pd.Categorical(np.where(gap[2], None, rng.choice(["x", "y"], rows))),
            7: pd.Timestamp("2020-01-01", tz="Europe/Oslo")
            + pd.to_timedelta(rng.integers(0, 9000, rows), "h"),
            "wait": pd.to_timedelta(rng.integers(0, 9000, rows), "s"),
            "note": [f"text {i}" for i in range(rows)],
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    return X, pd.Series(amount if task == "regression" else np.where(amount > 0, "yes", "no"))
