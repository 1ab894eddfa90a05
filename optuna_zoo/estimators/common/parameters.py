"""Constructor parameters that are declared once, each with the values that it takes."""

import math
from collections.abc import Callable
from dataclasses import field, fields, make_dataclass
from inspect import get_annotations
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
    declared = {name: kind for name, kind in get_annotations(cls).items() if get_origin(kind) is not ClassVar}
    record = make_dataclass(
        cls.__name__,
        [(name, kind, vars(cls).get(name, field())) for name, kind in declared.items()],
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


def whole(default: T, least: int = 1, most: float = math.inf) -> T:
    wanted = "a whole number" + (f", {least} or more" if most == math.inf else f" from {least} to {most}")
    return ruled(default, wanted, lambda v: isinstance(v, Integral) and least <= int(v) <= most)


def number(default: T, interval: str = "(0, inf)") -> T:
    """A square bracket of `interval` includes that end."""
    low, high = map(float, interval[1:-1].split(","))
    ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
    return ruled(
        default,
        f"a number in {interval}",
        lambda v: isinstance(v, Real) and (low < float(v) < high or v in ends),
    )


def one_of(default: T, *others: T) -> T:
    return ruled(default, f"one of {some((default, *others))}", lambda v: v in (default, *others))


def optional(parameter: Any, word: str | None = None) -> Any:
    """The parameter may also be None, or that `word`."""
    wanted, holds = parameter.metadata.values()
    return ruled(parameter.default, f"{wanted}, or {word!r}", lambda v: holds(v) or v == word)


def positional(parameter: Any) -> Any:
    """The parameter may also be given by position."""
    return field(default=parameter.default, metadata=parameter.metadata, kw_only=False)


def check_parameters(model: Any) -> None:
    for parameter in fields(next(_RECORDS[cls] for cls in type(model).__mro__ if cls in _RECORDS)):
        value, rule = getattr(model, parameter.name), parameter.metadata
        if rule and not rule["holds"](value):
            name = f"{type(model).__name__}'s {parameter.name}"
            raise ValueError(f"{name} must be {rule['wanted']}, not {value!r}.")
