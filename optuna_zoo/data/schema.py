"""What kind of thing each column holds.

Kinds and formats are settled once for the whole table, so every fold reads it the same way. `y` decides only
whether a row counter stays. Statistics (medians, scales, category lists) are learned later, inside each fold.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._text import count, did_you_mean, some
from optuna_zoo._types import Params, Table
from optuna_zoo.data import counters, kinds
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.column import LEFT_OUT, Column, Kind
from optuna_zoo.data.memo import Memo
from optuna_zoo.data.table import as_table, column_names, random_rows

_MOST_OTHERS = 50  # Columns whose effect is taken out of the target before a counter's trend is tested.


@dataclass(frozen=True)
class Feature:
    """A column as the model sees it.

    Attributes:
        place: Where the user's column that it comes from is in their table.
        others: The places of its further sources, if it is generated from several columns.
        own: It is the user's column itself: a number in the same order, or a native category.
        shares: How much it owes to each of `places`. Default: the same.
    """

    name: Hashable
    place: int
    others: tuple[int, ...] = ()
    own: bool = False
    shares: tuple[float, ...] = ()

    @property
    def places(self) -> tuple[int, ...]:
        return (self.place, *self.others)


@dataclass(frozen=True, repr=False)
class Schema:
    """How a table is read.

    Attributes:
        columns: Empty for a sparse matrix, whose columns are all numbers.
        declared: The columns that the model named as categories.
        told: The place and the reading of each column in the user's `columns`.

    Examples:
        >>> import pandas as pd
        >>> from optuna_zoo.estimators import Schema
        >>> X = pd.DataFrame({"price": ["$1,200.50", "$80"], "zip": [10115, 80331]})
        >>> Schema.infer(X, columns={"zip": "category"}).kinds
        {'price': 'number', 'zip': 'category'}
    """

    names: tuple[Hashable, ...] | None
    width: int
    columns: tuple[Column, ...]
    declared: tuple[Hashable, ...] = ()
    told: tuple[tuple[int, str], ...] = ()

    @classmethod
    def infer(
        cls,
        X: "Table | Rows",
        categorical: Collection[Hashable] = (),
        *,
        columns: Mapping[Hashable, str] | None = None,
        y: np.ndarray | None = None,
        task: str | None = None,
    ) -> "Schema":
        """Settle each column's kind.

        Args:
            categorical: Names or places of columns to read as categories whatever their dtype.
            columns: How to read some columns, by name or place.
            y: A row counter stays only if this shows that it is a feature.
            task: What kind of target `y` is.
        """
        if isinstance(X, Rows):
            X = np.vstack([X.extremes(), X[np.sort(random_rows(X, X.chunk_rows))]])
            y = None
        table = as_table(X)
        names = column_names(X)
        if table.shape[1] == 0:
            raise ValueError(f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
        labels = names or list(range(table.shape[1]))
        if unknown := [name for name in categorical if not _places(name, labels)]:
            raise ValueError(f"The model declares categorical columns that X lacks: {some(unknown)}.")
        declared = sorted({_places(name, labels)[0] for name in categorical})
        told = _told({} if columns is None else columns, labels)
        found: list[Column] = []
        if not sparse.issparse(table):
            readings = dict.fromkeys(declared, "category") | told
            for place, (_, values) in enumerate(table.items()):
                found.append(
                    kinds.settle(Column(labels[place], place, "number"), values, readings.get(place))
                )
            found = _without_counters(found, table, y, task)
            if all(column.kind in LEFT_OUT for column in found):
                raise ValueError(
                    f"X has nothing to learn from: {some(labels)} are constant, empty or row ids."
                )
        elif set(told.values()) - {"number"}:
            raise ValueError(
                "The columns of a sparse X are all numbers. Leave out columns=, or pass a frame."
            )
        return cls(
            tuple(names) if names else None,
            table.shape[1],
            tuple(found),
            tuple(labels[place] for place in declared),
            tuple(told.items()),
        )

    def arguments(self) -> Params:
        """The keywords with which `infer` reads the same table in the same way without `y`."""
        told = dict(self.told)
        told |= {c.place: "number" if c.kind == "number" else "ignore" for c in self.columns if c.counts_rows}
        labels = self.labels
        columns = {labels[i] if labels.count(labels[i]) == 1 else i: told[i] for i in sorted(told)}
        given = {"categorical": list(self.declared), "columns": columns}
        return {name: value for name, value in given.items() if value}

    @property
    def sparse(self) -> bool:
        return not self.columns

    @property
    def labels(self) -> list[Hashable]:
        return list(self.names or range(self.width))

    @property
    def kinds(self) -> dict[Hashable, str]:
        """By column name: "number", "category", "date", "text" or "ignore"."""
        if self.sparse:
            return dict.fromkeys(self.labels, "number")
        return {c.name: "ignore" if c.kind in LEFT_OUT else c.kind for c in self.columns}

    def of_kind(self, *kinds: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def categories(self) -> list[Column]:
        """The columns that are read as categories, whether or not as text too."""
        return [column for column in self.columns if column.kind == "category" or column.both]

    @property
    def texts(self) -> list[Column]:
        """The columns that are read as text, whether or not as categories too."""
        return [column for column in self.columns if column.kind == "text" or column.both]

    @cached_property
    def memo(self) -> Memo:
        """Parsed, hashed and embedded strings, which all folds and trials share."""
        return Memo()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "memo": self.memo}  # So that copies made before its first use share it too.

    def notes(self) -> list[str]:
        """What a user should know about how the table was read."""
        notes = [f"Column {c.name!r} {c.remark}." for c in self.columns if c.remark]
        listed = {
            "Read as text": [c for c in self.texts if not c.both],
            "Read as both categories and text": [c for c in self.texts if c.both],
            "Read as amounts": [
                c for c in self.columns if any(c.amounts.units or ()) or c.amounts.decimal != "."
            ],
            "Left out as row ids": self.of_kind("id"),
            "Left out as constant or empty": self.of_kind("constant"),
            "Left out as asked": self.of_kind("ignore"),
        }
        for column in self.of_kind("date"):
            form = f" in the form {column.formats[0]}" if column.formats else ""
            listed.setdefault(f"Read as dates{form}", []).append(column)
        return notes + [f"{how}: {some(c.name for c in found)}." for how, found in listed.items() if found]

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Schema({count(self.width, 'column')})"


def _places(name: Hashable, labels: Sequence[Hashable]) -> list[int]:
    """The columns of that name, or else the one at that place."""
    named = [place for place, label in enumerate(labels) if label == name]
    if not named and isinstance(name, int | np.integer) and 0 <= name < len(labels):
        return [int(name)]
    return named


def _told(columns: Mapping[Hashable, str], labels: Sequence[Hashable]) -> dict[int, str]:
    if not isinstance(columns, Mapping):
        raise TypeError(f"columns must be a dict such as {{'zip': 'category'}}, not {columns!r}.")
    told: dict[int, str] = {}
    for name, reading in columns.items():
        if not (places := _places(name, labels)):
            raise ValueError(f"columns names {name!r}, which X lacks. {did_you_mean(name, map(str, labels))}")
        kinds.check_reading(name, reading)
        told |= dict.fromkeys(places, reading)
    return told


def _without_counters(
    columns: list[Column], table: pd.DataFrame, y: np.ndarray | None, task: str | None
) -> list[Column]:
    found = [column for column in columns if column.counts_rows]
    if not found:
        return columns
    rest = [column for column in columns if column.kind not in LEFT_OUT and not column.counts_rows]
    numeric = [column for column in rest if column.kind == "number"][:_MOST_OTHERS]
    others = np.empty((len(table), len(numeric)))
    for i, column in enumerate(numeric):
        numbers = column.numbers(table.iloc[:, column.place])
        others[:, i] = np.where(np.abs(numbers) < column.limit, numbers, np.nan)
    settled = list(columns)
    for column in found:
        values = column.numbers(table.iloc[:, column.place])
        values = np.where(np.isinf(values), np.nan, values)
        step = counters.counter_step(values, np.sort(values[~np.isnan(values)])) or 1
        is_named_so = kinds.has_id_name(column)
        if not rest and not is_named_so:
            continue  # It is all that the user gave the model to learn from.
        if counters.is_feature(values, 1 if is_named_so else step, y, task, others):
            if step == 1:
                settled[column.place] = replace(
                    column, remark="counts the rows, but stays for its trend in y"
                )
        else:
            settled[column.place] = replace(column, kind="id")
    return settled
