"""The benchmark tables."""

from pathlib import Path

import pandas as pd


def supervised(data: Path) -> pd.DataFrame:
    """The catalogue's rows for classification and regression, smallest first."""
    catalog = pd.read_csv(data / "catalog.csv", index_col="name")
    return catalog[catalog.task.isin(["binary", "multiclass", "regression"])].sort_values("rows")


def load(data: Path, name: str, rows: int | None = None) -> tuple[pd.DataFrame, pd.Series, str]:
    """`X`, `y` and the task; of at most `rows` random rows."""
    X = pd.read_parquet(data / f"{name}.parquet")
    if rows is not None and rows < len(X):
        X = X.sample(rows, random_state=0)
    regression = pd.read_csv(data / "catalog.csv", index_col="name").task[name] == "regression"
    return X, X.pop("target"), "regression" if regression else "classification"
