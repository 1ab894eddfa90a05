"""Constructor parameters that are declared once, each with the values that it takes."""

import inspect
import math
from collections.abc import Callable
from dataclasses import field, fields, make_dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, TypeVar, dataclass_transform, get_origin

from optuna_zoo._text import some

T = TypeVar("T")
_RECORDS: dict[type, type] = {}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(cls: type[T]) -> type[T]:
    """Give `cls` a constructor that stores its annotated attributes and those of its ancestors.

    The constructor comes from a separate dataclass. If `cls` were one itself, Dask and pandas would treat an
    estimator as a record of its parameters, and ignore what it has learned.
    """
    declared = [
        name for name, kind in inspect.get_annotations(cls).items() if get_origin(kind) is not ClassVar
    ]
    record = make_dataclass(
        cls.__name__,
        [(name, cls.__annotations__[name], vars(cls).get(name, field())) for name in declared],
        bases=tuple(_RECORDS[base] for base in cls.__bases__ if base in _RECORDS),
        kw_only=True,
    )
    _RECORDS[cls], cls.__init__ = record, vars(record)["__init__"]  # type: ignore[method-assign]
    for name in vars(cls).keys() & declared:
        if hasattr(record, name):
            setattr(cls, name, getattr(record, name))
        else:
            delattr(cls, name)
    return cls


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
    for parameter in fields(next(_RECORDS[cls] for cls in type(model).__mro__ if cls in _RECORDS)):
        value, rule = getattr(model, parameter.name), parameter.metadata
        if rule and not rule["holds"](value):
            raise ValueError(
                f"{parameter.name} of {type(model).__name__} must be {rule['wanted']}, not {value!r}."
            )
