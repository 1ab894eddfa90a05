"""Aliases and protocols for what crosses the package's layers."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

# Rows as a user gives them or a model takes them. A Polars frame, or a list of rows or records, passes too.
Table: TypeAlias = Union["pd.DataFrame", np.ndarray, "sparse.spmatrix"]
# Rows of numbers alone.
Matrix: TypeAlias = Union[np.ndarray, "sparse.spmatrix"]
# One value a row, as a user gives it.
Vector: TypeAlias = Union["pd.Series", np.ndarray]
# `y` as a user gives it: one column or several.
Target: TypeAlias = Union["pd.Series", "pd.DataFrame", np.ndarray]
# A model's parameters, whose values can be anything.
Params: TypeAlias = dict[str, Any]
ReadOnlyParams: TypeAlias = Mapping[str, Any]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None
ClassWeight: TypeAlias = Mapping[Hashable, float] | str | None
# Pairs of training and validation positions.
Splits: TypeAlias = Iterable[tuple[np.ndarray, np.ndarray]]
# Work that later calls can use again. Each writer knows what lies under its own keys.
Cache: TypeAlias = dict[Hashable, Any]


class Estimator(Protocol):
    """Follows scikit-learn's protocol. Which further methods and attributes it has depends on its kind."""

    def get_params(self, deep: bool = True) -> Params: ...

    def set_params(self, **params: Any) -> Self: ...

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: object) -> None: ...


class Scorer(Protocol):
    """Scores a fitted model on some rows; higher is better."""

    def __call__(self, estimator: Estimator, X: Table, y: np.ndarray, /, **weights: np.ndarray) -> float: ...


class Preparer(Estimator, Protocol):
    """Turns rows as a user gives them into what a model takes."""

    def fit_transform(self, X: Table, y: np.ndarray | None = None, **more: Any) -> Table: ...

    def transform(self, X: Table, cache: Cache | None = None) -> Table: ...


class TargetCoder(Estimator, Protocol):
    """Turns `y` into what a model learns from, and the model's answers back."""

    def fit_transform(self, y: np.ndarray | None) -> np.ndarray: ...

    def transform(self, y: np.ndarray) -> np.ndarray: ...

    def inverse_transform(self, y: np.ndarray, /) -> np.ndarray: ...


class Splitter(Protocol):
    """One of scikit-learn's cross-validators."""

    def split(self, X: Table, y: np.ndarray | None = None, groups: np.ndarray | None = None) -> Splits: ...


# What the arguments `cv` and `scoring` take. With several scores, the search's `scoring` is a collection.
CV: TypeAlias = int | float | Literal["bootstrap"] | Splitter | Splits | None
ScorerLike: TypeAlias = str | Callable[..., float]
