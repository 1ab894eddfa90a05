"""Aliases and protocols for what crosses the package's layers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, Union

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
# A model's parameters, whose values can be anything.
Params: TypeAlias = dict[str, Any]
ReadOnlyParams: TypeAlias = Mapping[str, Any]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class Estimator(Protocol):
    """Follows scikit-learn's protocol. Which further methods and attributes it has depends on its kind."""

    def get_params(self, deep: bool = True) -> Params: ...

    def set_params(self, **params: Any) -> Self: ...

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: object) -> None: ...


class Scorer(Protocol):
    """Scores a fitted model on some rows; higher is better."""

    def __call__(self, estimator: Estimator, X: Table, y: np.ndarray, /, **weights: np.ndarray) -> float: ...
