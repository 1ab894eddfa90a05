"""The containers that `X` comes in, and how their rows and columns are picked."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._text import some
from optuna_zoo._types import Table
from optuna_zoo.data.frames import to_pandas


def is_frame(X: object) -> TypeGuard[pd.DataFrame]:
    """Of pandas, or of a library like it."""
    return hasattr(X, "columns") and hasattr(X, "shape")


def as_rows(X: Table) -> Table:
    """One record, as a dict of values or a Series, as a table of one row; any other `X` as it is."""
    if sparse.issparse(X):  # One sparse format is a dict.
        return X
    if isinstance(X, pd.Series):
        return pd.DataFrame([X.tolist()], columns=X.index)
    if isinstance(X, Mapping) and X and not any(map(pd.api.types.is_list_like, X.values())):
        return pd.DataFrame([list(X.values())], columns=pd.Index(list(X), tupleize_cols=False))
    return X


def one_record(
    X: Table, names: Sequence[Hashable] | None, width: int, wanted: Sequence[int]
) -> list[Any] | None:
    """The cells of the training columns `wanted`, if `X` is one row of plain values that has them all."""
    X = X[0] if isinstance(X, list) and len(X) == 1 and isinstance(X[0], dict) else X
    if isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2 and len(X) == 1:
        row = X.to_numpy(object)[0] if isinstance(X, pd.DataFrame) else X[0]
        record = [row[place] for place in locate_columns(X, names, width, wanted, len(row))]
    elif type(X) is dict and names is not None and len(set(names)) == width:
        record = [X.get(names[place], X) for place in wanted]  # A missing cell is no scalar.
    else:
        return None
    return record if all(map(pd.api.types.is_scalar, record)) else None


def indexable(X: Any) -> Table:
    """`X` in a container whose rows can be picked, with its values untouched."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, dict):
        return pd.DataFrame(as_rows(X))
    if isinstance(X, list | tuple):
        return list(X)
    if hasattr(X, "column_names"):
        return X.to_pandas()
    if hasattr(X, "shape") or hasattr(X, "__array__"):
        return X if hasattr(X, "__getitem__") and not isinstance(X, np.matrix) else np.asarray(X)
    raise TypeError(
        f"X must be a table (pandas, Polars, NumPy or SciPy sparse), not {type(X).__name__}. "
        "Load or collect it first."
    )


def n_rows(X: Table) -> int:
    return len(X) if isinstance(X, list) else int(X.shape[0])


def shape_of(X: Table) -> tuple[int, ...]:
    if not isinstance(X, list):
        return tuple(X.shape)
    return (len(X), len(X[0])) if X and isinstance(X[0], list | tuple | dict | np.ndarray) else (len(X),)


def take(X: Any, rows: np.ndarray) -> Any:
    if X is None:
        return None
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def random_rows(X: Table, most: int) -> np.ndarray:
    """The positions of up to `most` rows, shuffled in the same way at every call."""
    return np.random.default_rng(0).permutation(n_rows(X))[:most]


def copied(X: Table) -> Table:
    """A copy for a model that may write into its input."""
    return X.copy() if hasattr(X, "copy") else copy.copy(X)


def as_table(X: Table) -> Any:
    """`X` as a pandas frame, or as a CSR matrix of floats when it is sparse."""
    X = indexable(X)
    if is_frame(X):
        X = to_pandas(X)
        if X.shape[1] and all(
            isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in X.dtypes
        ):
            X = X.sparse.to_coo()
    elif isinstance(X, list) and X and isinstance(X[0], dict):
        X = pd.DataFrame(X)
    elif not sparse.issparse(X):
        X = np.array(X, dtype=object) if isinstance(X, list) else np.asarray(X)
        if X.dtype.names:
            X = pd.DataFrame(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {X.shape}. Reshape your data: "
            "df[['name']] or X.reshape(-1, 1) for one column, df.iloc[[i]] or X.reshape(1, -1) for one row."
        )
    if not sparse.issparse(X):
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False).infer_objects()
    matrix = sparse.csr_matrix(X, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()  # XGBoost reads a stored zero and an absent one differently.
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)


def column_names(X: Table) -> list[Hashable] | None:
    """The names that the user gave the columns, if any."""
    X = indexable(X)
    if isinstance(X, list) and X and isinstance(X[0], dict):
        return list(dict.fromkeys(key for row in X for key in row))
    names = list(X.columns) if is_frame(X) else getattr(getattr(X, "dtype", None), "names", None)
    return None if names is None else list(names)


def locate_columns(
    X: Table, names: Sequence[Hashable] | None, width: int, wanted: Sequence[int], found_width: int
) -> list[int]:
    """Where the training columns `wanted` are in `X`: by name if both sides have names, else by place."""
    found = column_names(X)
    if names is None or found is None or found == list(names):
        if found_width != width:
            raise ValueError(
                f"X has {found_width} features, but ZooSearchCV is expecting {width} features as input."
            )
        return list(wanted)
    places = {name: place for place, name in enumerate(found)}
    if missing := [names[i] for i in wanted if names[i] not in places]:
        raise ValueError(f"X lacks columns that the model was fitted on: {some(missing)}.")
    repeated = {name for side in (found, names) for name in pd.Index(side)[pd.Index(side).duplicated()]}
    if clashes := sorted({names[i] for i in wanted} & repeated, key=str):
        raise ValueError(
            f"Several columns are named {some(clashes)}, so they cannot be matched by name. "
            "Pass the same columns in the same order as at fit, or rename them."
        )
    return [places[names[i]] for i in wanted]
