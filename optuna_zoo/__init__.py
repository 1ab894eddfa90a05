"""Ready-made Optuna objectives, search spaces and samplers: `tune(model, X, y)`."""

from optuna_zoo import _migration, estimators, plot, samplers  # noqa: F401
from optuna_zoo.data.features import Preparation
from optuna_zoo.families import DataProfile, Family, list_families, register
from optuna_zoo.objectives import Objective, get_space
from optuna_zoo.search import ZooSearchCV, tune
from optuna_zoo.space import Choice, Fixed, Float, Int, Space

__version__ = "0.1.0"

__all__ = [
    "Choice",
    "DataProfile",
    "Family",
    "Fixed",
    "Float",
    "Int",
    "Objective",
    "Preparation",
    "Space",
    "ZooSearchCV",
    "estimators",
    "get_space",
    "list_families",
    "plot",
    "register",
    "samplers",
    "tune",
]
