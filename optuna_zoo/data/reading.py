"""Some rows of the user's table, read by its schema."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._types import Cache, Table
from optuna_zoo.data.cells import Levels
from optuna_zoo.data.column import LEFT_OUT, Column
from optuna_zoo.data.memo import Matrix
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.spellings import Vocabulary
from optuna_zoo.data.table import as_rows, as_table, locate_columns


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
        self.codes = {place: known.codes(self.strings[place]) for place, known in vocabularies.items()}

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
        at = {column.place: i for i, column in enumerate(self.schema.of_kind("number"))}
        numbers = self.numbers[rows][:, [at[place] for place in places]]
        limits = [self.schema.columns[place].limit for place in places]
        return np.where(np.abs(numbers) < limits, numbers, np.nan)


def read(schema: Schema, X: Table, remembers: bool) -> Cells:
    X = as_rows(X)
    table = as_table(X)
    wanted = [column.place for column in schema.columns if column.kind not in LEFT_OUT]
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


def read_sparse(schema: Schema, X: Table) -> sparse.csr_matrix:
    """A new matrix, with NaN for infinities."""
    X = as_rows(X)
    table = as_table(X)
    places = locate_columns(X, schema.names, schema.width, range(schema.width), table.shape[1])
    matrix = table if sparse.issparse(table) else as_table(sparse.csr_matrix(table.to_numpy(float)))
    matrix = matrix if places == list(range(table.shape[1])) else matrix[:, places]
    matrix.data[np.isinf(matrix.data)] = np.nan
    return matrix
