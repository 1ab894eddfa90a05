"""Transformers from the user's table to what a model takes. They are fitted inside each fold."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold
from sklearn.preprocessing import MaxAbsScaler, TargetEncoder

from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.schema import Feature, Schema
from optuna_zoo.data.table import column_names, indexable, is_frame, locate_columns
from optuna_zoo.data.target import TaskName

_ONE_HOT_LEVELS = 32
Levels = tuple[np.ndarray, list[str | None]]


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
    """

    encoding: Literal["one_hot", "native", "native_filled"] = "one_hot"
    scale: bool = True
    scale_target: bool = False
    max_levels: int = 1000
    encode_labels: bool = False
    min_class_rows: int = 1
    keeps_units: Callable[[np.ndarray], bool] | None = None


class AsGiven(BaseEstimator):
    """No preparation: only puts a frame's columns in the order they had at fit."""

    def fit_transform(
        self, X: Any, y: np.ndarray, inner: InnerSplitter | None = None, cache: dict | None = None
    ) -> Any:
        X = indexable(X)
        self.names_ = column_names(X) if is_frame(X) else None
        return X

    def transform(self, X: Any, cache: dict | None = None) -> Any:
        X = indexable(X)
        if self.names_ is None or not is_frame(X) or list(X.columns) == self.names_:
            return X
        places = locate_columns(X, self.names_, len(self.names_), range(len(self.names_)), X.shape[1])
        return X.iloc[:, places] if hasattr(X, "iloc") else X[:, places]

    readable = transform


class TablePreparer(BaseEstimator):
    """Imputes, encodes and scales.

    Args:
        schema: How the table is read. Default: inferred at fit.
        task: For classification and regression, a long list of categories also goes in as the target's
            means. Otherwise it goes in as its categories' rarity, as every list does for "anomaly".

    Attributes:
        features_: The output columns.
        offset_, scale_: For each output column, `output = (value - offset_) / scale_`.
    """

    choices = None

    def __init__(
        self,
        preparation: Preparation,
        task: TaskName | None,
        schema: Schema | None = None,
        choices: dict | None = None,
    ) -> None:
        self.preparation = preparation
        self.task = task
        self.schema = schema
        self.choices = choices

    def fit_transform(
        self, X: Any, y: np.ndarray, inner: InnerSplitter | None = None, cache: dict | None = None
    ) -> Any:
        self.schema_ = self.schema or Schema.infer(X)
        numbers, categories = self.schema_.read(X)
        self.features_ = self.schema_.numbers
        if self.schema_.sparse:
            self._fit_sparse(numbers)
            return self._sparse(numbers)
        if self.preparation.encoding != "one_hot":
            self._fit_scale(numbers)
            self.levels_ = [_frequent(column, self.preparation.max_levels) for column in categories]
            self.features_ = native_features(self.schema_)
            self.model_names_ = model_names(self.features_)
            return self._native(numbers, categories)
        return self._fit_one_hot(numbers, categories, y)

    def transform(self, X: Any, cache: dict | None = None) -> Any:
        numbers, categories = self.schema_.read(X)
        if self.schema_.sparse:
            return self._sparse(numbers)
        if self.preparation.encoding != "one_hot":
            return self._native(numbers, categories)
        return self._one_hot(numbers, categories, self._summaries(categories, len(numbers)))

    def readable(self, X: Any) -> Any:
        """What `transform` gives, as a frame with the features' names unless it is sparse."""
        prepared = self.transform(X)
        if isinstance(prepared, np.ndarray):
            return pd.DataFrame(prepared, columns=[str(feature.name) for feature in self.features_])
        return prepared

    def _fit_scale(self, numbers: np.ndarray) -> None:
        if (gaps := np.isnan(numbers)).any():
            known = np.where(gaps.all(axis=0), 0.0, numbers)
            mean, spread = np.nanmean(known, axis=0), np.nanstd(known, axis=0)
        else:
            mean, spread = numbers.mean(axis=0), numbers.std(axis=0)
        spread[spread <= len(numbers) * np.finfo(float).eps * np.abs(mean)] = (
            1.0  # Constant but for rounding.
        )
        # Trees work in 32-bit floats, and scikit-learn's ignore differences under 1e-7.
        wanted = self.preparation.scale | (spread < 1e-3 + 1e-4 * np.abs(mean)) | (spread > 1e30)
        self.offset_, self.scale_ = np.where(wanted, mean, 0.0), np.where(wanted, spread, 1.0)

    def _fit_sparse(self, matrix: Any) -> None:
        self.offset_ = np.zeros(matrix.shape[1])
        largest = MaxAbsScaler().fit(matrix).max_abs_
        wanted = (largest > 0) & (self.preparation.scale | (largest < 1e-3) | (largest > 1e30))
        self.scale_ = np.where(wanted, largest, 1.0)

    def _sparse(self, matrix: Any) -> Any:
        matrix.data /= self.scale_[matrix.indices]
        if self.preparation.encoding == "one_hot":
            np.nan_to_num(matrix.data, copy=False)
        return matrix

    def _native(self, numbers: np.ndarray, categories: list[Levels]) -> pd.DataFrame:
        filled = self.preparation.encoding == "native_filled"
        columns: list[Any] = list(((numbers - self.offset_) / self.scale_).T)
        for column, levels in zip(categories, self.levels_, strict=True):
            # XGBoost mis-codes text categories that are unseen or not ASCII, so they go in as numbers.
            size = max(len(levels) + filled, 1)
            columns.append(pd.Categorical.from_codes(_codes(column, levels) + filled, np.arange(size)))
        places = [f.place for f in self.schema_.numbers] + [c.place for c in self.schema_.of_kind("category")]
        order = np.argsort(places, kind="stable")
        return pd.DataFrame({name: columns[i] for name, i in zip(self.model_names_, order, strict=True)})

    def _fit_one_hot(self, numbers: np.ndarray, categories: list[Levels], y: np.ndarray) -> np.ndarray:
        gaps = np.isnan(numbers)
        self.median_ = _medians(numbers, gaps)
        self.gappy_ = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        self._fit_scale(filled := np.where(gaps, self.median_, numbers) if gaps.any() else numbers)
        if self.preparation.keeps_units and not categories and self.preparation.keeps_units(filled):
            self.scale_ = np.ones_like(self.scale_)
        self.levels_ = [_frequent(column, _ONE_HOT_LEVELS) for column in categories]
        codes = [_codes(column, levels) for column, levels in zip(categories, self.levels_, strict=True)]
        self.has_unknown_ = [bool((column < 0).any()) for column in codes]
        every_level = enumerate(_frequent(column, len(numbers)) for column in categories)
        self.long_ = {
            i: own for i, own in every_level if len(own) > _ONE_HOT_LEVELS or self.task == "anomaly"
        }
        self.rarities_: list[np.ndarray] = []
        if self.long_ and self.task in ("classification", "regression"):
            means, what = self._fit_means(self._long(categories), y), "target mean"
        else:
            means, what = self._fit_rarities(categories, len(numbers)), "rarity"

        columns, numeric = self.schema_.of_kind("category"), self.schema_.numbers
        for column in (columns[i] for i in self.long_):
            each = means.shape[1] // len(self.long_)
            suffixes = [""] if each == 1 else [f" of class {k}" for k in range(each)]
            self.features_ += [Feature(f"{column.name} ({what}{s})", column.place) for s in suffixes]
        self.features_ += [Feature(f"{numeric[i].name} is missing", numeric[i].place) for i in self.gappy_]
        for column, levels, unknown in zip(columns, self.levels_, self.has_unknown_, strict=True):
            self.features_ += [Feature(f"{column.name}={level}", column.place) for level in levels]
            self.features_ += [Feature(f"{column.name} is unknown", column.place)] * unknown
        flags = len(self.features_) - len(self.scale_)
        self.offset_, self.scale_ = np.append(self.offset_, [0] * flags), np.append(self.scale_, [1] * flags)
        return self._one_hot(numbers, categories, means)

    def _fit_means(self, codes: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Cross-fitted, so that no row sees its own target."""
        y = np.unique(y, return_inverse=True)[1] if self.task == "classification" else y
        several = self.task == "classification" and y.max() > 1
        folds = KFold(5, shuffle=True, random_state=0)
        self.encoder_ = TargetEncoder(target_type="multiclass" if several else "continuous", cv=folds)
        means = self.encoder_.set_output(transform="default").fit_transform(codes, y)
        # By the target's spread, not their own: that would blow up the noise of a useless column.
        centre = np.atleast_1d(self.encoder_.target_mean_)
        spread = np.sqrt(centre * (1 - centre)) if several else np.array([np.std(y) or 1.0])
        self.offset_ = np.append(self.offset_, np.tile(centre, len(self.long_)))
        self.scale_ = np.append(self.scale_, np.tile(spread, len(self.long_)))
        return means

    def _fit_rarities(self, categories: list[Levels], rows: int) -> np.ndarray:
        """A category that is unseen is as rare as one with a single row; a gap, as rare as gaps are."""
        for i, levels in self.long_.items():
            gaps = _gaps(categories[i]).sum()
            counts = np.append(_counts(categories[i]).reindex(levels), [gaps, 0])
            self.rarities_.append(np.log(rows / np.maximum(counts, 1)))
        rarities = self._summaries(categories, rows)
        # A floor on the spread, since in an even list it is only noise.
        self.offset_ = np.append(self.offset_, rarities.mean(axis=0))
        self.scale_ = np.append(self.scale_, np.maximum(rarities.std(axis=0), 1.0))
        return rarities

    def _summaries(self, categories: list[Levels], rows: int) -> np.ndarray:
        if not self.long_:
            return np.empty((rows, 0))
        codes = self._long(categories)
        if not self.rarities_:
            return self.encoder_.transform(codes)
        gaps = np.column_stack([_gaps(categories[i]) for i in self.long_])
        columns = zip(self.rarities_, np.where(gaps, -2, codes).T, strict=True)
        return np.column_stack([rarity[column] for rarity, column in columns])

    def _long(self, categories: list[Levels]) -> np.ndarray:
        return np.column_stack([_codes(categories[i], levels) for i, levels in self.long_.items()])

    def _one_hot(self, numbers: np.ndarray, categories: list[Levels], means: np.ndarray) -> np.ndarray:
        gaps = np.isnan(numbers)
        blocks = [
            np.where(gaps, self.median_, numbers) if gaps.any() else numbers,
            means,
            gaps[:, self.gappy_],
        ]
        for column, levels, unknown in zip(categories, self.levels_, self.has_unknown_, strict=True):
            blocks.append(_codes(column, levels)[:, None] == np.array([*range(len(levels)), *[-1] * unknown]))
        matrix = np.hstack(blocks, dtype=np.float64)
        matrix -= self.offset_
        matrix /= self.scale_
        return matrix


def native_features(schema: Schema) -> list[Feature]:
    """The columns of a native frame, which keep the user's order."""
    categories = [Feature(column.name, column.place, own=True) for column in schema.of_kind("category")]
    return sorted(schema.numbers + categories, key=lambda feature: feature.place)


def model_names(features: list[Feature]) -> list[Hashable]:
    """Names that every booster accepts: the user's own wherever possible."""
    names: dict[Hashable, None] = {}
    for feature in features:
        name = re.sub(r"[^\w.()/%+-]", "_", str(feature.name)) or "_"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def _medians(numbers: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """0 for an empty column. One sort, which puts gaps last, takes a third of `np.nanmedian`'s time."""
    columns, known = numbers.T.copy(), len(numbers) - gaps.sum(axis=0)
    columns.sort()
    each = np.arange(len(columns))
    return np.nan_to_num(columns[each, (known - 1) // 2] / 2 + columns[each, known // 2] / 2)


def _gaps(column: Levels) -> np.ndarray:
    codes, names = column
    return pd.isna(np.array(names, dtype=object))[codes]


def _counts(column: Levels) -> pd.Series:
    codes, names = column
    rows = pd.Series(
        np.bincount(codes % len(names), minlength=len(names)), index=pd.Index(names, dtype=object)
    )
    return rows[rows > 0].groupby(level=0).sum()


def _frequent(column: Levels, most: int) -> pd.Index:
    """Up to `most` categories. In a long list, one with a single row could only be learned by heart."""
    counts = _counts(column)
    if len(counts) > _ONE_HOT_LEVELS:
        counts = counts[counts > 1].nlargest(most).sort_index()
    return pd.Index(counts.index, dtype=object)


def _codes(column: Levels, levels: pd.Index) -> np.ndarray:
    """Each row's place in `levels`; -1, "unknown", when it is missing, unseen or too rare."""
    codes, names = column
    return levels.get_indexer(pd.Index(names, dtype=object))[codes]
