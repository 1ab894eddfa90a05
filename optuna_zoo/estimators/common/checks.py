"""Checks of an estimator's parameters and sample weights, with errors that name the fix."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_array

from optuna_zoo._types import Vector


def check_counts(model: object, **least: int) -> None:
    for name, low in least.items():
        if not isinstance(value := getattr(model, name), Integral) or int(value) < low:
            raise ValueError(f"{name} must be a whole number, {low} or more, not {value!r}.")


def check_interval(model: object, name: str, interval: str) -> None:
    """`interval` is written as in "(0, 1]"."""
    value = getattr(model, name)
    low, high = map(float, interval[1:-1].split(","))
    ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
    if not (isinstance(value, Real) and (low < float(value) < high or value in ends)):
        raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def check_amounts(model: object, *names: str, zero: bool = False, most: float = math.inf) -> None:
    """Each parameter is a finite number above zero, or from `zero`, up to `most`."""
    for name in names:
        check_interval(model, name, f"{'[' if zero else '('}0, {most:g}{']' if most < math.inf else ')'}")


def check_option(model: object, name: str, options: Collection[object]) -> None:
    if (value := getattr(model, name)) not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def checked_weights(sample_weight: Vector | None, n_rows: int) -> np.ndarray:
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
