"""Checks of an estimator's parameters and sample weights, with errors that name the fix."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array


def check_counts(model: Any, **least: int) -> None:
    for name, low in least.items():
        if not isinstance(value := getattr(model, name), Integral) or int(value) < low:
            raise ValueError(f"{name} must be a whole number, {low} or more, not {value!r}.")


def check_amounts(model: Any, *names: str, zero: bool = False, most: float = math.inf) -> None:
    """Each parameter is a finite number above zero, or from `zero`, up to `most`."""
    for name in names:
        value = getattr(model, name)
        number = float(value) if isinstance(value, Real) else math.nan
        if not (math.isfinite(number) and 0 <= number <= most and (zero or number > 0)):
            bounds = ("of 0 or more" if zero else "above 0") + (
                f", up to {most:g}" if most < math.inf else ""
            )
            raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")


def check_option(model: Any, name: str, options: Collection[str]) -> None:
    if not isinstance(value := getattr(model, name), str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one number for each of {n_rows} rows, not shape {weights.shape}."
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError("Sample weights must not be negative, nor all zero.")
    return weights
