"""A model's settings that name the user's columns, restated for the columns that the model gets.

The preparation drops, moves and expands columns, and not alike in every fold, so this is done at each fit.
"""

import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import pandas as pd

from optuna_zoo._text import did_you_mean
from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.column import LEFT_OUT
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.schema import Feature
from optuna_zoo.estimators.common.protocol import library_of, parts_of

_MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")
# Settings with a number for each column, and the number that asks for nothing.
_NEUTRAL = {
    **dict.fromkeys(_MONOTONE, 0),
    **dict.fromkeys(("feature_contri", "feature_contrib", "fc", "fp", "feature_penalty"), 1),
    "feature_weights": 1,
    "cegb_penalty_feature_lazy": 0,
    "cegb_penalty_feature_coupled": 0,
    "first_feature_use_penalties": 0,
    "per_object_feature_penalties": 0,
    "max_bin_by_feature": 255,
}
_INTERACTIONS = ("interaction_constraints", "interaction_cst")
_IGNORED = "ignored_features"
_DESCRIPTIONS = ("per_float_feature_quantization", "per_feature_ctr")  # Lists of "place:options".
_FILES = re.compile("forced_?splits(_file|_filename)?|fs|forcedbins_filename|input_borders")
_CATEGORIES = re.compile("cat(egorical)?_(features?|column)")


def follow_columns(model: Estimator, train: Prepared) -> Prepared:
    """Restate the unfitted `model`'s settings in place. Return `train` with restated fit parameters."""
    if not isinstance(train.features, TablePreparer):
        return train
    for part in parts_of(model):
        layout = _Layout(train, library_of(part))
        changes = layout.restated(part.get_params(deep=False))
        if layout.library == "catboost" and layout.categories:
            changes["cat_features"] = tuple(layout.categories)  # `clone` refuses a list.
        if changes:
            part.set_params(**changes)
    if not train.fit_params:
        return train
    fit_params = dict(train.fit_params) | _Layout(train, library_of(model)).restated(train.fit_params)
    return replace(train, fit_params=fit_params)


def constrained_places(name: str, value: Any, labels: Sequence[Hashable]) -> set[int]:
    """Return the columns that a setting constrains. A column generated from them would escape it."""
    if value is None:
        return set()
    if name in _INTERACTIONS:
        return set(range(len(labels)))
    if name == _IGNORED:
        return set(places(name, value, labels))
    if name in _NEUTRAL and name != "max_bin_by_feature":
        return {place for place, v in _by_place(name, value, labels).items() if v != _NEUTRAL[name]}
    return set()


def named_categories(name: str, value: Any) -> list[Hashable]:
    """The names or places of the columns that a setting declares as categories, if it is such a setting."""
    if value is None or not (_CATEGORIES.fullmatch(name) or name == "feature_types"):
        return []
    if name == "feature_types":
        return [place for place, kind in enumerate(value) if kind == "c"]
    if isinstance(value, str):
        if value.startswith("name:"):
            return list(value.removeprefix("name:").split(","))
        return [int(place) for place in re.findall(r"\d+", value)]
    if isinstance(value, Integral):
        return [value]
    listed = pd.Index(list(value))
    return [place for place, is_one in enumerate(listed) if is_one] if listed.dtype == bool else list(listed)


def places(name: str, columns: Iterable[Hashable], labels: Sequence[Hashable]) -> list[int]:
    """Return the positions of the listed columns. As in the libraries, a number is always a position."""
    spelled = [str(label) for label in labels]
    found = []
    for column in columns:
        if isinstance(column, str) and column in spelled:
            found.append(spelled.index(column))
        elif str(column).isdigit() and int(str(column)) < len(labels):
            found.append(int(str(column)))
        else:
            hint = did_you_mean(str(column), spelled)
            raise ValueError(f"{name} names the column {column!r}, which X lacks. {hint}")
    return found


@dataclass(frozen=True)
class _Layout:
    """The prepared columns of `train`, for a model of `library`."""

    train: Prepared
    library: str | None

    @property
    def features(self) -> list[Feature]:
        return self.train.features.features_

    @property
    def labels(self) -> list[Hashable]:
        return self.train.features.schema_.labels

    @property
    def categories(self) -> list[int]:
        dtypes = self.train.X.dtypes if isinstance(self.train.X, pd.DataFrame) else ()
        return [i for i, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]

    def restated(self, params: ReadOnlyParams) -> Params:
        """Those of `params` that name columns, with their new values."""
        changes: Params = {}
        for name, value in params.items():
            if value is None:
                continue
            if name in _NEUTRAL:
                numbers = self._numbers(name, value)
                changes[name] = list(numbers) if self.library == "catboost" else numbers
            elif name in _INTERACTIONS and not (isinstance(value, str) and "[" not in value):
                changes[name] = self._groups(name, value)
            elif name == _IGNORED:
                ignored = set(places(name, value, self.labels))
                changes[name] = [i for i, f in enumerate(self.features) if ignored.intersection(f.places)]
            elif name in _DESCRIPTIONS:
                changes[name] = self._descriptions(name, value)
            elif name == "text_features":
                changes[name] = getattr(self.train.features, "raw_names_", None)
            elif name == "feature_types":
                changes[name] = None  # The frame's dtypes say the same.
            elif name == "feature_name" and self.library == "lightgbm":
                changes[name] = "auto"  # The prepared columns have names of their own.
            elif named_categories(name, value):
                changes[name] = self.categories or None
            elif self.library and _FILES.fullmatch(name):
                self._check_unmoved(name)
        return changes

    def _numbers(self, name: str, value: Any) -> tuple[float, ...]:
        """Give each prepared column its source's value. Only a source column itself can be monotone."""
        given = _by_place(name, value, self.labels)
        if self.library not in ("xgboost", "catboost") and not isinstance(value, Mapping):
            _check_length(name, len(given), len(self.labels), len(self.labels))
        if name not in _MONOTONE:
            return tuple(given.get(feature.place, _NEUTRAL[name]) for feature in self.features)
        for column in self.train.features.schema_.columns:
            if given.get(column.place) and column.kind not in ("number", *LEFT_OUT):
                raise ValueError(
                    f"{name} constrains {column.name!r}, which is read as a {column.kind} column and so has "
                    f"no direction. Pass it as numbers, pass columns={{{column.name!r}: 'number'}}, or leave "
                    "it unconstrained."
                )
        return tuple(int(given.get(feature.place, 0)) if feature.own else 0 for feature in self.features)

    def _groups(self, name: str, value: Any) -> str | list[list[int]]:
        if isinstance(value, str):
            value = [re.findall(r"\d+", group) for group in re.findall(r"\[([^\[\]]*)\]", value)]
        allowed = [set(places(name, group, self.labels)) for group in value]
        features = self.features
        if name == "interaction_cst":  # scikit-learn reads it after moving the categories to the front.
            first = self.categories
            features = [features[i] for i in first] + [f for i, f in enumerate(features) if i not in first]
        groups = [[i for i, f in enumerate(features) if each.issuperset(f.places)] for each in allowed]
        groups = [group for group in groups if group]
        if allowed and not groups:
            raise ValueError(f"{name} names only columns that are left out, as constant or as row ids.")
        return json.dumps(groups) if self.library == "xgboost" else groups  # In a list, it wants names.

    def _descriptions(self, name: str, value: str | Iterable[str]) -> list[str]:
        restated = []
        for description in [value] if isinstance(value, str) else value:
            column, _, options = description.partition(":")
            (place,) = places(name, [column], self.labels)
            restated += [f"{i}:{options}" for i, f in enumerate(self.features) if f.own and f.place == place]
        return restated

    def _check_unmoved(self, name: str) -> None:
        own = [feature.place for feature in self.features[: len(self.labels)] if feature.own]
        if own != list(range(len(self.labels))):
            raise ValueError(
                f"The file in {name} names columns by their places, but the preparation drops or expands "
                "some. Pass only numeric columns that vary, or use preprocess=False."
            )


def _by_place(name: str, value: Any, labels: Sequence[Hashable]) -> dict[int, float]:
    """A number for each column, from a list, a dict, or either as text: "(1,0,-1)" or "age:1,3:-1"."""
    if isinstance(value, str):
        items = [item.strip() for item in value.strip("()[] ").split(",") if item.strip()]
        pairs = [item.rpartition(":") for item in items]
        if ":" in value:
            value = {column: float(number) for column, _, number in pairs}
        else:
            value = [int(item) if item.isdigit() else float(item) for item in items]
    if isinstance(value, Mapping):
        return dict(zip(places(name, value, labels), value.values(), strict=True))
    _check_length(name, len(value), 0, len(labels))
    return dict(enumerate(pd.Series(value).tolist()))


def _check_length(name: str, length: int, least: int, width: int) -> None:
    if not least <= length <= width:
        raise ValueError(f"{name} has {length} values, but X has {width} columns.")
