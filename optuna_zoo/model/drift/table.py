"""The summary of a model's training rows, and the report on how new rows differ from them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data import dates
from optuna_zoo.data.cells import GAP_MARKS, Levels
from optuna_zoo.data.column import LEFT_OUT, Column
from optuna_zoo.data.effective_rows import design_effect
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import as_rows, as_table, column_names, locate_columns, n_rows, take
from optuna_zoo.model.columns import affordable_rows, schema_of
from optuna_zoo.model.drift.summaries import Categories, Change, Evidence, Numbers, Times, gap_change

if TYPE_CHECKING:
    from optuna_zoo.data.dataset import Dataset

_MOST_ROWS = 20_000
_RISK = 0.02  # Of a false alarm. The columns share it.
_LEAST_SIZE = 0.03


class Values(NamedTuple):
    """A column as it is summarised. Dates are days, and a text is its length. `levels` has no gaps."""

    gaps: np.ndarray
    numbers: np.ndarray | None
    levels: Levels | None

    @classmethod
    def read(cls, column: Column, cells: pd.Series) -> Self:
        if column.kind in ("number", "date"):
            numbers, leftovers = column.without_placeholders(column.parse(cells))
            numbers = dates.days(numbers) if column.kind == "date" else numbers
            gaps = ~(np.abs(numbers) < column.limit)
            return cls(gaps, numbers[~gaps], leftovers and Levels(leftovers.codes[~gaps], leftovers.names))
        codes, names = column.strings(cells)
        gaps = np.array([name is None or name.casefold() in GAP_MARKS for name in names])[codes]
        if column.kind == "category" or column.both:
            return cls(gaps, None, Levels(codes[~gaps], names))
        return cls(gaps, np.array([float(len(name or "")) for name in names])[codes[~gaps]], None)


@dataclass(frozen=True)
class ColumnSummary:
    """What is kept of one column.

    Attributes:
        gaps: The share of rows with no usable value.
        gap_effect, value_effect: This many rows tell as much about the gaps, and about the values, as one
            independent row.
        categories: Of a column of numbers or dates, these are the units or words beside the values.
    """

    gaps: float
    gap_effect: float
    value_effect: float
    numbers: Numbers | Times | None
    categories: Categories | None

    @classmethod
    def of(
        cls, column: Column, cells: pd.Series, units: np.ndarray | None, is_time: bool, in_order: bool
    ) -> Self:
        """`in_order` says that the cells are in time order, so a number that only rises is a time too."""
        gaps, values, levels = Values.read(column, cells)
        gap_effect, effect, units = design_effect(gaps, units), 1.0, take(units, ~gaps)
        numbers: Numbers | Times | None = None
        categories = None
        if values is not None and len(values):
            rises = in_order and bool((np.diff(values) >= 0).all())
            if column.kind == "date" or (column.kind == "number" and (is_time or rises)):
                numbers = Times(float(values.min()), float(values.max()), column.kind == "date")
            else:
                numbers = Numbers.of(values)
            if units is not None:
                effect = design_effect(np.sort(values).searchsorted(values), units)
        if levels is not None and len(levels.codes) and not is_time:
            categories = Categories.of(levels, units, column.both)
            effect = max(effect, design_effect(levels.codes, units))
        return cls(float(gaps.mean()), gap_effect, effect, numbers, categories)

    def changes(self, column: Column, cells: pd.Series, n_before: int, risk: float) -> list[Change]:
        """Return the largest change in its gaps, in its numbers and in its categories."""

        def evidence(before: float, now: float, effect: float) -> Evidence:
            return Evidence(max(before / effect, 1), max(now / effect, 1), risk)

        try:
            gaps, values, levels = Values.read(column, cells)
            if column.kind in ("number", "date") and not column.lenient:
                column.read(cells)
        except (TypeError, ValueError) as error:
            return [Change(1.0, 0.0, f"is in another format, which predict refuses: {error}")]
        found = [[gap_change(self.gaps, float(gaps.mean()), evidence(n_before, len(gaps), self.gap_effect))]]
        among_values = evidence(n_before * (1 - self.gaps), np.sum(~gaps), self.value_effect)
        if self.numbers is not None and values is not None and len(values):
            start = "in the length of its texts, " if column.kind == "text" else ""
            found.append(
                [c._replace(what=start + c.what) for c in self.numbers.changes(values, among_values)]
            )
        if self.categories is not None and levels is not None and len(levels.codes):
            found.append(self.categories.changes(levels, among_values))
        return [max(changes, key=lambda change: change.size) for changes in found]


@dataclass(frozen=True)
class TableSummary:
    """A few numbers about each column that a model uses, by its place. It holds no rows and no free text."""

    schema: Schema
    n_rows: int
    columns: dict[int, ColumnSummary]

    @classmethod
    def of(cls, schema: Schema, X: Table, groups: np.ndarray | None, in_order: bool) -> Self:
        table = as_table(X)
        columns = {
            column.place: ColumnSummary.of(
                column, cells, groups, column.is_clock or column.place == schema.roles.time, in_order
            )
            for column, cells in zip(schema.columns, _cells(schema, X, table), strict=True)
            if column.kind not in LEFT_OUT and cells is not None
        }
        return cls(schema, len(table), columns)

    def drift(self, X: Table) -> pd.DataFrame:
        X = as_rows(X)
        table = as_table(X)
        table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
        if not len(table):
            raise ValueError("X has no rows, so there is nothing to compare with the training rows.")
        rows = list(map(self._judged, self.schema.columns, _cells(self.schema, X, table)))
        index = pd.Index(self.schema.labels, name="column", tupleize_cols=False)
        report = pd.DataFrame(rows, index, ["shifted", "size", "what"])
        return report.sort_values("size", ascending=False, kind="stable")

    def _judged(self, column: Column, cells: pd.Series | None) -> tuple[bool, float, str]:
        if column.place not in self.columns:
            return False, 0.0, "is not used by the model"
        if cells is None:
            return True, 1.0, "is missing from X"
        summary = self.columns[column.place]
        changes = summary.changes(column, cells, self.n_rows, _RISK / len(self.columns))
        changes.sort(key=lambda change: -change.size)
        if clear := [change.what for change in changes if change.size >= _LEAST_SIZE]:
            return True, changes[0].size, "; ".join(clear)
        is_time = isinstance(summary.numbers, Times)
        return False, changes[0].size, "no clear change" + ("; later times are expected" if is_time else "")


class Monitored:
    """Gives a deployed model `drift`, once `summarise` has seen its training rows."""

    def drift(self, X: Table) -> pd.DataFrame:
        """How the columns of `X` differ from the training rows: a row for each column, most changed first.

        `size` is the share of rows that changed, from 0 to 1, less what chance could explain. `shifted` is
        true from a size of 0.03, and `what` says it in words. A column that is missing, or in a format that
        `predict` would refuse, has a size of 1. Dates and times that are later than at fit are no change.
        """
        check_is_fitted(self, "target_")
        if "training_summary_" not in vars(self):
            raise ValueError(
                "drift needs a summary of the training rows, and this model has none: an earlier version "
                "fitted it, or it is one member of a blend. Fit it again, or ask the blend."
            )
        if (summary := vars(self)["training_summary_"]) is None:
            raise ValueError("drift needs a table with columns, not sparse rows, a kernel or a list.")
        return summary.drift(X)


def summarise(model: Estimator, data: "Dataset", rows: np.ndarray | None = None) -> None:
    """Give a fitted model the summary of its training `rows`, which are by default all of `data`.

    Each row counts once, as the rows that `drift` gets do. A row of weight zero is left out.
    """
    rows = np.arange(n_rows(data.X)) if rows is None else rows
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    rows = np.random.default_rng(0).permutation(rows)[: affordable_rows(data.X, _MOST_ROWS)]
    order = data.inner.order
    rows = np.sort(rows) if order is None else rows[np.argsort(order[rows], kind="stable")]
    X, summary = take(data.X, rows), None
    if (schema := schema_of(model, X)) is not None:
        summary = TableSummary.of(schema, X, take(data.inner.groups, rows), order is not None)
    model.training_summary_ = summary


def _cells(schema: Schema, X: Table, table: pd.DataFrame) -> list[pd.Series | None]:
    """Return each training column's cells in `X`, or None if it is not there or not used."""
    names = column_names(X)
    there = set(names or ())
    by_place = names is None or schema.names is None
    wanted = [place for place in schema.used_places if by_place or schema.columns[place].name in there]
    found = dict(
        zip(wanted, locate_columns(X, schema.names, schema.width, wanted, table.shape[1]), strict=True)
    )
    return [table.iloc[:, found[place]] if place in found else None for place in range(schema.width)]
