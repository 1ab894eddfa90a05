"""Names for arbitrary objects that are the same in every process and survive Optuna's storages."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

Label = None | bool | int | float | str


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value it holds; anything else as it is."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def describe(value: object) -> str:
    """`repr` on one line, without memory addresses."""
    if isinstance(value, str):
        return repr(str(value))
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return re.sub(r"\s*\n\s*", " ", re.sub(r" at 0x[0-9a-fA-F]+", "", repr(plain(value))))


def same(a: Any, b: Any) -> bool:
    """Equality that tells 1, 1.0 and True apart, as `max_features` does."""
    a, b = plain(a), plain(b)
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if hasattr(a, "get_params") and not isinstance(a, type):
        return same(a.get_params(deep=False), b.get_params(deep=False))
    return (a == b) is True or (isinstance(a, float) and math.isnan(a) and math.isnan(b))


def labels_for(values: Sequence[Any]) -> list[Label]:
    """One distinct label a value: the value itself where Optuna keeps it apart, else its description."""
    storable = [
        v is None or type(v) in (bool, int, str) or (type(v) is float and math.isfinite(v)) for v in values
    ]
    equal = Counter(v for v, ok in zip(values, storable, strict=True) if ok)
    labels: list[Label] = []
    spelled: set[str] = set()
    for value, ok in zip(values, storable, strict=True):
        label = first = value if ok and equal[value] == 1 else describe(value)
        copy = 1
        while str(label) in spelled:
            copy += 1
            label = f"{first} #{copy}"
        spelled.add(str(label))
        labels.append(label)
    return labels
