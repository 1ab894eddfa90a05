"""Formats 1 and 2 read a cell's number or date, and threw away its unit, its bound and its time zone."""

import numpy as np

from optuna_zoo._migration import State, upgrades
from optuna_zoo.data.amounts import AmountFormat
from optuna_zoo.data.column import shape
from optuna_zoo.data.dates import DateFormat

_BOUNDS = ("", "<", ">", "≤", "≥", "~", "=", "<=", ">=")
# What a column of real numbers took without a word, in place of any unit at all.
_USUAL_UNITS = ("", "%", "$", "€", "£", "¥")


@upgrades("AmountFormat", 2)
def _amount_format(state: State) -> None:
    state["_units"] = state.pop("units", None)


@upgrades("Column", 2)
def _column(state: State) -> None:
    amounts = state.get("amounts", AmountFormat("."))
    units = vars(amounts).get("_units") or _USUAL_UNITS
    forms = (f"{bound} {unit}".strip() for bound in _BOUNDS for unit in ("", *units))
    state["leftovers"] = frozenset(map(shape, filter(None, forms)) if state["kind"] == "number" else ())
    state["amounts"] = AmountFormat(amounts.decimal)
    state["date_format"] = DateFormat(state.pop("formats", ()), zone=state.pop("zone", None))
    state["may_be_id"] = state.pop("counts_rows", False)
    state["is_clock"] = "tells the time" in state.get("remark", "")


@upgrades("Scaler", 2)
def _scaler(state: State) -> None:
    state["edges"] = state["limits"]


@upgrades("TablePreparer", 2)
def _table_preparer(state: State) -> None:
    if "steps_" in state:
        is_native = state["preparation"].encoding != "one_hot"
        native = {(column.name, column.place) for column in state["schema_"].categories if is_native}
        state["category_places_"] = np.flatnonzero([(f.name, f.place) in native for f in state["features_"]])
