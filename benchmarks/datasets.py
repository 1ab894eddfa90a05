"""The benchmark tables, and which of them choices may be made on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

HALVES = ("learning", "reporting")
_TIDY = ["binary", "multiclass", "regression"]
# The catalogues use these words for tables whose neighbouring rows are alike.
_NEIGHBOURS_ALIKE = "time-ordered|neighbouring|random split flatters"
_BLOCKS = 60
_OWN_BLOCKS = {"vowel_deterding": 15}  # One for each speaker.


class Split(NamedTuple):
    """Training and test rows. `groups` is None unless the catalogue says that neighbouring rows are alike."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    test_X: pd.DataFrame
    test_y: np.ndarray
    task: str


def _catalog(data: Path) -> pd.DataFrame:
    folders = [folder for folder in (data, data / "more") if (folder / "catalog.csv").exists()]
    return pd.concat(pd.read_csv(f / "catalog.csv", index_col="name").assign(folder=f) for f in folders)


def tidy(data: Path) -> pd.DataFrame:
    """The catalogues' rows for classification and regression, smallest first, each with its `half`.

    The 24 tables of the main folder have shaped the package, so they all belong to the learning half. So do
    three in ten of those in `more/`, spread evenly over the tasks and sizes. The other 42 are for reports.
    """
    tables = _catalog(data).query(f"task in {_TIDY}").sort_values(["task", "rows", "name"])
    more = tables.index[tables.folder != data]
    reporting = more[~np.isin(np.arange(len(more)) % 10, (1, 4, 8))]
    tables["half"] = np.where(tables.index.isin(reporting), "reporting", "learning")
    return tables.sort_values(["rows", "name"])


def half(data: Path, which: str) -> list[str]:
    """The names of the tables of one of `HALVES`, smallest first."""
    return list(tidy(data).query(f"half == {which!r}").index)


def supervised(data: Path) -> pd.DataFrame:
    """The tidy tables of the main folder, smallest first."""
    tables = tidy(data)
    return tables[tables.folder == data]


def load(data: Path, name: str, rows: int | None = None) -> tuple[pd.DataFrame, pd.Series, str]:
    """`X`, `y` and the task; of at most `rows` random rows."""
    entry = _catalog(data).loc[name]
    X = pd.read_parquet(entry.folder / f"{name}.parquet")
    if rows is not None and rows < len(X):
        X = X.sample(rows, random_state=0)
    return X, X.pop("target"), "regression" if entry.task == "regression" else "classification"


def held_out(data: Path, name: str, seed: int = 0, rows: int | None = None) -> Split:
    """About a third of the rows as a test set, and at most `rows` of the others to train on.

    Rows with equal columns stay on one side. So do blocks of consecutive rows, where those are alike.
    """
    X, target, task = load(data, name)
    classes, rng = task == "classification", np.random.default_rng(seed)
    y = pd.factorize(target, sort=True)[0] if classes else target.to_numpy(float)
    in_blocks = _catalog(data).notes.str.contains(_NEIGHBOURS_ALIKE, na=False)[name]
    if in_blocks:
        groups = np.arange(len(y)) * _OWN_BLOCKS.get(name, _BLOCKS) // len(y)
    else:
        groups = pd.factorize(pd.util.hash_pandas_object(X, index=False))[0]
    # Taking every third group, in the order of their classes, stratifies the split.
    labels = y[np.unique(groups, return_index=True)[1]] * classes
    is_test = np.isin(groups, np.lexsort((rng.random(len(labels)), labels))[1::3])
    train = rng.permutation(np.flatnonzero(~is_test))[:rows]
    test = np.flatnonzero(is_test & np.isin(y, y[train]) if classes else is_test)
    X_train, X_test = (X.iloc[part].reset_index(drop=True) for part in (train, test))
    return Split(X_train, y[train], groups[train] if in_blocks else None, X_test, y[test], task)
