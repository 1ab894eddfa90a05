"""Ready-made Optuna objectives, search spaces and samplers: `tune(model, X, y)`.

Start with `help(optuna_zoo.tune)`, which lists the options. `list_families()` names the models that it knows.

Each name is imported when it is first used, so that `samplers` needs only Optuna, NumPy and SciPy, and a
stored model loads only what it is made of.
"""

import importlib
from typing import TYPE_CHECKING

from optuna_zoo import _migration  # noqa: F401

if TYPE_CHECKING:
    from optuna_zoo import estimators, plot, samplers, testing
    from optuna_zoo.data.features import Preparation
    from optuna_zoo.families import DataProfile, Family, list_families, register
    from optuna_zoo.objectives import Objective, get_space
    from optuna_zoo.search import ZooSearchCV, tune
    from optuna_zoo.search.comparison import Comparison, compare
    from optuna_zoo.space import Choice, Fixed, Float, Int, Space
    from optuna_zoo.training import Trainer

__version__ = "0.2.0"
__all__ = [
    "Choice",
    "Comparison",
    "DataProfile",
    "Family",
    "Fixed",
    "Float",
    "Int",
    "Objective",
    "Preparation",
    "Space",
    "Trainer",
    "ZooSearchCV",
    "compare",
    "estimators",
    "get_space",
    "list_families",
    "plot",
    "register",
    "samplers",
    "testing",
    "tune",
]
_PACKAGES = ("estimators", "families", "plot", "samplers", "testing")
_HOMES = {
    "data.features": ("Preparation",),
    "families": ("DataProfile", "Family", "list_families", "register"),
    "objectives": ("Objective", "get_space"),
    "search": ("ZooSearchCV", "tune"),
    "search.comparison": ("Comparison", "compare"),
    "space": ("Choice", "Fixed", "Float", "Int", "Space"),
    "training": ("Trainer",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
