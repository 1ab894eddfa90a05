"""Opens the pickles of earlier formats. Nothing outside this package knows what they looked like."""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from optuna_zoo._migration.moved import Finder

FORMAT = 3
State = dict[str, Any]
Upgrade = Callable[[State], None]
_UPGRADES: dict[tuple[str, int], Upgrade] = {}


class Stored:
    """For a class whose attributes have changed since format 1. It comes first among the bases."""

    def __getstate__(self) -> State:
        return {**vars(self), "_format": FORMAT}

    def __setstate__(self, state: State) -> None:
        state.pop("_sklearn_version", None)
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


sys.meta_path.append(Finder())
