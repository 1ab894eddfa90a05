"""Transformers from the user's table to what a model takes. They are fitted inside each fold."""

import pickle
import re
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._migration import Stored
from optuna_zoo._text import numbered
from optuna_zoo._types import Cache, Table
from optuna_zoo.data.blanks import blank_rates, warn_of_blanks
from optuna_zoo.data.choices import Choices, encoders
from optuna_zoo.data.encoders.base import Encoder, SupervisedEncoder, Target
from optuna_zoo.data.encoders.categories import NativeCategory
from optuna_zoo.data.encoders.linear import FlagBlock
from optuna_zoo.data.encoders.numbers import Numbers, Scaler, Scaling, SparseScaler
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.reading import Cells, read, read_sparse
from optuna_zoo.data.schema import Feature, Schema
from optuna_zoo.data.sharing import shared_work
from optuna_zoo.data.spellings import Vocabulary
from optuna_zoo.data.table import as_rows, column_names, indexable, is_frame, locate_columns
from optuna_zoo.data.target import TaskName

T = TypeVar("T")
_MOST_SHARED_VALUES = 10**7  # Of one preparation's output. A blend holds that of every fold at once.


@dataclass(frozen=True)
class Preparation:
    """What a family needs done to the data.

    Attributes:
        encoding: "one_hot" imputes and gives a matrix. "native" gives a frame with category columns
            and keeps gaps; "native_filled" also makes the unknown category one of its own.
        scale: Standardise numbers. Without it, only columns too fine for 32-bit floats are.
        scale_target: Standardise a regression target. Without it, only one in extreme units is.
        max_levels: The most categories that a native column keeps, most frequent first.
        encode_labels: The model needs classes numbered from zero.
        min_class_rows: The model splits each class, so rarer classes have their rows repeated.
        keeps_units: Says whether the columns of an all-numeric table share a unit. If so, they are
            centred but not scaled.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import optuna_zoo as oz
        >>> preparation = oz.Preparation(encoding="native", scale=False)  # For a model that takes categories.
        >>> X = pd.DataFrame({"town": ["Oslo", "Bern", "Oslo", "Bern"]})
        >>> preparer = oz.estimators.TablePreparer(preparation, "regression")
        >>> preparer.fit_transform(X, np.arange(4.0)).dtypes.iloc[0].name
        'category'
    """

    encoding: Literal["one_hot", "native", "native_filled"] = "one_hot"
    scale: bool = True
    scale_target: bool = False
    max_levels: int = 1000
    encode_labels: bool = False
    min_class_rows: int = 1
    keeps_units: Callable[[np.ndarray], bool] | None = None


class AsGiven(BaseEstimator):
    """No preparation: only puts a frame's columns in the order they had at fit.

    Examples:
        >>> import pandas as pd
        >>> from optuna_zoo.estimators import AsGiven
        >>> features = AsGiven()
        >>> _ = features.fit_transform(pd.DataFrame({"a": [1], "b": [2]}), None)
        >>> list(features.transform(pd.DataFrame({"b": [4], "a": [3]})))
        ['a', 'b']
    """

    def fit_transform(
        self, X: Table, y: np.ndarray, inner: InnerSplitter | None = None, cache: Cache | None = None
    ) -> Table:
        X = indexable(X)
        self.names_ = column_names(X) if is_frame(X) else None
        return X

    def transform(self, X: Table, cache: Cache | None = None) -> Table:
        if self.names_ is None:
            return indexable(X)
        rows = indexable(as_rows(X))
        if not is_frame(rows) or list(rows.columns) == self.names_:
            return rows
        places = locate_columns(rows, self.names_, len(self.names_), range(len(self.names_)), rows.shape[1])
        return rows.iloc[:, places] if hasattr(rows, "iloc") else rows[:, places]

    readable = transform


@dataclass(eq=False)
class Step:
    """A fitted encoder, and the scaler of its block if that needs one."""

    encoder: Encoder
    scaler: Scaler | None = None

    @property
    def last(self) -> Encoder | Scaler:
        return self.scaler or self.encoder

    def transform(self, cells: Cells, cache: Cache | None) -> np.ndarray:
        block = _cached(cache, self.encoder, lambda: self.encoder.transform(cells))
        scaler = self.scaler
        return block if scaler is None else _cached(cache, scaler, lambda: scaler.transform(block))


class TablePreparer(Stored, BaseEstimator):
    """Reads, imputes, encodes and scales a table, and generates columns.

    Args:
        preparation: What the model needs.
        task: For classification and regression, text and long lists of categories are encoded by what they
            say about the target. Otherwise text goes in as its topics, and a long list as its categories'
            rarity, as every list does for "anomaly".
        schema: How the table is read. Default: inferred at fit.
        choices: Default: the plain preparation.

    Attributes:
        features_: The output columns.
        category_places_: Which of them are native categories.
        offset_: For each output column, what was taken off: `output = (value - offset_) / scale_`.
        scale_: For each output column, what it was then divided by.
        seconds_: What the fit would take with no cache, once the search has parsed and hashed the strings.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from optuna_zoo import Preparation
        >>> from optuna_zoo.estimators import TablePreparer
        >>> X = pd.DataFrame({"price": ["$1,200.50", "$80.00"], "town": ["Oslo", "Bern"]})
        >>> preparer = TablePreparer(Preparation(scale=False), "regression")
        >>> preparer.fit_transform(X, np.array([3.0, 1.0])).tolist()
        [[1200.5, 0.0, 1.0], [80.0, 1.0, 0.0]]
    """

    def __init__(
        self,
        preparation: Preparation,
        task: TaskName | None,
        schema: Schema | None = None,
        choices: Choices | None = None,
    ) -> None:
        self.preparation = preparation
        self.task = task
        self.schema = schema
        self.choices = choices

    def fit_transform(
        self, X: Table, y: np.ndarray, inner: InnerSplitter | None = None, cache: Cache | None = None
    ) -> Table:
        """Fit, and prepare the training rows so that none sees its own target.

        Args:
            inner: What ties the rows together.
            cache: Belongs to exactly these rows. The output may be kept there, so it must not be changed.
        """
        self.schema_ = schema = self.schema or Schema.infer(X, y=y, task=self.task)
        self.seconds_ = 0.0
        if schema.sparse:
            return self._fit_sparse(X)
        cache = {} if cache is None else cache.setdefault(schema, {})
        cells, self.blank_rates_ = self._timed(cache, "cells", lambda: _training_cells(schema, X))
        self.vocabularies_ = cells.vocabularies
        target = Target(y, self.task == "classification", inner or InnerSplitter())
        wanted = encoders(cells, self.preparation, self.choices or Choices(), self.task)
        fitted = [self._fit_step(encoder, cells, target, cache) for encoder in wanted]
        self.steps_ = [step for step, _ in fitted]
        self._describe_output()
        return self.joined([block for _, block in fitted])

    def transform(self, X: Table, cache: Cache | None = None) -> Table:
        """Prepare new rows, or one record. `cache` is for a fold's validation rows: they never warn."""
        if self.schema_.sparse:
            return self.sparse_scaler_.transform(read_sparse(self.schema_, X))
        if cache is None:
            return self.joined(self.blocks(X))
        cache = cache.setdefault(self.schema_, {})
        cells = _cached(cache, "cells", lambda: read(self.schema_, X, remembers=True))
        if cells.vocabularies is not self.vocabularies_:
            cells.know(self.vocabularies_)
        return self.joined([step.transform(cells, cache) for step in self.steps_])

    def blocks(self, X: Table) -> list[np.ndarray]:
        """What each step makes of new rows. The members of a blend share the work."""
        work = shared_work(X)
        unknown = _cached(work, self.schema_, lambda: read(self.schema_, X, remembers=False))

        def known() -> tuple[Cells, Cache]:
            cells = replace(unknown, shared={})
            cells.know(self.vocabularies_)
            warn_of_blanks(cells, self.blank_rates_)
            return cells, {}

        cells, made = _cached(work, (id(unknown), id(self.vocabularies_)), known)
        # Of many rows, only the narrow and costly blocks that were learned from the target are kept.
        keeps_all = len(unknown) * len(self.features_) <= _MOST_SHARED_VALUES
        blocks = [
            step.transform(cells, made if keeps_all or isinstance(step.encoder, SupervisedEncoder) else None)
            for step in self.steps_
        ]
        return blocks if len(blocks) > 1 else [blocks[0].copy()]  # A model may write into its input.

    def share_parts(self, seen: Cache) -> None:
        """Swap each fitted part for an equal one that an earlier preparer left in `seen`."""
        if self.schema_.sparse:
            return
        self.schema_, seen = seen.setdefault(self.schema_, (self.schema_, {}))
        self.schema = self.schema and self.schema_
        # A step's output depends on the numbering of the categories too.
        self.vocabularies_, seen = seen.setdefault(pickle.dumps(self.vocabularies_), (self.vocabularies_, {}))
        steps = []
        for step in self.steps_:
            encoder, scalers = seen.setdefault(pickle.dumps(step.encoder), (step.encoder, {}))
            steps.append(scalers.setdefault(pickle.dumps(step.scaler), Step(encoder, step.scaler)))
        self.steps_ = steps

    def readable(self, X: Table) -> Table:
        """What `transform` gives, as a frame with the features' names and `X`'s index unless it is sparse."""
        prepared = self.transform(X)
        if isinstance(prepared, np.ndarray):
            names = [str(feature.name) for feature in self.features_]
            prepared = pd.DataFrame(
                prepared, columns=names if len(set(names)) == len(names) else numbered(names)
            )
        if isinstance(prepared, pd.DataFrame) and isinstance(X, pd.DataFrame):
            prepared.index = X.index
        return prepared

    def _scaling(self) -> Scaling:
        preparation = self.preparation
        imputes = preparation.encoding == "one_hot"
        only_numbers = not (self.schema_.of_kind("category", "text") or self.schema_.with_leftovers)
        return Scaling(
            imputes=imputes,
            scales=preparation.scale,
            ranks=imputes and self.choices is not None and self.choices.numbers == "ranks",
            keeps_extremes=self.task == "anomaly" or not preparation.scale,
            keeps_units=preparation.keeps_units if imputes and only_numbers else None,
        )

    def _fit_sparse(self, X: Table) -> Table:
        matrix = read_sparse(self.schema_, X)
        self.sparse_scaler_ = SparseScaler(self._scaling(), matrix.shape[1])
        self.sparse_scaler_.fit(matrix)
        self.features_ = [Feature(name, place, own=True) for place, name in enumerate(self.schema_.labels)]
        self.offset_ = np.zeros(matrix.shape[1])
        self.scale_ = self.sparse_scaler_.scale
        return self.sparse_scaler_.transform(matrix)

    def _fit_step(
        self, wanted: Encoder, cells: Cells, target: Target, cache: Cache
    ) -> tuple[Step, np.ndarray]:
        def encode() -> tuple[Encoder, np.ndarray]:
            if isinstance(wanted, SupervisedEncoder):
                return wanted, wanted.cross_fit(cells, target)
            wanted.fit(cells)
            return wanted, wanted.transform(cells)

        def scale() -> tuple[Step, np.ndarray]:
            limits = edges = np.full(block.shape[1], np.inf)
            if isinstance(encoder, Numbers):
                limits, edges = np.array(
                    [(c.limit, c.edge or c.limit) for c in self.schema_.of_kind("number")]
                ).T
            scaler = Scaler(scaling, limits, edges)
            return Step(encoder, scaler), scaler.fit_transform(block, encoder.features)

        key = (wanted.key, target.key) if isinstance(wanted, SupervisedEncoder) else wanted.key
        encoder, block = self._timed(cache, key, encode)
        if not encoder.needs_scaling:
            return Step(encoder), block
        scaling = self._scaling()
        return self._timed(cache, (key, scaling), scale)

    def _timed(self, cache: Cache, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in cache:
            memo = self.schema_.memo
            start = time.monotonic() - memo.seconds
            cache[key] = compute(), time.monotonic() - memo.seconds - start
        result, seconds = cache[key]
        self.seconds_ += seconds
        return result

    def _describe_output(self) -> None:
        """A native frame has the user's columns first, in their order; a matrix goes block by block."""
        parts = [step.last for step in self.steps_]
        features = [feature for part in parts for feature in part.features]
        offsets = np.concatenate([np.broadcast_to(part.offset, len(part.features)) for part in parts])
        scales = np.concatenate([np.broadcast_to(part.scale, len(part.features)) for part in parts])
        order = list(range(len(features)))
        if self.preparation.encoding != "one_hot":
            dates = {column.place for column in self.schema_.of_kind("date")}
            is_users = [f.own or (f.place in dates and not f.others) for f in features]
            order.sort(key=lambda i: features[i].place if is_users[i] else self.schema_.width)
            self.model_names_ = model_names([features[i] for i in order])
        self.order_ = None if order == sorted(order) else order
        self.features_ = [features[i] for i in order]
        is_native = [isinstance(part, NativeCategory) for part in parts for _ in part.features]
        self.category_places_ = np.flatnonzero(np.array(is_native)[order])
        self.offset_ = offsets[order]
        self.scale_ = scales[order]

    def joined(self, blocks: list[np.ndarray]) -> Table:
        """The steps' blocks as the model takes them."""
        is_native = self.preparation.encoding != "one_hot"
        if len(self.category_places_):
            return self._with_categories(blocks)
        matrix = self.matrix(blocks)
        return pd.DataFrame(matrix, columns=self.model_names_, copy=False) if is_native else matrix

    def matrix(self, blocks: list[np.ndarray]) -> np.ndarray:
        """The steps' blocks side by side. A native category is its code, or NaN if it is unknown."""
        matrix = (
            np.asarray(blocks[0], np.float64)
            if len(blocks) == 1
            else np.concatenate(blocks, 1, dtype=np.float64)
        )
        if self.order_ is not None:
            matrix = matrix.take(self.order_, axis=1)
        if len(places := self.category_places_):
            codes = matrix[:, places]
            matrix[:, places] = np.where(codes < 0, np.nan, codes)
        return matrix

    def _with_categories(self, blocks: list[np.ndarray]) -> pd.DataFrame:
        columns: list[np.ndarray | pd.Categorical] = []
        for step, block in zip(self.steps_, blocks, strict=True):
            if isinstance(step.encoder, NativeCategory):
                columns.append(
                    pd.Categorical.from_codes(block[:, 0], dtype=step.encoder.dtype, validate=False)
                )
            else:
                columns += list(block.T)
        order = self.order_ or range(len(columns))
        return pd.DataFrame({name: columns[i] for name, i in zip(self.model_names_, order, strict=True)})


def model_names(features: list[Feature]) -> list[Hashable]:
    """Names that every booster accepts: the user's own wherever possible."""
    names: dict[Hashable, None] = {}
    for feature in features:
        name = re.sub(r"[^\w.()/%+*-]", "_", str(feature.name)) or "_"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def cache_bytes(kept: object) -> int:
    """About how much memory a cache holds."""
    if isinstance(kept, np.ndarray):
        return kept.nbytes
    if isinstance(kept, Cells):
        return kept.numbers.nbytes + cache_bytes([kept.times, kept.codes, kept.codes, kept.shared])
    if isinstance(kept, FlagBlock):
        return kept.matrix.data.nbytes + kept.matrix.indices.nbytes
    if isinstance(kept, dict):
        return sum(map(cache_bytes, kept.values()))
    return sum(map(cache_bytes, kept)) if isinstance(kept, tuple | list) else 0


def _cached(cache: Cache | None, key: Hashable, compute: Callable[[], T]) -> T:
    if cache is None:
        return compute()
    if key not in cache:
        cache[key] = compute()
    return cache[key]


def _training_cells(schema: Schema, X: Table) -> tuple[Cells, dict[int, float]]:
    cells = read(schema, X, remembers=True)
    coded = schema.categories + schema.with_leftovers
    cells.know({column.place: Vocabulary.of(cells.strings[column.place]) for column in coded})
    return cells, blank_rates(cells)
