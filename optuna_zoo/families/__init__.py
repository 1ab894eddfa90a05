"""Model families. Each module here whose name has no leading underscore defines one, which is registered."""

import importlib
import inspect
import pkgutil

from optuna_zoo.families._auto import AUTO, Entrant, detectors_for
from optuna_zoo.families._base import SCALER, Family
from optuna_zoo.families._boosting import BoostingFamily
from optuna_zoo.families._composite import Composite, family_for
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import family_named, family_of, list_families, register
from optuna_zoo.families._spec import PREPARATION, ModelSpec, declared_in, family_and_estimator


def _register_built_in() -> None:
    for name in (found.name for found in pkgutil.iter_modules(__path__) if not found.name.startswith("_")):
        module = importlib.import_module(f"{__name__}.{name}")
        for _, cls in inspect.getmembers(module, inspect.isclass):
            if issubclass(cls, Family) and cls.__module__ == module.__name__:
                register(cls())


_register_built_in()

__all__ = [
    "AUTO",
    "PREPARATION",
    "SCALER",
    "BoostingFamily",
    "Composite",
    "DataProfile",
    "Entrant",
    "Family",
    "ModelSpec",
    "declared_in",
    "detectors_for",
    "family_and_estimator",
    "family_for",
    "family_named",
    "family_of",
    "list_families",
    "register",
]
