"""Opens the pickles of earlier formats. Nothing outside this package knows what they looked like."""

import functools
import importlib
import pkgutil
import sys
import types
from collections.abc import Callable
from typing import Any

FORMAT = 3
State = dict[str, Any]

# Modules that a pickle of format 1 may name, and where their contents are today.
_MOVED = {
    "optuna_zoo.objectives.formulas": "optuna_zoo.scoring.formulas",
    "optuna_zoo.objectives.scoring": "optuna_zoo.scoring.scorer",
    "optuna_zoo.objectives.exam": "optuna_zoo.problem.task",
    "optuna_zoo.objectives.proxy": "optuna_zoo.problem.proxy",
}
# Classes that left a module which is still there.
_LEFT = {"optuna_zoo.estimators.blend.DetectorBlend": "optuna_zoo.estimators.detector_blend"}
Upgrade = Callable[[State], None]
_UPGRADES: dict[tuple[str, int], Upgrade] = {}


class Stored:
    """For a class whose attributes have changed since format 1. It comes first among the bases."""

    def __getstate__(self) -> State:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: State) -> None:
        for stored in range(state.pop("_format", 1), FORMAT):
            _load_upgrades()
            for cls in type(self).__mro__:
                if upgrade := _UPGRADES.get((cls.__name__, stored)):
                    upgrade(state)
        vars(self).update(state)


def upgrades(class_name: str, stored: int = 1) -> Callable[[Upgrade], Upgrade]:
    """Marks the function that changes a `Stored` class's attributes, in place, from that format to the next.

    A class that was not `Stored` in format 2 has no number in its pickles, so they take both steps.
    """
    return functools.partial(_UPGRADES.setdefault, (class_name, stored))


@functools.cache
def _load_upgrades() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")


def moved_out_of(module: str) -> Callable[[str], object]:
    """The `__getattr__` of a module that a pickled class has left."""

    def find(name: str) -> object:
        if (home := _LEFT.get(f"{module}.{name}")) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return _look_up(home, name)

    return find


def _look_up(home: str, name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module(home), name)


for _old, _new in _MOVED.items():
    sys.modules[_old] = types.ModuleType(_old)
    vars(sys.modules[_old])["__getattr__"] = functools.partial(_look_up, _new)
