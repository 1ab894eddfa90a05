"""Forests: more trees only help, so the final fit gets as many as the time allows."""

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.training.base import Trainer

_USUAL_TREES = 100
_FEWEST_TREES = 25  # Down to here, fewer trees cost less quality than fewer rows.
_MOST_TREES = 500


class ForestTrainer(Trainer):
    def rescaled(self, params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
        trees = int(min(max(_USUAL_TREES * times, _FEWEST_TREES), _MOST_TREES))
        if abs(trees - _USUAL_TREES) < _FEWEST_TREES / 2:
            return {}, 1.0
        return {"n_estimators": trees}, trees / _USUAL_TREES
