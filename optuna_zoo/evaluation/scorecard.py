"""The scores of one trial, taken fold by fold."""

import contextlib
import copy
import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.folds import Fold
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.evaluation.deployed_footprint import finished_copy
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scoring.footprint import pickled_bytes
from optuna_zoo.scoring.goals import is_cost, measure, summarise
from optuna_zoo.scoring.scorer import Asked
from optuna_zoo.tasks.base import labelled_rows
from optuna_zoo.training import FoldFit
from optuna_zoo.workers.jobs import Report

Score = Callable[[Estimator, Table, np.ndarray, np.ndarray | None], float]
Constrain = Callable[[Estimator, Table, np.ndarray], Mapping[str, float]]
_ANSWERING = ("predict", "predict_proba", "score_samples")


class Pruned(Exception):
    """The study's pruner ended the trial."""


class Scorecard:
    """Also passes the running mean to the study's pruner, if there is one to `report` to.

    Args:
        score: Takes one fold's main score.
        first_step: The pruner's step for the first fold. Those before it are a trainer's checkpoints.
    """

    def __init__(
        self, problem: Problem, score: Score, splits: list[Split], report: Report | None, first_step: int
    ) -> None:
        task = self._task = problem.task
        self._problem, self._score, self._splits, self._first_step = problem, score, splits, first_step
        self._report = None if task.scoring.mode == "pooled" else report
        self._asked: list[Asked] = []
        others = zip(task.goals.names, task.goals.each, strict=True)
        self._others = {name: goal for name, goal in others if goal is not task.scoring} | task.goals.reported
        self._measures: dict[str, list[Any]] = defaultdict(list)
        self._running: list[float] = []
        self.fold_scores: list[float] = []
        self.reported: dict[str, list[float]] = {}
        self.train_scores: dict[str, list[float]] = {}
        self.threshold: float | None = None
        self.answers: list[np.ndarray] = []
        self.seconds: list[float] = []
        self.constraints: dict[str, float] = {}
        self._finishing_bytes = 0

    @property
    def prunes(self) -> bool:
        return self._report is not None

    def add(self, fit: FoldFit, keeps_answers: bool) -> None:
        task, fold, model = self._task, fit.fold, self._ready(fit.estimator, fit.fold)
        number, main = len(self.seconds), task.scoring
        estimator = self._problem.with_offsets(model, self._splits[number][1])
        params = task.data.score_params_of(self._splits[number][1])
        with answering_once(estimator, fold.X):
            start = time.monotonic()
            if main.needs_all_folds:
                self._asked.append(main.ask(estimator, fold.X, fold.y, fold.weights, params))
            else:
                self.fold_scores.append(self._main_score(estimator, fold))
            if keeps_answers and (answers := task.answers(estimator, fold.X)) is not None:
                self.answers.append(answers)
            self.seconds.append(time.monotonic() - start)
        if self._report and len(self._running) == number < len(self._splits) - 1:
            self._report_fold(main.pool(self._asked[-1:]) if self._asked else self.fold_scores[-1])
        if number == 0 and task.goals.measures("model_size"):
            (train, valid), answers = self._splits[0], task.answers(estimator, fold.X)
            finished = finished_copy(task, model, train, [] if answers is None else [(valid, answers)])
            self._finishing_bytes = pickled_bytes(finished) - pickled_bytes(model)
        for name, goal in self._others.items():
            value = measure(goal, model if is_cost(goal) else estimator, fold, fit.seconds, params)
            self._measures[name].append(value + self._finishing_bytes if goal == "model_size" else value)
        if task.options.return_train_score:
            self._score_training_rows(model, labelled_rows(task, self._splits[number][0]))

    def constrain(self, fit: FoldFit, step: Constrain) -> None:
        """Take the objective's own constraints on the fold that was added last."""
        estimator = self._problem.with_offsets(fit.estimator, self._splits[len(self.seconds) - 1][1])
        if not isinstance(values := step(estimator, fit.fold.X, fit.fold.y), Mapping):
            raise TypeError(f"fold_constraints must return a dict of numbers by name, not {values!r}.")
        for name, value in values.items():
            if math.isnan(value):
                raise ValueError(f"The constraint {name!r} is NaN on a fold.")
            self.constraints[name] = max(float(value), self.constraints.get(name, -math.inf))

    def _score_training_rows(self, estimator: PreparedModel, rows: np.ndarray) -> None:
        task, data = self._task, self._task.data
        estimator = self._problem.with_offsets(estimator, rows)
        given = (take(data.X, rows), data.y[rows], take(task.weights, rows), data.score_params_of(rows))
        for name, goal in ({task.scoring.name: task.scoring} | self._others).items():
            if not is_cost(goal):
                self.train_scores.setdefault(name, []).append(goal.alone(estimator, *given))

    def values(self) -> tuple[float, ...]:
        """One for each goal. It also settles `fold_scores`, `reported` and `threshold`."""
        goals, main = self._task.goals, self._task.scoring
        self.fold_scores, score = summarise(main, self._asked or self.fold_scores)
        self.threshold = main.threshold(self._asked)
        values = {}
        for name, goal in self._others.items():
            folds, values[name] = summarise(goal, self._measures[name])
            self.reported[name] = folds or [values[name]]
        return tuple(_finite(values.get(name, score)) for name in goals.names)

    def after_fold(self, estimator: PreparedModel, fold: Fold) -> None:
        self._report_fold(self._main_score(self._ready(estimator, fold), fold))

    def at_checkpoint(self, number: int, estimator: PreparedModel, fold: Fold) -> None:
        if self._report and self._report(number, self._main_score(self._ready(estimator, fold), fold)):
            raise Pruned

    def _report_fold(self, score: float) -> None:
        self._running.append(score)
        step = self._first_step + len(self._running) - 1
        if self._report and self._report(step, float(np.mean(self._running))):
            self.fold_scores = self._running
            raise Pruned

    def _main_score(self, estimator: PreparedModel, fold: Fold) -> float:
        main = self._task.scoring
        if main.needs_all_folds:  # For the pruner, the fold has to do alone.
            params = self._task.data.score_params_of(self._splits[len(self._running)][1])
            return _finite(main.alone(estimator, fold.X, fold.y, fold.weights, params))
        return _finite(self._score(estimator, fold.X, fold.y, fold.weights))

    def _ready(self, estimator: PreparedModel, fold: Fold) -> PreparedModel:
        """The fold's validation rows are prepared already, and may hold classes that it never trained on."""
        if estimator.features_ is fold.train.features:
            estimator.features_ = fold.features
        if self._task.classes is not None:
            estimator.classes_ = self._task.classes
        return estimator


@contextlib.contextmanager
def answering_once(
    estimator: Estimator, rows: Table, methods: Sequence[str] = _ANSWERING
) -> Iterator[dict[str, np.ndarray]]:
    """Scorers and stored answers mostly ask the same question about `rows`. Yields the answers by method."""
    answers: dict[str, np.ndarray] = {}

    def remembering(name: str, method: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        @functools.wraps(method)
        def answer(X: Table, **params: Any) -> np.ndarray:
            if X is not rows or params:
                return method(X, **params)
            if name not in answers:
                answers[name] = method(rows)
            return copy.copy(answers[name])

        return answer

    names = [name for name in methods if hasattr(estimator, name)]
    estimator.__dict__.update({name: remembering(name, getattr(estimator, name)) for name in names})
    try:
        yield answers
    finally:
        for name in names:
            delattr(estimator, name)


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise ValueError(f"The score of a fold is {score}.")
    return float(score)
