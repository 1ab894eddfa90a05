"""Training rows after preparation, and the folds that keep them between trials."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from optuna_zoo._types import Cache, Preparer, ReadOnlyParams, Table, TargetCoder
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.dataset import Rowset, cut_params
from optuna_zoo.data.eval_sets import with_eval_sets
from optuna_zoo.data.gaps import ANOMALY, AnomalyCoder
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.survival import SurvivalTarget, martingale_residuals
from optuna_zoo.data.table import copied, take
from optuna_zoo.data.target import label_codes, matched


@dataclass(frozen=True)
class Prepared:
    """Training rows as a model takes them, with the fitted steps that made them.

    `Rows` stay as they are, to be prepared a chunk at a time by steps that were fitted on one random chunk.
    """

    features: Preparer
    target: TargetCoder
    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    inner: InnerSplitter = field(default_factory=InnerSplitter)
    fit_params: ReadOnlyParams = field(default_factory=dict)

    @classmethod
    def fit(
        cls, features: Preparer, target: TargetCoder, rowset: Rowset, cache: Cache | None = None
    ) -> "Prepared":
        """`cache` is for `features` to keep work in that other preparations of these rows can use."""
        if rowset.weights is not None:  # Rows of weight zero must not shape the preparation either.
            rowset = rowset.part(np.flatnonzero(rowset.weights))
        features, target = clone(features), clone(target)
        if rowset.schema is not None:
            features.set_params(schema=rowset.schema)
        X, y, inner = rowset.X, target.fit_transform(rowset.y), rowset.inner
        if isinstance(features, Pairwise):
            features.on_rows(rowset.positions)
        if isinstance(X, Rows):
            rows = X.batches(np.random.default_rng(0))[0]
            features.fit_transform(X[rows], y[rows], inner=inner.part(rows))
        elif isinstance(target, AnomalyCoder) and (y == ANOMALY).any():  # They would pull the scales.
            rows = np.flatnonzero(y != ANOMALY)
            features.fit_transform(take(X, rows), y[rows], inner=inner.part(rows))
            X = features.transform(X)
        else:
            amounts = martingale_residuals(y) if isinstance(target, SurvivalTarget) else y
            X = features.fit_transform(X, amounts, inner=inner, cache=cache)

        def prepare(X: Table, y: np.ndarray) -> tuple[Table, np.ndarray, np.ndarray]:
            """A library refuses validation rows of a class that it is not trained on."""
            rows = np.arange(len(y))
            if hasattr(target, "classes_"):
                y = matched(y, target.classes_)
                rows = np.flatnonzero(label_codes(y, target.classes_) >= 0)
            return features.transform(X), target.transform(y), rows

        return cls(features, target, X, y, rowset.weights, inner, with_eval_sets(rowset.fit_params, prepare))

    def part(self, rows: np.ndarray) -> "Prepared":
        return replace(
            self,
            X=self.X.part(rows) if isinstance(self.X, Rows) else take(self.X, rows),
            y=self.y[rows],
            weights=take(self.weights, rows),
            inner=self.inner.part(rows),
            fit_params=cut_params(self.fit_params, rows, len(self.y)),
        )


class Remembering:
    """Fitted features that prepare one known table only once."""

    def __init__(self, features: Preparer, X: Table, cache: Cache | None = None) -> None:
        self.features, self.X = features, X
        self.prepared = X if isinstance(X, Rows) else features.transform(X, cache)

    def transform(self, X: Table) -> Table:
        return copied(self.prepared) if X is self.X else self.features.transform(X)


@dataclass(frozen=True)
class Fold:
    """Prepared training rows, and validation rows as the user gave them.

    Attributes:
        inner: What ties the validation rows together.
        shared: For a family to keep work that all trials can use, up to `room` bytes.
    """

    train: Prepared
    features: Remembering
    y: np.ndarray
    weights: np.ndarray | None
    room: float
    inner: InnerSplitter = field(default_factory=InnerSplitter)
    shared: dict[object, Any] = field(default_factory=dict)

    @property
    def X(self) -> Table:
        return self.features.X

    @cached_property
    def validation(self) -> Prepared:
        """The validation rows as the model takes them, less those of a class that it never saw."""
        target = self.train.target
        known = (
            np.isin(self.y, target.classes_) if hasattr(target, "classes_") else np.ones(len(self.y), bool)
        )
        rows = np.flatnonzero(known)
        X = self.features.prepared if known.all() else take(self.features.prepared, rows)
        y, weights = target.transform(self.y[rows]), take(self.weights, rows)
        return Prepared(self.train.features, target, X, y, weights, self.inner.part(rows))


def cells(X: Any) -> int:
    """How many values a table stores."""
    return int(X.nnz if sparse.issparse(X) else np.prod(X.shape) if hasattr(X, "shape") else len(X))
