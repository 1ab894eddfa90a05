"""From a trial to a score."""

from optuna_zoo.objectives.objective import Objective, get_space

__all__ = ["Objective", "get_space"]
