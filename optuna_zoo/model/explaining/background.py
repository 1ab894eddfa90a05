"""The few typical rows that a model keeps, to compare the explained rows with."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype, is_object_dtype, is_scalar
from scipy import sparse

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Cache, Estimator
from optuna_zoo.data import kinds
from optuna_zoo.data.column import Column
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.mixing import Layout, mixed
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.reading import Cells, read
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import n_rows, shape_of, take
from optuna_zoo.model.explaining.members import Member, members_of, schemas_of, used_places

_ROWS = (16, 64)  # The fewest and the most. Each costs a pair of walks, so wide tables keep fewer.
_CELLS = 768
_POOLED = 4  # Each kept value stands for at least this many training rows.
_SAMPLED_ROWS = 2048
_SAMPLED_CELLS = 200_000
_DISTINCT = 0.5  # With no preparation, strings may be text or ids if this share of them is distinct.
# By the place of a step and of a text column: what the column's texts add to the step's block.
TextParts = dict[tuple[int, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Background:
    """Made-up rows with the training rows' distribution.

    Some rows are picked at even quantiles of the target. Then each column's cells are replaced, in the order
    of their size, by even quantiles of that column. So a few rows match each column closely, the columns
    still rise and fall together, and a row's cells come from different training rows.

    Attributes:
        table: Text, ids and left-out columns are blank. None for a sparse matrix, whose background is zero.
        used: The places of the columns that the model reads.
        text_parts: For each member, what it made of the texts before they were blanked.
    """

    table: pd.DataFrame | None
    layout: Layout
    width: int
    used: Sequence[int]
    text_parts: list[TextParts] = field(default_factory=list)

    @classmethod
    def of(cls, model: Estimator, layout: Layout, sample: pd.DataFrame, n_training_rows: int) -> "Background":
        """Summarise a `sample` of the training rows, which is in the order of their target."""
        width, schemas, rng = sample.shape[1], schemas_of(model), np.random.default_rng(0)
        used, readings = used_places(model, width), list(filter(None, schemas))
        size = min(int(np.clip(_CELLS // len(used), *_ROWS)), max(n_training_rows // _POOLED, 1))
        strata = (
            np.linspace(0, len(sample) - 1, len(sample) // size * size).round().astype(int).reshape(size, -1)
        )
        blank = {column.place for schema in readings for column in schema.of_kind("text")}
        blank |= set(range(width)).difference(used)
        sources = np.tile(strata[:, strata.shape[1] // 2, None], width)
        for place, (_, cells) in enumerate(sample.items()):
            column = readings[0].columns[place] if readings else None
            if not all(schemas) and _are_distinct_strings(cells, n_training_rows):
                column = _typed_column(cells, place)
                blank |= set() if column else {place}
            if place not in blank:
                sources[:, place] = _quantile_rows(_sizes(cells, column, rng), sources[:, place], strata, rng)

        whole = mixed(sample, sources)
        kept = whole.copy()
        for place, dtype in enumerate(whole.dtypes):
            if place in blank and isinstance(dtype, pd.CategoricalDtype):
                kept[place] = pd.Categorical([None] * size)
            elif place in blank:
                kept[place] = pd.Series("", index=kept.index, dtype=object)
            elif all(schemas) and not isinstance(dtype, np.dtype):
                kept[place] = whole[place].astype(object)  # A categorical would bring all its categories.
        return cls(kept, layout, width, used, _text_parts(list(members_of(model)), whole, kept))


def keep_background(model: Estimator, data: Dataset, rows: np.ndarray | None = None) -> None:
    """Give a fitted supervised model what `explain` needs of its training rows: these of `data`, or all."""
    if hasattr(model, "explain") and model.target.task != "anomaly":
        model.background_ = _background(model, data, np.arange(n_rows(data.X)) if rows is None else rows)


def _background(model: Estimator, data: Dataset, rows: np.ndarray) -> Background | None:
    """Return None if `X` has no columns of plain values: a kernel, images or sequences."""
    layout, shape = Layout.of(data.X), (*shape_of(data.X), 1)
    if isinstance(next(members_of(model)).model.features_, Pairwise):
        return None
    rows_read = _sample(rows, take(data.weights, rows), shape[1], np.random.default_rng(0))
    first_target = data.labels[rows_read].reshape(len(rows_read), -1)[:, 0]
    try:
        sample = layout.table(take(data.X, rows_read))
    except ValueError:
        return None
    if sparse.issparse(sample):
        return Background(None, layout, shape[1], range(shape[1]))
    objects = sample.iloc[:, list(map(is_object_dtype, sample.dtypes))]
    if not all(schemas_of(model)) and not all(map(is_scalar, objects.to_numpy().flat)):
        return None
    by_target = np.argsort(pd.factorize(first_target, sort=True)[0], kind="stable")
    return Background.of(model, layout, sample.iloc[by_target], len(rows))


def _sample(rows: np.ndarray, weights: np.ndarray | None, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return some of `rows` in random order, each as often as its weight calls for."""
    size = max(min(_SAMPLED_ROWS, _SAMPLED_CELLS // width), _ROWS[1] * _POOLED)
    if weights is None:
        return rng.choice(rows, min(size, len(rows)), replace=False)
    return rng.choice(rows, size, p=weights / weights.sum(dtype=np.float64))


def _are_distinct_strings(cells: pd.Series, n_training_rows: int) -> bool:
    strings = [] if is_numeric_dtype(cells) else [cell for cell in cells if isinstance(cell, str)]
    return bool(strings) and len(set(strings)) > _DISTINCT * min(len(strings), n_training_rows)


def _typed_column(cells: pd.Series, place: int) -> Column | None:
    """Return how these strings are read, if they are amounts or dates."""
    try:
        column = kinds.settle(Column(place, place, "number"), cells, None)
    except (TypeError, ValueError):  # They are the model's own to read, so no format is an error here.
        return None
    return column if column.kind in ("number", "date") else None


def _sizes(cells: pd.Series, column: Column | None, rng: np.random.Generator) -> np.ndarray:
    """Return numbers that put a column's cells in order. The rows are in the order of their target."""
    if column is not None and column.kind in ("number", "date"):
        cells = pd.Series(column.parse(cells).values)
    if is_numeric_dtype(cells) and (column is None or column.kind != "category"):
        return cells.to_numpy(np.float64, na_value=np.nan)
    if cells.dtype.kind in "mM":
        return cells.rank(method="min").to_numpy(np.float64, na_value=np.nan)
    # Categories go by their mean target. The noise keeps a rare one from returning to its own row.
    codes = pd.factorize(cells.astype(str), use_na_sentinel=False)[0]
    targets = np.linspace(0, 1, len(codes)) + rng.normal(scale=0.3, size=len(codes))
    return (np.bincount(codes, targets) / np.bincount(codes))[codes]


def _quantile_rows(
    sizes: np.ndarray, picked: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each `picked` row, the row that best stands for the stratum of `sizes` which has its rank."""
    members = np.argsort(sizes, kind="stable")[strata]
    values = sizes[members]
    with np.errstate(all="ignore"):
        distances = np.abs(values - values.mean(axis=1, keepdims=True))
    nearest = np.where(np.isfinite(distances).all(axis=1), distances.argmin(axis=1), strata.shape[1] // 2)
    ranks = np.argsort(np.lexsort((rng.random(len(picked)), sizes[picked])))
    return members[np.arange(len(members)), nearest][ranks]


def _text_parts(members: list[Member], whole: pd.DataFrame, kept: pd.DataFrame) -> list[TextParts]:
    """Every encoder adds up what it makes of each text, so a text's part can stand in for the text."""
    parts: list[TextParts] = [{} for _ in members]
    known: dict[Schema, tuple[Cells, Cells]] = {}
    hashed: dict[tuple[Schema, int], Cache] = {}
    for member, own in zip(members, parts, strict=True):
        if (features := member.preparer) is None or not features.schema_.of_kind("text"):
            continue
        if (schema := features.schema_) not in known:
            with no_warnings():  # The fit has warned of odd cells.
                known[schema] = read_by_place(schema, whole), read_by_place(schema, kept)
        with_texts, without = known[schema]
        without.know(features.vocabularies_)
        for place in (column.place for column in schema.of_kind("text")):
            strings = without.strings | {place: with_texts.strings[place]}
            own_hashes = hashed.setdefault((schema, place), {})
            with_one = replace(without, strings=strings, shared={}, from_strings=own_hashes)
            for i, step in enumerate(features.steps_):
                if any(place in feature.places for feature in step.encoder.features):
                    full, bare = (step.transform(each, None).astype(float) for each in (with_one, without))
                    own[i, place] = (full - bare).astype(np.float32)
    return parts


def read_by_place(schema: Schema, table: pd.DataFrame) -> Cells:
    """Read a table that has the training columns in their order, under any names."""
    return read(schema, table if schema.names is None else Layout(list(schema.names)).restored(table), False)
