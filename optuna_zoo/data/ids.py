"""Decides which columns name rows or things rather than describe them."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from optuna_zoo.data import kinds
from optuna_zoo.data.column import LEFT_OUT, Column
from optuna_zoo.data.counters import FEWEST_ROWS, Evidence
from optuna_zoo.data.target import as_numbers

_THINGS = (
    "row|record|user|cust|customer|client|account|order|item|product|passenger|patient|sample|case|employee"
    "|student|member|transaction|session"
)
_ID_NAME = re.compile(
    r"(?i:^(|index|idx|key|pk|level_0|unnamed[:_ ]*\d+(\.\d+)?|__index_level_\d+__)$"
    r"|^(row|record)[\W_]?(n[or]|num|number|index)?$"
    r"|(^|[\W_])(id|uuid|guid)($|[\W_])"
    rf"|^({_THINGS})id$)"
    r"|[a-z](Id|ID)$"
)
# These may also be counts, such as a customer's third order, so only distinct values make them ids.
_NUMBER_NAME = re.compile(
    rf"(?:{_THINGS}|serial|invoice|policy|ticket)[\W_]?(n[or]\.?|num|number|#)", re.IGNORECASE
)
_MOST_OTHERS = 50  # Columns that tell copies apart, or whose effect is taken out before a trend is tested.
_MOST_COPIES = 20  # A column with more rows for each value is not looked at as a counter.
_DIGITS = 15  # As many as a float holds.


def settle_ids(
    columns: list[Column],
    table: pd.DataFrame,
    y: np.ndarray | None,
    task: str | None,
    kept: Collection[int | None],
    groups: int | None,
) -> list[Column]:
    """`columns`, with ids left out or made categories.

    Args:
        kept: The places of columns that stay as they are.
        groups: The place of the column that holds the groups, which counts as named like an id.
    """
    judge = _Judge(columns, table, None if task in (None, "anomaly", "reduction") else y, task)
    settled = []
    for column in columns:
        if column.place in kept:
            column = replace(column, kind="category") if column.kind == "id" else column
        elif column.kind != "date" and column.kind not in ("constant", "ignore"):
            column = judge.settle(column, holds_groups=column.place == groups)
        settled.append(column)
    return settled


class _Judge:
    def __init__(self, columns: list[Column], table: pd.DataFrame, y: np.ndarray | None, task: str | None):
        self._columns, self._table, self._y, self._task = columns, table, y, task

    def settle(self, column: Column, holds_groups: bool) -> Column:
        values = self._table.iloc[:, column.place]
        is_whole = column.kind == "number" and column.n_distinct > 0 and values.dtype.kind not in "bm"
        is_named = _has_id_name(column) or (
            column.n_distinct > len(values) / 2
            and _NUMBER_NAME.fullmatch(str(column.name).strip()) is not None
        )
        if holds_groups or (is_named and (is_whole or column.kind != "number")):
            return replace(self._named(column, values), may_be_id=True)
        if column.n_distinct < max(FEWEST_ROWS, len(values) / _MOST_COPIES):
            return column
        if is_whole:
            return self._whole_numbers(column, values)
        if column.kind == "id":
            return replace(self._codes(column, values), may_be_id=True)
        return self._without_counter(column, values) if column.kind != "number" else column

    def _named(self, column: Column, values: pd.Series) -> Column:
        """It is never a number. It stays as categories if its values repeat as a shop's or a user's do."""
        is_number = column.kind == "number"
        as_categories = kinds.as_categories(column, values) if is_number or column.kind == "id" else column
        codes = self._numbers(column, values) if is_number else _ranks(_strings(column, values))
        codes, evidence = self._on_originals(codes)
        n_distinct = len(np.unique(codes))
        if n_distinct > len(codes) / 2:
            stays = evidence.repeats_agree(codes)
        else:
            stays = n_distinct <= kinds.SHORT_LIST or evidence.verdict(codes) == "feature"
        return as_categories if stays else replace(column, kind="id", remark="")

    def _whole_numbers(self, column: Column, values: pd.Series) -> Column:
        if all(other is column or other.kind in LEFT_OUT for other in self._columns):
            return column  # It is all that the user gave the model to learn from.
        numbers, evidence = self._on_originals(self._numbers(column, values))
        verdict = evidence.verdict(numbers) if len(numbers) >= len(values) / _MOST_COPIES else "feature"
        if verdict == "leak":
            return _leaking(column)
        if verdict == "useless" and not column.has_leftovers:
            return replace(column, kind="id", may_be_id=True)
        return replace(column, may_be_id=replace(evidence, targets=np.empty(0)).verdict(numbers) == "useless")

    def _codes(self, column: Column, values: pd.Series) -> Column:
        """Distinct codes stay if their number, their start or their end says something about the target."""
        strings = _strings(column, values)
        numbers, by_number = self._on_originals(_number_in(strings))
        ranks, evidence = self._on_originals(_ranks(strings))
        if by_number.verdict(numbers) == "leak":
            return _leaking(column)
        if evidence.follows_rows(ranks) and evidence.verdict(ranks) == "leak":
            return _leaking(column)
        forms = strings.dropna().str.replace(r"\d+(\.\d+)?", "0", regex=True).unique()
        if len(forms) == 1 and forms[0].count("0") == 1:
            if strings.str.contains(r"\d\.\d").any() or by_number.has_trend(numbers):
                return kinds.settle(column, values, "number")
            return column
        ends, by_end = self._on_originals(_ranks(strings.str[::-1]))
        return replace(column, kind="text") if evidence.has_trend(ranks) or by_end.has_trend(ends) else column

    def _without_counter(self, column: Column, values: pd.Series) -> Column:
        """Strings that carry a leaking counter, as "user17@example.com" may, lose only their digits."""
        strings = _strings(column, values)
        if self._y is None or strings[:100].dropna().str.contains(r"\d").mean() < 0.9:
            return column
        numbers, evidence = self._on_originals(_number_in(strings))
        if evidence.verdict(numbers) != "leak":
            return column
        remark = "holds a row number that gives the target away, so its digits are left out"
        warnings.warn(f"Column {column.name!r} {remark}.", UserWarning, stacklevel=2)
        return replace(column, without_digits=True, remark=remark)

    def _numbers(self, column: Column, values: pd.Series) -> np.ndarray:
        numbers = column.parse(values).values
        return np.where(np.abs(numbers) < column.limit, numbers, np.nan)

    def _on_originals(self, values: np.ndarray) -> tuple[np.ndarray, Evidence]:
        """The values and their evidence, without gaps and without the copies that oversampling leaves."""
        rows = np.flatnonzero(~np.isnan(values) & self._labelled)
        n_distinct = len(pd.unique(values[rows]))
        if n_distinct < len(rows) and self._contents.max() > n_distinct / 4:
            rows = rows[~pd.DataFrame({0: values[rows], 1: self._contents[rows]}).duplicated()]
        return values[rows], self._evidence.part(rows)

    @cached_property
    def _labelled(self) -> np.ndarray:
        y = self._y
        return np.ones(len(self._table), bool) if y is None else pd.notna(y).reshape(len(y), -1).all(axis=1)

    @cached_property
    def _contents(self) -> np.ndarray:
        """A code for each row, which its copies share."""
        used = [c for c in self._columns if c.kind not in LEFT_OUT and c.n_distinct < 0.9 * len(self._table)]
        places = [column.place for column in used if not _has_id_name(column)][:_MOST_OTHERS]
        if not places:
            return np.zeros(len(self._table), dtype=int)
        return pd.factorize(pd.util.hash_pandas_object(self._table.iloc[:, places], index=False))[0]

    @cached_property
    def _evidence(self) -> Evidence:
        table, known, classifies = self._table, self._labelled, self._task == "classification"
        given = np.empty((len(table), 0)) if self._y is None else self._y.reshape(len(table), -1)
        targets = np.zeros(given.shape, dtype=int if classifies else float)
        for target, labels in zip(targets.T, given[known].T, strict=True):
            target[known] = pd.factorize(labels)[0] if classifies else as_numbers(labels)
        measured = [c for c in self._columns if c.kind == "number" and c.n_distinct < len(table) / 2]
        measured = measured[:_MOST_OTHERS] if self._y is not None else []
        others = np.empty((len(table), len(measured)))
        for i, column in enumerate(measured):
            others[:, i] = self._numbers(column, table.iloc[:, column.place])
        is_numbered = pd.api.types.is_integer_dtype(table.index.dtype)
        return Evidence(
            targets, classifies, others, np.asarray(table.index if is_numbered else range(len(table)))
        )


def _has_id_name(column: Column) -> bool:
    return isinstance(column.name, str) and _ID_NAME.search(column.name.strip()) is not None


def _leaking(column: Column) -> Column:
    remark = "numbers the rows of a table that was sorted by its target, so it is left out"
    warnings.warn(
        f"Column {column.name!r} {remark}. If new rows will have it too, pass "
        f"columns={{{column.name!r}: {'text' if column.kind == 'id' else 'number'!r}}}.",
        UserWarning,
        stacklevel=2,
    )
    return replace(column, kind="id", may_be_id=True, remark=remark)


def _strings(column: Column, values: pd.Series) -> pd.Series:
    codes, names = column.strings(values)
    return pd.Series(np.array(names, dtype=object)[codes], dtype=object)


def _ranks(strings: pd.Series) -> np.ndarray:
    codes = pd.factorize(strings, sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _number_in(strings: pd.Series) -> np.ndarray:
    """Each string's digits as one number."""
    digits = strings.str.replace(r"[^0-9]+", "", regex=True).str[-_DIGITS:]
    return pd.to_numeric(digits, errors="coerce").to_numpy(dtype=np.float64)
