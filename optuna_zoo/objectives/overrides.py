"""Which steps a subclass of `Objective` overrides."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import isfunction

_STEPS = ("suggest", "build", "score", "fold_constraints")


@dataclass(frozen=True)
class Overrides:
    """It is worked out once, when the objective is made. `owner` is the objective's class."""

    owner: type
    suggest: bool
    build: bool
    score: bool
    fold_constraints: bool
    call: bool

    @classmethod
    def of(cls, objective: object, base: type) -> "Overrides":
        functions = {
            name: getattr(getattr(objective, name), "__func__", None) for name in (*_STEPS, "__call__")
        }
        return cls(type(objective), *(own is not getattr(base, name) for name, own in functions.items()))

    @property
    def steps(self) -> list[Callable[..., object]]:
        """The functions that take the place of the objective's own steps."""
        return [getattr(self.owner, name) for name in _STEPS if getattr(self, name)]

    @property
    def constraining(self) -> list[object]:
        """The methods that call `set_constraint`."""
        methods = (method for cls in self.owner.__mro__ for method in vars(cls).values())
        return [each for each in methods if isfunction(each) and "set_constraint" in each.__code__.co_names]
