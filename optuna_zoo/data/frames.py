"""Other libraries' frames and series as those of pandas."""

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    import polars as pl


def to_pandas(values: Any) -> Any:
    """Whatever has no counterpart in pandas stays as it is."""
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    if type(values).__module__.partition(".")[0] != "polars":
        return values.to_pandas() if hasattr(values, "to_pandas") else values
    # Polars' own `to_pandas` needs PyArrow, which its users often lack.
    if hasattr(values, "columns"):
        return pd.DataFrame({column.name: _series(column) for column in values}, copy=False)
    return _series(values)


def _series(column: "pl.Series") -> pd.Series:
    import polars as pl

    kind = column.dtype
    if isinstance(kind, pl.Enum):
        dtype = pd.CategoricalDtype(kind.categories.to_list(), ordered=True)
        return pd.Series(column.to_numpy(), dtype=dtype, name=column.name)
    if kind == pl.Categorical:
        return pd.Series(column.to_numpy(), dtype="category", name=column.name)
    if kind.is_nested() or kind == pl.Null:
        return pd.Series(column.to_list(), dtype=object, name=column.name)
    series = pd.Series(
        (column.cast(pl.Datetime("ms")) if kind == pl.Date else column).to_numpy(), name=column.name
    )
    zone = kind.time_zone if isinstance(kind, pl.Datetime) else None
    return series if zone is None else series.dt.tz_localize("UTC").dt.tz_convert(zone)
