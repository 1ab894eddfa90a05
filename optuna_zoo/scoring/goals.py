"""What a study optimises: one score, or several scores and costs at once."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np

from optuna_zoo._text import numbered
from optuna_zoo.data.folds import Fold
from optuna_zoo.scoring.scorer import Scoring

COSTS = ("fit_time", "predict_time", "model_size")


def listed(scoring: Any) -> list[Any]:
    return list(scoring) if isinstance(scoring, list | tuple) else [scoring]


def is_cost(goal: Any) -> bool:
    return isinstance(goal, str) and goal in COSTS


def scores_in(scoring: Any) -> list[Any]:
    return [goal for goal in listed(scoring) if not is_cost(goal)]


class Goals:
    """Scores are maximised and costs minimised.

    Attributes:
        each: A `Scoring` or a cost's name for each of the study's values.
    """

    def __init__(self, scoring: Any, make: Callable[[Any], Scoring]) -> None:
        self.each: list[Any] = [goal if is_cost(goal) else make(goal) for goal in listed(scoring)]
        self.scorings: list[Scoring] = [goal for goal in self.each if not is_cost(goal)]
        if not self.scorings:
            raise ValueError(f"scoring={scoring!r} holds no score. Write, say, ['accuracy', 'predict_time'].")
        self.names = numbered([goal if is_cost(goal) else goal.name for goal in self.each])
        self.directions: list[Any] = ["minimize" if is_cost(goal) else "maximize" for goal in self.each]
        self.signs = np.array([-1 if is_cost(goal) else 1 for goal in self.each])

    @property
    def several(self) -> bool:
        return len(self.each) > 1

    @property
    def has_costs(self) -> bool:
        return len(self.scorings) < len(self.each)

    def merit(self, values: Sequence[float]) -> tuple[float, ...]:
        """Higher is better. The highest is best on the first goal, and on the Pareto front."""
        return tuple((self.signs * values).tolist())

    def main_score(self, values: Sequence[Any]) -> Any:
        """The entry for the first goal that is a score."""
        return values[self.each.index(self.scorings[0])]


def measure(goal: Any, estimator: Any, fold: Fold, fit_seconds: float) -> Any:
    """One fold's value for `goal`, or its answers if the folds are scored together."""
    if goal == "fit_time":
        return fit_seconds
    if goal == "model_size":
        return len(cloudpickle.dumps(estimator.predictor_))
    if goal == "predict_time":
        return _seconds(
            lambda: (estimator.predict if hasattr(estimator, "predict") else estimator.transform)(fold.X)
        )
    ask = goal.ask if goal.mode == "pooled" else goal.score
    return ask(estimator, fold.X, fold.y, fold.weights)


def summarise(goal: Any, measures: list[Any]) -> float:
    return float(goal.pool(measures) if not is_cost(goal) and goal.mode == "pooled" else np.mean(measures))


def _seconds(call: Callable[[], Any]) -> float:
    """The least of up to three runs, since a brief one is easily disturbed."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.05:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
