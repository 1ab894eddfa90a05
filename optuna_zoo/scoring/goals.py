"""What a study optimises: one score, or several scores and costs at once."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import numpy as np

from optuna_zoo._text import numbered, some
from optuna_zoo._types import Estimator, ReadOnlyParams, ScorerLike
from optuna_zoo.data.folds import Fold
from optuna_zoo.scoring.footprint import pickled_bytes
from optuna_zoo.scoring.scorer import Scorer, Scoring

T = TypeVar("T")
COSTS = ("fit_time", "predict_time", "model_size")


def listed(scoring: Any) -> list[Any]:
    return list(scoring) if isinstance(scoring, list | tuple) else [scoring]


def is_cost(goal: object) -> bool:
    return isinstance(goal, str) and goal in COSTS


def scores_in(scoring: Any) -> list[Any]:
    return [goal for goal in listed(scoring) if not is_cost(goal)]


def pick(scoring: Any, refit: object) -> tuple[Any, str | None, dict[str, Any] | None]:
    """What is optimised, its name if `refit` picked it from several, and the scores only reported."""
    if not (isinstance(refit, bool | np.bool_ | str) or refit is None):
        raise TypeError(
            f"refit must be True, False or a scorer's name, not {refit!r}. To choose a trial by a rule "
            "of your own, pass refit=False, read cv_results_, and give that trial to Objective.refit."
        )
    if isinstance(scoring, set):
        scoring = sorted(scoring)
    if isinstance(refit, str) and isinstance(scoring, list | tuple):
        if not all(isinstance(goal, str) for goal in scoring):
            raise ValueError(
                "With refit=NAME, a list must hold scorers' names. Pass a dict of scorers instead."
            )
        scoring = dict(zip(scoring, scoring, strict=True))
    if not isinstance(scoring, Mapping):
        return scoring, None, None
    name = refit if isinstance(refit, str) else next(iter(scoring), None)
    if name not in scoring or (refit is True and len(scoring) > 1):
        raise ValueError(
            f"With several scorers, refit must name the one to optimise, among {some(scoring)}, "
            f"but it is {refit!r}."
        )
    return scoring[name], name, {key: scorer for key, scorer in scoring.items() if key != name}


class Goals:
    """Scores are maximised and costs minimised.

    Attributes:
        each: A `Scoring` or a cost's name for each of the study's values.
        reported: The same, by name, for what is measured but not optimised.
    """

    def __init__(
        self,
        scoring: Any,
        make: Callable[[ScorerLike], Scoring],
        name: str | None = None,
        reported: Mapping[str, Any] | None = None,
    ) -> None:
        self.each: list[Any] = [goal if is_cost(goal) else make(goal) for goal in listed(scoring)]
        self.scorings: list[Scoring] = [goal for goal in self.each if not is_cost(goal)]
        if not self.scorings:
            raise ValueError(f"scoring={scoring!r} holds no score. Write, say, ['accuracy', 'predict_time'].")
        self.reported = {key: goal if is_cost(goal) else make(goal) for key, goal in (reported or {}).items()}
        if name is not None:
            self.scorings[0].name = name
        self.names = numbered([goal if is_cost(goal) else goal.name for goal in self.each])
        self.directions: list[Literal["minimize", "maximize"]] = [
            "minimize" if is_cost(goal) else "maximize" for goal in self.each
        ]
        self.signs = np.array([-1 if is_cost(goal) else 1 for goal in self.each])

    @property
    def every_scoring(self) -> list[Scoring]:
        return self.scorings + [goal for goal in self.reported.values() if not is_cost(goal)]

    @property
    def scorers(self) -> dict[str, Scorer]:
        goals = dict(zip(self.names, self.each, strict=True)) | self.reported
        return {name: goal.scorer for name, goal in goals.items() if not is_cost(goal)}

    @property
    def several(self) -> bool:
        return len(self.each) > 1

    @property
    def has_costs(self) -> bool:
        return len(self.every_scoring) < len(self.each) + len(self.reported)

    def measures(self, cost: str) -> bool:
        """Whether this cost is optimised or reported."""
        return cost in filter(is_cost, [*self.each, *self.reported.values()])

    def merit(self, values: Sequence[float]) -> tuple[float, ...]:
        """Higher is better. The highest is best on the first goal, and on the Pareto front."""
        return tuple((self.signs * values).tolist())

    def main_score(self, values: Sequence[T]) -> T:
        """The entry for the first goal that is a score."""
        return values[self.each.index(self.scorings[0])]


def measure(goal: Any, estimator: Estimator, fold: Fold, fit_seconds: float, params: ReadOnlyParams) -> Any:
    """One fold's value for `goal`, or its answers if the folds are scored together."""
    if goal == "fit_time":
        return fit_seconds
    if goal == "model_size":
        return pickled_bytes(estimator)
    if goal == "predict_time":
        X = copy.copy(fold.X)  # The fold's own table is prepared already.
        answer = estimator.predict if hasattr(estimator, "predict") else estimator.transform
        return _seconds(lambda: answer(X))
    if goal.needs_all_folds:
        return goal.ask(estimator, fold.X, fold.y, fold.weights, params)
    return goal.score(estimator, fold.X, fold.y, fold.weights)


def summarise(goal: Any, measures: list[Any]) -> tuple[list[float], float]:
    """The folds' values, none if they are pooled, and the trial's."""
    if not is_cost(goal) and goal.needs_all_folds:
        return goal.scores(measures)
    return list(map(float, measures)), float(np.mean(measures))


def _seconds(call: Callable[[], object]) -> float:
    """The least of up to three runs, since a brief one is easily disturbed."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.05:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
