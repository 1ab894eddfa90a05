"""The file's inputs, read as `data/reading.py` reads the user's columns."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from optuna_zoo.data import dates as calendar
from optuna_zoo.data.cells import GAP_MARKS, Levels
from optuna_zoo.data.column import Column
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.spellings import MISSING, UNSEEN, Vocabulary
from optuna_zoo.model.export import CannotExport, dates
from optuna_zoo.model.export.graph import Graph, Value, joined, side_by_side

OUTPUTS = ("prediction", "probabilities")
_PLAIN = "(plain)"
_FORMS = {
    "number": "A number, with NaN for a gap. A duration is in days.",
    "category": 'The category as it was written at fit, with "" for a gap.',
    "text": 'Text, with "" for a gap.',
    "date": "Seconds since 1970 in UTC, with NaN for a gap. A time without a zone counts as UTC.",
    "leftover": 'Optional. What the cell holds besides its number or date, such as a unit, or "".',
}
_SAME = ({"true", "1"}, {"false", "0"})


class Inputs:
    """An input for each column, however many members of a blend read it.

    Attributes:
        columns: By name.
        described: What the metadata says of each input.
        examples: For each column's name, values that mean something to the model, for the check to probe.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.columns: dict[Hashable, Column] = {}
        self.described: dict[str, dict[str, object]] = {}
        self.examples: dict[Hashable, list[object]] = defaultdict(list)
        self._values: dict[Hashable, Value] = {}

    def of(self, column: Column) -> Value:
        first = self.columns.setdefault(column.name, column)
        if first.place != column.place:
            raise CannotExport(f"two columns named {column.name!r}", "Rename one, and fit again.")
        if first.kind != column.kind and not {first.kind, column.kind} <= {"category", "text"}:
            raise CannotExport(
                f"column {column.name!r}, which one member reads as a {first.kind} and another as a "
                f"{column.kind}",
                "Say which it is with columns=, and search again.",
            )
        if column.without_digits and (column.kind == "category" or column.both):
            raise CannotExport(
                f"column {column.name!r}, whose categories are read without their digits",
                "Take the digits out of it yourself, and search again.",
            )
        if column.place not in self._values:
            dtype = np.float64 if column.kind in ("number", "date") else object
            self._values[column.place] = self.graph.input(self._declare(str(column.name), column.kind), dtype)
        return self._values[column.place]

    def leftover(self, column: Column, known: Sequence[str]) -> Value:
        """Return the optional input beside a number or a date, as a column."""
        name = f"{column.name} (leftover)"
        if name not in self._values:
            default = np.array([""], object)
            self._values[name] = self.graph.optional_input(self._declare(name, "leftover"), default)
        described = self.described[name]
        described["column"] = str(column.name)
        described["values"] = sorted({*known, *described.get("values", ())})  # type: ignore[misc]
        return self._values[name].reshape(-1, 1)

    def _declare(self, name: str, kind: str) -> str:
        if not name or name in OUTPUTS or name in self.described:
            raise CannotExport(
                f"a column named {name!r}, since each input and output needs a name of its own",
                "Rename it, and fit again.",
            )
        self.described[name] = {"kind": kind, "form": _FORMS[kind]}
        return name


class Rows:
    """What `Cells` is to NumPy: the inputs as one preparation reads them. Every value is a matrix."""

    def __init__(self, inputs: Inputs, schema: Schema, vocabularies: dict[int, Vocabulary]) -> None:
        self.inputs, self.schema, self.vocabularies = inputs, schema, vocabularies
        self.given = {place: inputs.of(schema.columns[place]) for place in schema.used_places}
        self.coded = [column.place for column in schema.categories + schema.with_leftovers]

    def note(self, place: int, values: Sequence[object] | np.ndarray) -> None:
        """Keep values of a column for the check to probe. Those of a date are days since 1970."""
        self.inputs.examples[self.schema.columns[place].name].extend(values)

    @cached_property
    def numbers(self) -> Value:
        return side_by_side([self.given[column.place] for column in self.schema.of_kind("number")])

    def measurements(self, places: Sequence[int]) -> Value:
        """Return some numeric columns, with NaN for infinities and fill values too."""
        limits = [column.limit for column in self.schema.of_kind("number")]
        usual = self.numbers.where(abs(self.numbers) < limits, np.nan)
        return usual.columns(self.schema.number_slots(tuple(places))[0])

    def times(self, place: int) -> Value:
        column = self.schema.columns[place]
        return self._clock(column).mask(self._is_odd(column), np.nan)

    def codes(self, places: Sequence[int]) -> Value:
        """Return each row's category in these columns, or `UNSEEN` or `MISSING`."""
        return self._codes.columns([self.coded.index(place) for place in places])

    def slots(self, places: Sequence[int]) -> tuple[Value, np.ndarray]:
        """As `Cells.category_slots`."""
        codes, sizes = self.codes(places), np.array([len(self.vocabularies[place]) + 2 for place in places])
        return codes.graph.op("Mod", codes, codes.like(sizes)), sizes

    @cached_property
    def _codes(self) -> Value:
        blocks = [self._category_codes()] if self.schema.categories else []
        return joined(blocks + [self._leftover_codes(column) for column in self.schema.with_leftovers])

    def _category_codes(self) -> Value:
        """One table serves all columns, whose strings are marked with their column's number."""
        graph, columns = self.inputs.graph, self.schema.categories
        keys, codes = list[str](), list[int]()
        for i, column in enumerate(columns):
            known = self.vocabularies[column.place]
            self.note(column.place, known.names)
            table = _spellings(known)
            keys += [f"{i}:{name}" for name in table]
            codes += table.values()
        strings = _stripped(joined([self.given[column.place] for column in columns], axis=0))
        marks = strings.like([[f"{i}:"] for i in range(len(columns))])
        marked = graph.op("StringConcat", marks, strings.reshape(len(columns), -1))
        return graph.op("Transpose", marked.look_up(keys, np.array(codes, np.int64), UNSEEN))

    def _clock(self, column: Column) -> Value:
        seconds, form = self.given[column.place].reshape(-1, 1), column.date_format
        if form.zone is not None:
            offset = dates.zone_offset(seconds, form.zone)
            if len(form.offsets) > 1:  # Each cell keeps the clock of its own offset.
                own = [dates.offset_seconds(calendar.as_zone(each), np.zeros(1))[0] for each in form.offsets]
                offset = self.inputs.leftover(column, form.offsets).look_up(form.offsets, own, own[0])
            seconds = seconds + offset
        return (seconds * dates.SECOND).round()

    def _is_odd(self, column: Column) -> Value:
        """Whether a cell is a fill value or a placeholder date."""
        if column.kind == "number":
            return abs(self.given[column.place].reshape(-1, 1)) >= column.limit
        low, high = column.span or (-math.inf, math.inf)
        days = self._clock(column) / dates.DAY
        return (days < low) | (days > high)

    def _leftover_codes(self, column: Column) -> Value:
        """The file finds gaps and fill values itself. A unit or a word comes through an input of its own."""
        known, values = self.vocabularies[column.place], self.given[column.place].reshape(-1, 1)
        usual = next(iter(column.date_format.offsets), _PLAIN)
        plain, gap = _codes_of(known, [usual, None])
        codes = values.graph.constant(gap, np.int64).where(values.isnan(), plain)
        fills = {code: found for code, name in enumerate(known.names) if (found := _fill(column, name))}
        if words := [name for code, name in enumerate(known.names) if code not in fills and name != _PLAIN]:
            given, table = self.inputs.leftover(column, words), _spellings(known)
            own = given.look_up(list(table), np.array(list(table.values()), np.int64), UNSEEN)
            codes = codes.where(own.equals(MISSING) | given.equals(""), own)
        if column.kind == "date":
            values = (self._clock(column) / dates.DAY).floor()
        odd = codes.like(UNSEEN)
        for code, (fill, slack) in fills.items():
            self.note(column.place, [fill])
            odd = odd.mask((values >= fill - slack) & (values <= fill + slack), code)
        return codes.mask(self._is_odd(column), odd)


def _stripped(strings: Value) -> Value:
    """Remove the spaces around each string of a vector."""
    padded = joined([strings, strings.like(["x"])], axis=0)  # Only empty strings would give no column.
    return strings.graph.ops("StringSplit", [padded], [object, np.int64], maxsplit=0)[0].rows(0, -1)


def _codes_of(known: Vocabulary, names: Sequence[str | None]) -> list[int]:
    return known.codes(Levels(np.arange(len(names)), [*names, None])).tolist()


def _spellings(known: Vocabulary) -> dict[str, int]:
    """Return the code of each category and of a gap, in their usual spellings."""
    names = {*known.names, *GAP_MARKS, "NaN", "NaT"}
    lowered = {name.lower() for name in known.names}
    names.update(*(same for same in _SAME if same & lowered))
    names |= {case(name) for name in names for case in (str.lower, str.upper, str.title, str.capitalize)}
    names |= {f"{name}.0" for name in names if re.fullmatch(r"-?\d+", name)}
    ordered = sorted(names)
    codes = _codes_of(known, [name or None for name in ordered])
    return {name: code for name, code in zip(ordered, codes, strict=True) if code != UNSEEN}


def _fill(column: Column, name: str) -> tuple[float, float] | None:
    """Return the fill value or day that a leftover names, and how far the name may be rounded."""
    try:
        value = float(name) if column.kind == "number" else float(np.datetime64(name, "D").astype(np.int64))
    except ValueError:
        return None
    if column.kind == "date":
        return (value, 0.0) if re.fullmatch(r"\d{4}-\d\d-\d\d", name) else None
    if name != f"{value:g}" or not abs(value) >= column.limit:
        return None
    return value, 0.0 if math.isinf(value) else 5e-6 * 10 ** math.floor(math.log10(abs(value)))
