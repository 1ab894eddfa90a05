"""Search algorithms for any define-by-run objective. They know nothing of models."""

from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.genetic import GeneticSampler
from optuna_zoo.samplers.grid import TreeGridSampler
from optuna_zoo.samplers.mutation import MutationSampler
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.stratified import StratifiedSampler
from optuna_zoo.samplers.surrogate import GaussianProcess

__all__ = [
    "Axis",
    "GaussianProcess",
    "GeneticSampler",
    "MutationSampler",
    "Operators",
    "StratifiedSampler",
    "TreeGridSampler",
]
