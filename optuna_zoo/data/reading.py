"""Some rows of the user's table, read by its schema."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._types import Cache, Table
from optuna_zoo.data.cells import Levels, one_level
from optuna_zoo.data.column import Column
from optuna_zoo.data.memo import Matrix
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.spellings import Vocabulary
from optuna_zoo.data.table import as_rows, as_table, locate_columns, one_record

_PLAIN_NUMBERS = (float, int, np.floating, np.bool_, np.int64, np.int32)


@dataclass
class Cells:
    """The values of each kind of column, which encoders read and never change. The dicts go by place.

    Attributes:
        numbers: The numeric columns side by side, with NaN for gaps.
        strings: The columns of categories or text, and what the cells of numbers and dates leave over.
        codes: Each row's category in `vocabularies`.
        shared: Work on these rows that several encoders need.
        remembers: These rows belong to a search, so work on their strings is kept for its other folds.
        from_strings: What `of_strings` gave for rows that belong to no search.
    """

    schema: Schema
    numbers: np.ndarray
    times: dict[int, np.ndarray]
    strings: dict[int, Levels]
    remembers: bool
    vocabularies: dict[int, Vocabulary] = field(default_factory=dict)
    codes: dict[int, np.ndarray] = field(default_factory=dict)
    shared: Cache = field(default_factory=dict)
    from_strings: dict[Hashable, Matrix] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def name(self, place: int) -> str:
        return str(self.schema.columns[place].name)

    def know(self, vocabularies: dict[int, Vocabulary]) -> None:
        self.vocabularies = vocabularies
        self.shared = {}
        self.codes = {place: known.codes(self.strings[place]) for place, known in vocabularies.items()}

    def category_slots(self, places: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Some columns' codes side by side, with unseen and missing last, and how many codes each has."""
        if ("slots", places) not in self.shared:
            sizes = np.array([len(self.vocabularies[place]) + 2 for place in places], dtype=np.int64)
            codes = np.array([self.codes[place] for place in places], dtype=np.int64).reshape(-1, len(self))
            self.shared["slots", places] = codes.T % sizes, sizes
        return self.shared["slots", places]

    def of_strings(
        self, place: int, key: Hashable, compute: Callable[[Sequence[str]], Matrix]
    ) -> tuple[Matrix, np.ndarray]:
        """What `compute` gives for a column's distinct strings, and each row's place among them."""
        strings, codes = self.distinct_strings(place)
        if self.remembers:
            return self.schema.memo.rows(key, strings, compute, keep=True), codes
        if (place, key) not in self.from_strings:
            self.from_strings[place, key] = self.schema.memo.rows(key, strings, compute, keep=False)
        return self.from_strings[place, key], codes

    def distinct_strings(self, place: int) -> tuple[list[str], np.ndarray]:
        """A column's strings, with an empty one for gaps, and each row's place among them."""
        codes, names = self.strings[place]
        return [name or "" for name in names], codes % len(names)

    def measurements(self, places: Sequence[int], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Some numeric columns, with NaN for infinities and fill values too."""
        at, limits = self.schema.number_slots(tuple(places))
        numbers = self.numbers[rows][:, at]
        return np.where(np.abs(numbers) < limits, numbers, np.nan)


def read(schema: Schema, X: Table, remembers: bool) -> Cells:
    wanted = schema.used_places
    if not remembers and (record := one_record(X, schema.names, schema.width, wanted)) is not None:
        return _read_record(schema, dict(zip(wanted, record, strict=True)))
    X = as_rows(X)
    table = as_table(X)
    at = dict(zip(wanted, locate_columns(X, schema.names, schema.width, wanted, table.shape[1]), strict=True))
    if sparse.issparse(table):
        table = pd.DataFrame(table.toarray())

    through_memo = partial(schema.parse_once, keep=remembers)

    def values(column: Column) -> pd.Series:
        return table.iloc[:, at[column.place]]

    numeric = schema.of_kind("number")
    places = [at[column.place] for column in numeric]
    block = table if places == list(range(table.shape[1])) else table.take(places, axis=1)
    is_numeric = all(map(pd.api.types.is_numeric_dtype, set(block.dtypes)))
    typed = schema.of_kind("date") + [c for c in numeric if c.has_leftovers or not is_numeric]
    readings = {column.place: column.read(values(column), through_memo) for column in typed}
    if is_numeric:
        numbers = block.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        numbers = np.column_stack([readings[column.place].values for column in numeric])
    times = {column.place: readings[column.place].values for column in schema.of_kind("date")}
    strings = {column.place: column.strings(values(column)) for column in schema.of_kind("category", "text")}
    strings |= {place: each.leftovers for place, each in readings.items() if each.leftovers is not None}
    return Cells(schema, numbers, times, strings, remembers)


def _read_record(schema: Schema, record: dict[int, object]) -> Cells:
    """One row. A frame takes longer to build than most models take, so only typed cells use pandas."""
    numbers, times, strings = [], {}, {}
    for column in schema.of_kind("number", "date"):
        cell = record[column.place]
        if column.kind == "number" and not column.has_leftovers and isinstance(cell, _PLAIN_NUMBERS):
            numbers.append(cell)
            continue
        values, leftovers = column.read(pd.Series([cell], dtype=object if isinstance(cell, str) else None))
        if column.kind == "number":
            numbers.append(values[0])
        else:
            times[column.place] = values
        if leftovers is not None:
            strings[column.place] = leftovers
    for column in schema.of_kind("category", "text"):
        strings[column.place] = column.renamed(one_level(record[column.place]))
    return Cells(schema, np.array([numbers], dtype=np.float64), times, strings, remembers=False)


def read_sparse(schema: Schema, X: Table) -> sparse.csr_matrix:
    """A new matrix, with NaN for infinities."""
    X = as_rows(X)
    table = as_table(X)
    places = locate_columns(X, schema.names, schema.width, range(schema.width), table.shape[1])
    matrix = table if sparse.issparse(table) else as_table(sparse.csr_matrix(table.to_numpy(float)))
    matrix = matrix if places == list(range(table.shape[1])) else matrix[:, places]
    matrix.data[np.isinf(matrix.data)] = np.nan
    return matrix
