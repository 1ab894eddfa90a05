"""`X` and all that has a value for each of its rows, checked against each other."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from optuna_zoo._text import count, did_you_mean
from optuna_zoo._types import Params, ReadOnlyParams, Table, Target, Vector
from optuna_zoo.data.copies import find_copies, ties
from optuna_zoo.data.frames import to_pandas
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.order import Gap, time_in_gaps, time_ranks
from optuna_zoo.data.schema import Roles, Schema
from optuna_zoo.data.table import as_table, column_names, indexable, is_frame, n_rows, shape_of, take
from optuna_zoo.data.target import unified

_HEAD_ROWS = 20  # Enough to rule out most columns.


@dataclass(frozen=True)
class Rowset:
    """Rows to fit a model on, not yet prepared.

    Attributes:
        y: It may be None, have gaps or have several columns.
        inner: Splits these rows, for a model that validates inside them.
        fit_params: Further arguments for the model's `fit`.
        positions: Where the rows are in the user's `X`. None if they are all of it, in order.
        schema: How these rows are read, in place of the schema of the model's preparation.
    """

    X: Table
    y: Any
    weights: np.ndarray | None = None
    inner: InnerSplitter = field(default_factory=InnerSplitter)
    fit_params: ReadOnlyParams = field(default_factory=dict)
    positions: np.ndarray | None = None
    schema: Schema | None = None

    def part(self, rows: np.ndarray) -> "Rowset":
        size = n_rows(self.X)
        if len(rows) == size and np.array_equal(rows, np.arange(size)):
            return self
        return Rowset(
            take(self.X, rows),
            take(self.y, rows),
            take(self.weights, rows),
            self.inner.part(rows),
            cut_params(self.fit_params, rows, size),
            rows if self.positions is None else self.positions[rows],
            self.schema,
        )


def cut_params(params: ReadOnlyParams, rows: np.ndarray, size: int) -> Params:
    """`params`, with those that have a value for each of `size` rows cut to `rows`."""

    def cut(value: Any) -> Any:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return take(indexable(value), rows) if shape[:1] == (size,) else value

    return {name: cut(value) for name, value in params.items()}


@dataclass(frozen=True)
class Dataset:
    """All the rows of a search.

    Attributes:
        labels: `y` as the user gave it: it may be None, have gaps or have several columns.
        y: At first the same. A task replaces it by what the folds are scored against.
        groups: Codes for the user's groups.
        known: Where the label is known, once the gaps in `y` have been filled in.
        copies: The first row that each row is a copy of, or itself. None if there are no copies to speak of.
        inner: What ties the rows together: their groups and copies, and their order in time.
        weight_unit: Models get the weights divided by this. Scorers get them as they are.
        score_params: The metadata that scorers ask for.
        roles: The columns of `X` that hold the time and the groups.
        ranked_labels: The categories of an ordered categorical `y`, lowest first.
        schema: Outside a search, how the table is read.
    """

    X: Table
    y: Any
    labels: Any
    groups: np.ndarray | None
    weights: np.ndarray | None
    y_is_categorical: bool
    copies: np.ndarray | None
    inner: InnerSplitter
    fit_params: ReadOnlyParams
    known: np.ndarray | None = None
    weight_unit: float = 1.0
    score_params: ReadOnlyParams = field(default_factory=dict)
    roles: Roles = Roles()  # noqa: RUF009 (it is a tuple)
    ranked_labels: tuple[Hashable, ...] = ()
    schema: Schema | None = None

    @classmethod
    def check(
        cls,
        X: Table,
        y: "Vector | Table | None",
        groups: "Vector | None" = None,
        sample_weight: "Vector | None" = None,
        time: "Vector | str | None" = None,
        fit_params: ReadOnlyParams | None = None,
        columns: Mapping[Any, str] | None = None,
        gap: Gap | None = None,
    ) -> "Dataset":
        X, y = split_target(indexable(X), y)
        if n_rows(X) < 2:
            raise ValueError(f"X has {count(n_rows(X), 'sample')}, too few to validate a model on.")
        data = cls.read(X, y, groups, sample_weight, time, fit_params, columns, gap)
        _refuse_copy_of_target(X, y, data.labels)
        return data

    @classmethod
    def read(
        cls,
        X: Table,
        y: "Vector | Table | None",
        groups: "Vector | None" = None,
        sample_weight: "Vector | None" = None,
        time: "Vector | str | None" = None,
        fit_params: ReadOnlyParams | None = None,
        columns: Mapping[Any, str] | None = None,
        gap: Gap | None = None,
    ) -> "Dataset":
        """As `check`, without the checks that only a search needs. Copies are not yet looked for."""
        X, y = split_target(indexable(X), y)
        labels = None if y is None else as_target(y, X, allow_gaps=True)
        inner = inner_splitter(X, groups, time, columns, gap)
        dtype = y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(to_pandas(y), "dtype", None)
        is_categorical = isinstance(dtype, pd.CategoricalDtype)
        return cls(
            X,
            y=labels,
            labels=labels,
            groups=inner.groups,
            weights=as_weights(sample_weight, X),
            y_is_categorical=is_categorical,
            copies=None,
            inner=inner,
            fit_params=dict(fit_params or {}),
            roles=Roles(_place_of(_time_values(time, X), X), _place_of(groups, X)),
            ranked_labels=tuple(getattr(dtype, "categories", ())) if getattr(dtype, "ordered", False) else (),
        )

    def with_copies(self, schema: Schema | None) -> "Dataset":
        """These rows with their copies tied together, found on the columns as `schema` reads them."""
        copies = find_copies(self.X, self.labels, schema) if n_rows(self.X) > 1 else None
        return replace(self, copies=copies, inner=replace(self.inner, groups=ties(self.groups, copies)))

    @property
    def rowset(self) -> Rowset:
        """Every row, with `y` as the user gave it."""
        weights = None if self.weights is None else self.weights / self.weight_unit
        return Rowset(self.X, self.labels, weights, self.inner, self.fit_params, schema=self.schema)

    def part(self, rows: np.ndarray) -> Rowset:
        """`rows`, with `y` as the user gave it."""
        return self.rowset.part(rows)

    def score_params_of(self, rows: np.ndarray) -> Params:
        return cut_params(self.score_params, rows, n_rows(self.X))

    def training_part(self, rows: np.ndarray) -> Rowset:
        """`rows` for a fold's model, with the task's `y`, and None where a label is unknown."""
        y = self.y[rows] if self.known is None else _with_gaps(self.y[rows], ~self.known[rows])
        return replace(self.part(rows), y=y)


def split_target(X: Table, y: Any) -> tuple[Table, Any]:
    """`X` and `y`. If `y` is the name of a column, that column is taken out of `X`."""
    if not isinstance(y, str):
        return X, y
    names = column_names(X) or []
    if names.count(y) != 1:
        problem = "several columns" if y in names else "no column"
        hint = did_you_mean(y, map(str, names)) if names and y not in names else "Pass one value a row."
        raise ValueError(f"y={y!r} names {problem} of X. {hint}")
    table = as_table(X) if not is_frame(X) else to_pandas(X)
    return table.drop(columns=y), table[y]


def inner_splitter(
    X: Table,
    groups: "Vector | None",
    time: "Vector | str | None",
    columns: Mapping[Any, str] | None = None,
    gap: Gap | None = None,
) -> InnerSplitter:
    """From the arguments of a `fit`. A time that is a column of `X` is read as `columns` says."""
    codes = None if groups is None else pd.factorize(as_vector(groups, "groups", X))[0]
    if time is None and gap is not None:
        raise ValueError("gap is a distance in time, so it needs time=, a column's name or one value a row.")
    if time is None:
        return InnerSplitter(codes, queries=codes)
    times = _time_values(time, X)
    vector, place = as_vector(times, "time", X), _place_of(times, X)
    name = "time" if place is None else (column_names(X) or range(place + 1))[place]
    told = columns if place is not None and isinstance(columns, Mapping) else {}
    reading = told.get(name, told.get(place))
    clock = None if gap is None else time_in_gaps(vector, gap, name, reading)
    return InnerSplitter(codes, time_ranks(vector, name, reading), codes, clock)


def _place_of(values: "Vector | None", X: Table) -> int | None:
    """The first column of `X` that holds these values."""
    if values is None or len(shape_of(X)) != 2 or sparse.issparse(X):
        return None
    values = to_pandas(values)
    wanted = np.ravel(
        values.astype(object) if isinstance(values, pd.Series | pd.Index) else np.asarray(values, object)
    )
    head = as_table(take(X, np.arange(min(n_rows(X), _HEAD_ROWS))))
    if sparse.issparse(head):
        return None

    def holds(column: pd.Series) -> bool:
        return pd.Series(column.to_numpy(object), dtype=object).equals(
            pd.Series(wanted[: len(column)], dtype=object)
        )

    alike = (place for place, (_, column) in enumerate(head.items()) if holds(column))
    return next((place for place in alike if holds(as_table(X).iloc[:, place])), None)


def _time_values(time: "Vector | str | None", X: Table) -> "Vector | None":
    if not isinstance(time, str | int):
        return time
    if is_frame(X) and time in list(X.columns):
        return X[time]
    if isinstance(X, pd.DataFrame) and time in X.index.names:
        return X.index.get_level_values(time)
    if isinstance(X, np.ndarray) and X.ndim == 2 and isinstance(time, int) and time < X.shape[1]:
        return X[:, time]
    raise ValueError(f"time={time!r} names no column of X. Pass a column's name, or one value a row.")


def _with_gaps(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    values = values.astype(object)
    values[gaps] = None
    return values


def as_target(y: Any, X: Table, allow_gaps: bool = False) -> np.ndarray:
    """A vector, or a matrix where there are several targets."""
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    y = y.toarray() if sparse.issparse(y) else to_pandas(y)
    if is_structured(y):
        y = _as_frame(y, X)
    shape = (
        shape_of(y) if hasattr(y, "shape") or (isinstance(y, list) and y and isinstance(y[0], list)) else ()
    )
    if len(shape) != 2 or shape[1] < 2:
        labels = unified(as_vector(y, "y", X, allow_gaps))
        return labels if labels.dtype != object or pd.isna(labels).any() else plainest(labels)
    return np.column_stack([as_target(column, X) for _, column in _as_frame(y, X).items()])


def is_structured(y: object) -> bool:
    """Whether `y` is an array of records, as scikit-survival's targets are."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def _as_frame(y: Target, X: Table) -> pd.DataFrame:
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(y) else None
    return y if isinstance(y, pd.DataFrame) else pd.DataFrame(y, index=index)


def plainest(values: np.ndarray) -> np.ndarray:
    """Values that have no gaps, in the plainest dtype that holds them."""
    if values.dtype != object or values.ndim > 1:
        return values
    return pd.Series(values, dtype=object).infer_objects().to_numpy()


def as_vector(values: Vector | Table, name: str, X: Table, allow_gaps: bool = False) -> np.ndarray:
    """One value for each row of `X`, in the plainest dtype that holds them. A gap is NaN or None."""
    if isinstance(values, str) or np.isscalar(values):
        raise TypeError(f"{name} must hold one value a row, not {values!r}. For a column, pass df[name].")
    _check_index(values, name, X)
    values = to_pandas(values)
    if isinstance(values, list | tuple) and not any(isinstance(value, list) for value in values[:1]):
        values = pd.Series(values, dtype=object)
    array = values.to_numpy() if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        if not isinstance(values, pd.DataFrame):
            message = f"A column-vector {name} was passed when a 1d array was expected; it is flattened."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column, but its shape is {array.shape}.")
    if len(array) != n_rows(X):
        raise ValueError(
            f"X has {n_rows(X):,} rows but {name} has {len(array):,}: the lengths must be the same. "
            "Apply any filter to both."
        )
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    gaps = pd.isna(array)
    if array.dtype == object and not gaps.any():
        array = plainest(array)
    if array.dtype.kind == "f":
        gaps = ~np.isfinite(array)
    elif array.dtype.kind in "OU":
        gaps |= np.array([isinstance(value, str) and not value.strip() for value in array], dtype=bool)
    if gaps.any() and allow_gaps:
        return np.where(gaps, np.nan, array) if array.dtype.kind == "f" else _with_gaps(array, gaps)
    if gaps.any():
        raise ValueError(
            f"{name} is missing (NaN, blank or infinite) in {count(int(gaps.sum()), 'row')}, first at "
            f"position {gaps.argmax()}. Drop those rows from X and {name}, or fill them in."
        )
    return array.copy()


def as_weights(sample_weight: Vector | None, X: Table) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = as_vector(sample_weight, "sample_weight", X)
    if weights.dtype.kind not in "biuf" or weights.min() < 0:
        raise ValueError("sample_weight must hold numbers that are not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be non-zero.")
    return weights.astype(np.float64)


def _check_index(values: Any, name: str, X: Any) -> None:
    if not all(isinstance(side, pd.Series | pd.DataFrame) for side in (values, X)):
        return
    ours, theirs = X.index, values.index
    if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
        raise ValueError(
            f"The index of {name} holds the labels of X's index in another order, so rows may be paired "
            f"wrongly. Pass {name}.loc[X.index] to pair them by label, or {name}.to_numpy() by position."
        )


def _refuse_copy_of_target(X: Table, y: Target | None, labels: Any) -> None:
    name = getattr(y, "name", None)
    if isinstance(name, str) and is_frame(X) and name in list(X.columns):
        column, known = np.asarray(X[name]), pd.notna(labels)
        if (
            column.ndim == 1
            and pd.notna(column[known]).all()
            and np.array_equal(column[known], labels[known])
        ):
            raise ValueError(f"X still holds the target, in column {name!r}. Pass X.drop(columns={name!r}).")
