"""Generated tables, for classification or regression."""

import numpy as np
import pandas as pd


def numeric_table(
    task: str = "classification", rows: int = 200, columns: int = 5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns, of which the first three decide the target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    amount = 2 * X[:, 0] - X[:, 1] + X[:, 2] ** 2 / 2 + rng.normal(scale=0.5, size=rows)
    return X, amount if task == "regression" else (amount > np.median(amount)).astype(int)


def messy_table(
    task: str = "classification", rows: int = 240, seed: int = 0
) -> tuple[pd.DataFrame, pd.Series]:
    """Every kind of column, with gaps and awkward names."""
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
            '{"tier"}': pd.Categorical(pd.Series(rng.choice(["x", "y"], rows)).mask(gap[2])),
            7: pd.Timestamp("2020-01-01", tz="Europe/Oslo")
            + pd.to_timedelta(rng.integers(0, 9000, rows), "h"),
            "wait": pd.to_timedelta(rng.integers(0, 9000, rows), "s"),
            "note": [f"text {i}" for i in range(rows)],
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    return X, pd.Series(amount if task == "regression" else np.where(amount > 0, "yes", "no"))


def uneven_table(task: str, rows: int = 400) -> tuple[pd.DataFrame, pd.Series]:
    """Uneven classes and categories of several sizes, so that every conditional parameter is in the space."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 5))).add_prefix("x")
    few, many = rng.integers(0, 3, rows), rng.integers(0, 8, rows)
    amount = X.x0 + X.x1 * X.x2 + np.sin(many * 2) + 2 * ((few + many) % 2) + rng.normal(scale=0.5, size=rows)
    X["few"], X["many"] = pd.Categorical(few), pd.Categorical(many)
    return X, amount if task == "regression" else amount > amount.quantile(0.7)
