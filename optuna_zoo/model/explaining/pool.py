"""The background and the explained rows in one table, from whose cells the mixed rows are put together."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.cells import Levels
from optuna_zoo.data.mixing import mixed
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Schema
from optuna_zoo.model.explaining.background import Background, TextParts, read_by_place
from optuna_zoo.model.explaining.members import Member


class Pool:
    """The rows of `background`, followed by those of `table`, which has the background's `used` columns."""

    def __init__(self, background: Background, table: pd.DataFrame) -> None:
        assert background.table is not None
        self.background, self.size = background, len(background.table)
        self.rows = self.size + np.arange(len(table))
        own = table.set_axis(background.used, axis=1).reset_index(drop=True)
        self._parts = background.table, own.reindex(columns=range(background.width))
        self._cells: dict[Schema, Cells] = {}

    def cell_ids(self) -> np.ndarray:
        """Return a random 64-bit number for each used cell, the same for equal cells of a column."""
        texts = {place for parts in self.background.text_parts for _, place in parts}
        codes = np.empty((self.size + len(self.rows), len(self.background.used)), dtype=np.intp)
        for i, place in enumerate(self.background.used):
            kept, own = (part[place] for part in self._parts)
            if is_numeric_dtype(kept) and kept.dtype == own.dtype:
                values = np.concatenate([kept.to_numpy(na_value=np.nan), own.to_numpy(na_value=np.nan)])
            else:
                values = np.array([*map(str, kept), *map(str, own)], dtype=object)
            codes[:, i] = pd.factorize(values, use_na_sentinel=False)[0]
            if place in texts:  # The blanks stand for different texts.
                codes[: self.size, i] = len(codes) + np.arange(self.size)
        ids = np.random.default_rng(0).integers(2**64, size=(2 * len(codes), codes.shape[1]), dtype=np.uint64)
        return np.take_along_axis(ids, codes, axis=0)

    def question(self, member: Member, text_parts: TextParts, sources: np.ndarray) -> tuple[Estimator, Table]:
        """Return a model and its input for the rows whose used cells come from the rows `sources`."""
        background = self.background
        by_place = np.zeros((background.width, len(sources)), dtype=np.intp)
        by_place[background.used] = sources.T
        if (features := member.preparer) is None:
            return member.model, background.layout.restored(mixed(self._raw, by_place.T))
        cells = _mixed_cells(self._read(features.schema_), by_place)
        cells.know(features.vocabularies_)
        blocks = [step.transform(cells, None) for step in features.steps_]
        for (step, place), part in text_parts.items():
            blocks[step] = blocks[step] + np.pad(part, [(0, len(self.rows)), (0, 0)])[by_place[place]]
        return member.for_prepared_rows(), features.joined(blocks)

    @cached_property
    def _raw(self) -> pd.DataFrame:
        kept, own = self._parts
        table = pd.concat([kept, own], ignore_index=True)
        for place in kept.select_dtypes("category"):  # `concat` gives objects where the categories differ.
            dtype = (own if isinstance(own[place].dtype, pd.CategoricalDtype) else kept)[place].dtype
            known = dtype.categories
            others = pd.Index(table[place].dropna().unique().tolist()).difference(known, sort=False)
            table[place] = pd.Categorical(table[place], known.append(others), dtype.ordered)
        return table

    def _read(self, schema: Schema) -> Cells:
        """Each cell is parsed once, and each text is hashed once, for all members and walks."""
        if schema not in self._cells:
            kept, own = (read_by_place(schema, part) for part in self._parts)
            self._cells[schema] = Cells(
                schema,
                numbers=np.vstack([kept.numbers, own.numbers]),
                times={
                    place: np.concatenate([times, own.times[place]]) for place, times in kept.times.items()
                },
                strings={place: _joined(each, own.strings[place]) for place, each in kept.strings.items()},
                remembers=False,
            )
        return self._cells[schema]


def _joined(first: Levels, second: Levels) -> Levels:
    shifted = np.where(second.codes < 0, -1, second.codes + len(first.names) - 1)
    return Levels(np.concatenate([first.codes, shifted]), first.names[:-1] + second.names)


def _mixed_cells(cells: Cells, by_place: np.ndarray) -> Cells:
    numeric = [column.place for column in cells.schema.of_kind("number")]
    return replace(
        cells,
        numbers=np.take_along_axis(cells.numbers, by_place[numeric].T, axis=0),
        times={place: times[by_place[place]] for place, times in cells.times.items()},
        strings={p: Levels(codes[by_place[p]], names) for p, (codes, names) in cells.strings.items()},
    )
