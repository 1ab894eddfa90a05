"""What kind of thing each column holds.

Kinds and formats are settled once for the whole table, so every fold reads it the same way. `y` decides only
whether a column that looks like an id stays. Statistics (medians, scales, category lists) are learned later,
inside each fold.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._text import count, did_you_mean, some
from optuna_zoo._types import Cache, Params, Table
from optuna_zoo.data import ids, kinds
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.column import LEFT_OUT, Column, Kind, Parse
from optuna_zoo.data.memo import Memo
from optuna_zoo.data.table import as_table, column_names, locate_columns, random_rows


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


class Roles(NamedTuple):
    """The places of the columns that hold the time and the groups, if any do."""

    time: int | None = None
    groups: int | None = None


@dataclass(frozen=True, repr=False)
class Schema:
    """How a table is read.

    Attributes:
        columns: Empty for a sparse matrix, whose columns are all numbers.
        declared: The columns that the model named as categories.
        told: The place and the reading of each column in the user's `columns`.
        roles: The places of the columns that hold the time and the groups.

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
    roles: Roles = Roles()  # noqa: RUF009 (it is a tuple)

    @classmethod
    def infer(
        cls,
        X: "Table | Rows",
        categorical: Collection[Hashable] = (),
        *,
        columns: Mapping[Hashable, str] | None = None,
        y: np.ndarray | None = None,
        task: str | None = None,
        roles: Roles = Roles(),  # noqa: B008
    ) -> "Schema":
        """Settle each column's kind.

        Args:
            categorical: Names or places of columns to read as categories whatever their dtype.
            columns: How to read some columns, by name or place.
            y: A column that looks like an id stays only if this shows that it is a feature.
            task: What kind of target `y` is.
            roles: The time's column always stays, and that of the groups is never a number.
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
            found = _settled(table, labels, dict.fromkeys(declared, "category") | told, y, task, roles)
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
            roles,
        )

    def anew(self, X: Table, y: np.ndarray | None, task: str | None, roles: Roles) -> "Schema":
        """The schema of new rows of the same columns, with their kinds settled again.

        `roles` holds places in `X`. The columns keep this schema's places, whatever their order in `X`.
        """
        table, names = as_table(X), column_names(X)
        if self.sparse or sparse.issparse(table):
            return self
        by_place = names is None or self.names is None
        there = [
            c.place for c in self.columns if by_place or c.name in (names or ()) or c.kind not in LEFT_OUT
        ]
        found = locate_columns(X, self.names, self.width, there, table.shape[1])
        table = table.iloc[:, found].set_axis(there, axis=1).reindex(columns=range(self.width))
        places = dict(zip(found, there, strict=True))
        roles = Roles(
            *(old if new is None else places.get(new) for old, new in zip(self.roles, roles, strict=True))
        )
        told = dict.fromkeys((_places(name, self.labels)[0] for name in self.declared), "category")
        columns = _settled(table, self.labels, told | dict(self.told), y, task, roles, self.columns)
        return replace(self, columns=tuple(map(_with_earlier, columns, self.columns)), roles=roles)

    def arguments(self) -> Params:
        """The keywords with which `infer` reads the same table in the same way without `y`."""
        told = dict(self.told)
        told |= {c.place: "ignore" if c.kind in LEFT_OUT else c.kind for c in self.columns if c.may_be_id}
        if (time := self.roles.time) is not None and self.columns[time].kind == "number":
            told.setdefault(time, "decimal comma" if self.columns[time].amounts.decimal == "," else "number")
        labels = self.labels
        columns = {labels[i] if labels.count(labels[i]) == 1 else i: told[i] for i in sorted(told)}
        given = {"categorical": list(self.declared), "columns": columns}
        return {name: value for name, value in given.items() if value}

    @property
    def entries(self) -> dict[Hashable, str]:
        """The user's `columns`, by name."""
        return {self.labels[place]: reading for place, reading in self.told}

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
        """The columns of these kinds. The list is shared, so it must not be changed."""
        if kinds not in self._lookups:
            self._lookups[kinds] = [column for column in self.columns if column.kind in kinds]
        return self._lookups[kinds]

    @cached_property
    def used_places(self) -> list[int]:
        return [column.place for column in self.columns if column.kind not in LEFT_OUT]

    def number_slots(self, places: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Where these columns are among the numeric ones, and their limits."""
        if ("slots", places) not in self._lookups:
            at = np.searchsorted([column.place for column in self.of_kind("number")], places)
            self._lookups["slots", places] = at, np.array([self.columns[place].limit for place in places])
        return self._lookups["slots", places]

    @cached_property
    def _lookups(self) -> Cache:
        """Answers that each prediction needs again."""
        return {}

    def __hash__(self) -> int:
        return hash((self.width, len(self.used_places)))

    @property
    def categories(self) -> list[Column]:
        """The columns that are read as categories, whether or not as text too."""
        return [column for column in self.columns if column.kind == "category" or column.both]

    @property
    def with_leftovers(self) -> list[Column]:
        """The numbers and dates beside which a unit, a suffix or a word goes in as a category."""
        return [column for column in self.of_kind("number", "date") if column.has_leftovers]

    @property
    def texts(self) -> list[Column]:
        """The columns that are read as text, whether or not as categories too."""
        return [column for column in self.columns if column.kind == "text" or column.both]

    @cached_property
    def memo(self) -> Memo:
        """Parsed, hashed and embedded strings, which all folds and trials share."""
        return Memo()

    def parse_once(self, column: Column, texts: Sequence[str], parse: Parse, keep: bool) -> np.ndarray:
        """`parse(texts)` through the memo, which remembers the new texts too if it is to `keep` them."""
        return self.memo.rows(column.place, texts, parse, keep)

    def __getstate__(self) -> dict[str, object]:
        """The memo goes along, so that copies made before its first use share it too."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"memo": self.memo}

    def notes(self) -> list[str]:
        """What a user should know about how the table was read."""
        notes = [f"Column {c.name!r} {c.remark}." for c in self.columns if c.remark]
        listed = {
            "Read as text": [c for c in self.texts if not c.both],
            "Read as both categories and text": [c for c in self.texts if c.both],
            "Read as amounts": [
                c
                for c in self.of_kind("number")
                if (c.leftovers and not c.lenient) or c.amounts.multipliers or c.amounts.decimal == ","
            ],
            "Left out as row ids": [c for c in self.of_kind("id") if not c.remark],
            "Left out as constant or empty": self.of_kind("constant"),
            "Left out as asked": self.of_kind("ignore"),
        }
        for column in self.of_kind("date"):
            patterns, first = column.date_format.patterns, column.date_format.first_year
            form = f" in the form {patterns[0]}" if patterns else ""
            form += f", from {first} to {first + 99}" if "%y" in form else ""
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


def _settled(
    table: pd.DataFrame,
    labels: Sequence[Hashable],
    readings: Mapping[int, str],
    y: np.ndarray | None,
    task: str | None,
    roles: Roles,
    earlier: Sequence[Column] = (),
) -> list[Column]:
    columns = [
        kinds.settle(Column(label, place, "number"), values, readings.get(place), before)
        for place, (label, (_, values), before) in enumerate(zip_longest(labels, table.items(), earlier))
    ]
    columns = ids.settle_ids(columns, table, y, task, {*readings, roles.time}, roles.groups)
    if all(column.kind in LEFT_OUT for column in columns):
        raise ValueError(f"X has nothing to learn from: {some(labels)} are constant, empty or row ids.")
    return columns


def _with_earlier(column: Column, earlier: Column) -> Column:
    """`column`, still lenient if it had odd cells at an earlier fit, which these rows may lack by chance."""
    if earlier.is_clock:
        return earlier
    if column.kind != earlier.kind:
        return column
    return replace(column, lenient=column.lenient or earlier.lenient or earlier.has_leftovers)
