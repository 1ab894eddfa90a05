"""How each kind of model is fitted, paused, cut short and extended. Only here are rounds known."""

from optuna_zoo.training.base import FoldFit, Trainer, Training
from optuna_zoo.training.timer import Timer

__all__ = ["FoldFit", "Timer", "Trainer", "Training"]
