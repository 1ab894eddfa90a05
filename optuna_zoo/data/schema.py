"""What kind of thing each column holds.

Kinds are settled once for the whole table and without `y`, so every fold reads it the same way.
Statistics (medians, scales, category lists) are learned later, inside each fold.
"""

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._text import count, some
from optuna_zoo.data import cells
from optuna_zoo.data.table import as_table, column_names, locate_columns

Kind = Literal["number", "category", "date", "id", "constant"]

_ID_NAME = re.compile(
    r"(?i:^(|index|idx|key|pk|level_0|unnamed[:_ ]*\d+(\.\d+)?|__index_level_\d+__)$"
    r"|^(row|record)[\W_]?(n[or]|num|number|index)?$"
    r"|(^|[\W_])(id|uuid|guid)($|[\W_])"
    r"|^(row|record|user|cust|customer|client|account|order|item|product|passenger|patient|sample|case"
    r"|employee|student|member|transaction|session)id$)"
    r"|[a-z](Id|ID)$"
)
_DATE_LIKE = (
    r"(?:(?:19|20)\d\d[/-]\d\d?[/-]\d\d?|\d\d?[/.-]\d\d?[/.-](?:19|20)\d\d|\d\d?/\d\d?/\d\d)(?:$|[ T])"
)
_NUMBER_LIKE = r"[-+(<>$€£ ]*(?:\d+|\d{1,3}(?:[,' ]\d{3})+|\d{1,3}(?:\.\d{3})+,\d+)(?:[.,]\d+)?[%$€£) ]*"


@dataclass(frozen=True)
class Column:
    name: Hashable
    place: int
    kind: Kind
    parts: tuple[str, ...] = ()
    zone: Any = None
    remark: str = ""


@dataclass(frozen=True)
class Feature:
    """A column as the model sees it.

    Attributes:
        place: Where the user's column that it comes from is in their table.
        others: The places of its further sources, if it is generated from several columns.
        own: It is the user's column itself: a number, at most shifted and scaled, or a native category.
    """

    name: Hashable
    place: int
    others: tuple[int, ...] = ()
    own: bool = False

    @property
    def places(self) -> tuple[int, ...]:
        return (self.place, *self.others)


@dataclass(frozen=True, repr=False)
class Schema:
    """`columns` is empty for a sparse matrix, whose columns are all numbers.

    `declared` holds the columns that the model named as categories.
    """

    names: tuple[Hashable, ...] | None
    width: int
    columns: tuple[Column, ...]
    declared: tuple[Hashable, ...] = ()

    @classmethod
    def infer(
        cls,
        X: Any,
        categorical: Collection[Hashable] = (),
        *,
        columns: Mapping[Hashable, str] | None = None,
        y: np.ndarray | None = None,
        task: str | None = None,
    ) -> "Schema":
        """`categorical` holds names or places of columns to read as categories whatever their dtype."""
        table, names = as_table(X), column_names(X)
        if table.shape[1] == 0:
            raise ValueError(f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
        labels = names or list(range(table.shape[1]))
        if unknown := [c for c in categorical if c not in labels and c not in range(len(labels))]:
            raise ValueError(f"The model declares categorical columns that X lacks: {some(unknown)}.")
        declared = {labels.index(c) if c in labels else int(cast(int, c)) for c in categorical}
        found: tuple[Column, ...] = ()
        if not sparse.issparse(table):
            found = tuple(_infer(table.iloc[:, i], name, i, i in declared) for i, name in enumerate(labels))
            if all(column.kind in ("id", "constant") for column in found):
                raise ValueError(
                    f"X has nothing to learn from: {some(labels)} are constant, empty or row ids."
                )
        return cls(
            tuple(names) if names else None,
            table.shape[1],
            found,
            tuple(labels[i] for i in sorted(declared)),
        )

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
        return {c.name: "ignore" if c.kind in ("id", "constant") else c.kind for c in self.columns}

    def of_kind(self, *kinds: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def numbers(self) -> list[Feature]:
        """What the matrix from `read` holds."""
        if self.sparse:
            return [Feature(name, place, own=True) for place, name in enumerate(self.labels)]
        parts = [Feature(f"{c.name} ({part})", c.place) for c in self.of_kind("date") for part in c.parts]
        return [Feature(c.name, c.place, own=True) for c in self.of_kind("number")] + parts

    def read(self, X: Any) -> tuple[Any, list[tuple[np.ndarray, list[str | None]]]]:
        """The numbers as one matrix with NaN for gaps, and codes and names for each category column."""
        table = as_table(X)
        numeric, dates, categories = self.of_kind("number"), self.of_kind("date"), self.of_kind("category")
        wanted = list(range(self.width)) if self.sparse else [c.place for c in numeric + dates + categories]
        places = locate_columns(X, self.names, self.width, wanted, table.shape[1])
        if self.sparse:
            matrix = table if sparse.issparse(table) else as_table(sparse.csr_matrix(table.to_numpy(float)))
            matrix = matrix if places == list(range(table.shape[1])) else matrix[:, places]
            matrix.data[np.isinf(matrix.data)] = np.nan
            return matrix, []
        if sparse.issparse(table):
            table = pd.DataFrame(table.toarray())
        at = dict(zip(wanted, places, strict=True))
        block = table.iloc[:, places[: len(numeric)]]
        if all(map(pd.api.types.is_numeric_dtype, block.dtypes)):
            parts = [block.to_numpy(dtype=np.float64, na_value=np.nan)]
        else:
            parts = [cells.as_numbers(table.iloc[:, at[c.place]], c.name) for c in numeric]
        for column in dates:
            split = cells.date_parts(
                cells.as_dates(table.iloc[:, at[column.place]], column.name, column.zone)
            )
            parts += [split[part] for part in column.parts]
        numbers = np.ascontiguousarray(np.column_stack(parts))
        numbers[np.isinf(numbers)] = np.nan
        return numbers, [cells.as_levels(table.iloc[:, at[c.place]], c.name) for c in categories]

    def notes(self) -> list[str]:
        """What a user should know about how the table was read."""
        notes = [f"Column {c.name!r} {c.remark}." for c in self.columns if c.remark]
        kinds: dict[Kind, str] = {"id": "row ids", "constant": "constant or empty"}
        for kind, why in kinds.items():
            if left_out := self.of_kind(kind):
                notes.append(f"Left out as {why}: {some(c.name for c in left_out)}.")
        return notes

    def __repr__(self) -> str:
        return f"Schema({count(self.width, 'column')})"


def _infer(column: pd.Series, name: Hashable, place: int, declared: bool) -> Column:
    if pd.api.types.is_complex_dtype(column.dtype):
        raise ValueError(f"Complex data not supported: split column {name!r} into real and imaginary parts.")
    kind: Kind = "category" if declared else _kind(column, name)
    remark = ""
    if kind == "date":
        zone = getattr(column.dtype, "tz", None)
        split = cells.date_parts(cells.as_dates(column, name, zone))
        parts = tuple(part for part, values in split.items() if len(pd.unique(values)) > 1)
        return Column(name, place, "date" if parts else "constant", parts, zone)
    if kind == "number":
        values = cells.as_numbers(column, name)
        if infinite := int(np.isinf(values).sum()):
            remark = f"has {count(infinite, 'infinite value')}, read as missing"
        values = np.where(np.isinf(values), np.nan, values)
        countable = bool(np.all(np.isnan(values) | (values == np.round(values))))
        if pd.api.types.is_integer_dtype(column.dtype):
            values = column  # Long ids would collide as floats.
    else:
        codes, levels = cells.as_levels(column, name)
        values, countable = np.array(levels, dtype=object)[codes], True
    distinct, present = pd.unique(values), int(pd.notna(values).sum())
    if len(distinct) == 1:
        return Column(name, place, "constant")
    all_distinct = pd.notna(distinct).sum() == present > len(column) / 2
    if countable and all_distinct and isinstance(name, str) and _ID_NAME.search(name.strip()):
        return Column(name, place, "id")
    return Column(name, place, kind, remark=remark)


def _kind(column: pd.Series, name: Hashable) -> Kind:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_numeric_dtype(dtype):
        return "number"
    if pd.api.types.is_datetime64_any_dtype(dtype) or isinstance(dtype, pd.PeriodDtype):
        return "date"
    _, values = cells.factorize(column, name)
    if pd.api.types.infer_dtype(values) in ("timedelta", "timedelta64"):
        return "number"
    text = cells.texts(values).dropna()
    if text.empty:
        return "category"
    unread = text[np.isnan(cells.parse_numbers(text))]
    if unread.empty:
        # Leading zeros mark codes, such as postcodes.
        return "category" if text.str.match(r"0\d+$").any() else "number"
    if text.str.match(r"\d{4}-\d\d-\d\d").all() and cells.parse_dates(text, None).notna().all():
        return "date"
    if len(text) > 20 and text.str.match(_DATE_LIKE).mean() > 0.9:
        raise ValueError(
            f"Column {name!r} looks like dates, such as {text.iloc[0]!r}, but not all are valid YYYY-MM-DD. "
            "Convert it with pd.to_datetime(..., format=...), or mark it with .astype('category')."
        )
    if len(text) > 20 and text.str.fullmatch(_NUMBER_LIKE).mean() > 0.9:
        raise ValueError(
            f"Column {name!r} looks like numbers, but {unread.iloc[0]!r} is not a plain one. "
            "Convert it with pd.to_numeric, or mark it with .astype('category')."
        )
    return "category"
