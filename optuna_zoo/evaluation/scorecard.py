"""The scores of one trial, taken fold by fold."""

import contextlib
import copy
import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.folds import Fold
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.problem.task import Task
from optuna_zoo.scoring.goals import measure, summarise
from optuna_zoo.training import FoldFit
from optuna_zoo.workers.jobs import Report

Score = Callable[[Estimator, Table, np.ndarray, np.ndarray | None], float]


class Pruned(Exception):
    """The study's pruner ended the trial."""


class Scorecard:
    """Also passes the running mean to the study's pruner, if there is one to `report` to.

    Args:
        score: Takes one fold's main score.
        first_step: The pruner's step for the first fold. Those before it are a trainer's checkpoints.
    """

    def __init__(self, task: Task, score: Score, folds: int, report: Report | None, first_step: int) -> None:
        self._task, self._score, self._folds, self._first_step = task, score, folds, first_step
        self._pooled = task.scoring.needs_all_folds
        self._report = None if task.scoring.mode == "pooled" else report
        self._asked: list[Any] = []
        self._others: dict[int, list[Any]] = defaultdict(list)
        self._running: list[float] = []
        self.fold_scores: list[float] = []
        self.answers: list[np.ndarray] = []
        self.seconds: list[float] = []

    @property
    def prunes(self) -> bool:
        return self._report is not None

    def add(self, fit: FoldFit, keeps_answers: bool) -> None:
        task, fold, estimator = self._task, fit.fold, self._ready(fit.estimator, fit.fold)
        with _answering_once(estimator, fold.X):
            start = time.monotonic()
            if self._pooled:
                self._asked.append(task.scoring.ask(estimator, fold.X, fold.y, fold.weights))
                self.fold_scores = task.scoring.scores(self._asked)[0] if self._report else []
            else:
                self.fold_scores.append(self._main_score(estimator, fold))
            if keeps_answers and (answers := task.answers(estimator, fold.X)) is not None:
                self.answers.append(answers)
            self.seconds.append(time.monotonic() - start)
        if len(self._running) < len(self.fold_scores) < self._folds:
            self._report_fold(self.fold_scores[-1])
        for place, goal in enumerate(task.goals.each):
            if goal is not task.scoring:
                self._others[place].append(measure(goal, estimator, fold, fit.seconds))

    def values(self) -> tuple[float, ...]:
        """One for each goal."""
        main = self._task.scoring
        if self._pooled:
            self.fold_scores, score = main.scores(self._asked)
        else:
            score = float(np.mean(self.fold_scores))
        goals = enumerate(self._task.goals.each)
        return tuple(
            _finite(score if goal is main else summarise(goal, self._others[i])) for i, goal in goals
        )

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
        return _finite(self._score(estimator, fold.X, fold.y, fold.weights))

    def _ready(self, estimator: PreparedModel, fold: Fold) -> PreparedModel:
        """The fold's validation rows are prepared already, and may hold classes that it never trained on."""
        if estimator.features_ is fold.train.features:
            estimator.features_ = fold.features
        if self._task.classes is not None:
            estimator.classes_ = self._task.classes
        return estimator


@contextlib.contextmanager
def _answering_once(estimator: PreparedModel, rows: Table) -> Iterator[None]:
    """The scorer and the out-of-fold answers mostly ask the same question about `rows`."""

    def remembering(method: Callable[[Table], np.ndarray]) -> Callable[[Table], np.ndarray]:
        answer = functools.cache(lambda: method(rows))
        return functools.wraps(method)(lambda X: copy.copy(answer()) if X is rows else method(X))

    names = [name for name in ("predict", "predict_proba", "score_samples") if hasattr(estimator, name)]
    estimator.__dict__.update({name: remembering(getattr(estimator, name)) for name in names})
    try:
        yield
    finally:
        for name in names:
            delattr(estimator, name)


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise ValueError(f"The score of a fold is {score}.")
    return float(score)
