"""Constructor parameters that are declared once, each with the values that it takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

from optuna_zoo._text import some

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[T]) -> type[T]:
    """Give `cls` a constructor that stores its annotated attributes and those of its ancestors."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


def ruled(default: T, wanted: str, holds: Callable[[Any], bool]) -> T:
    """A parameter whose value must be `wanted`."""
    return field(default=default, metadata={"wanted": wanted, "holds": holds})


def optional(parameter: Any) -> Any:
    rule = parameter.metadata
    return ruled(parameter.default, f"None or {rule['wanted']}", lambda v: v is None or rule["holds"](v))


def whole(default: T, least: int = 1, most: float = math.inf) -> T:
    bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    return ruled(
        default, f"a whole number {bounds}", lambda v: isinstance(v, Integral) and least <= int(v) <= most
    )


def positive(default: T, most: float = math.inf) -> T:
    wanted = "a number above 0" + ("" if most == math.inf else f" and at most {most}")
    return ruled(default, wanted, lambda v: _finite(v) and 0 < v <= most)


def not_negative(default: float) -> float:
    return ruled(default, "a number of at least 0", lambda v: _finite(v) and v >= 0)


def share(default: float) -> float:
    return ruled(default, "a number of at least 0 and under 1", lambda v: _finite(v) and 0 <= v < 1)


def one_of(default: T, *others: T) -> T:
    return ruled(default, f"one of {some((default, *others))}", lambda v: v in (default, *others))


def _finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def check_parameters(model: Any) -> None:
    for parameter in fields(model):
        value, rule = getattr(model, parameter.name), parameter.metadata
        if rule and not rule["holds"](value):
            raise ValueError(
                f"{parameter.name} of {type(model).__name__} must be {rule['wanted']}, not {value!r}."
            )
