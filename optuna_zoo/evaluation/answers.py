"""Scores out-of-fold answers that no one model gave, such as a blend's."""

from statistics import fmean

import numpy as np

from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.evaluation.scorecard import Score
from optuna_zoo.tasks.base import Task


class AnswerScorer:
    """Takes answers about the validation rows of each of `splits`, and gives the main score."""

    def __init__(self, task: Task, score: Score, splits: list[Split]) -> None:
        self._task, self._score = task, score
        self._folds = [(take(task.data.X, split[1]), *task.validation(split)) for split in splits]
        self._params = [task.data.score_params_of(valid) for _, valid in splits]

    def __call__(self, answers: list[np.ndarray]) -> float:
        scoring, replay = self._task.scoring, self._task.replay
        folds = [(replay(own, X), X, y, w) for own, (X, y, w) in zip(answers, self._folds, strict=True)]
        if not scoring.needs_all_folds:
            return fmean(self._score(*fold) for fold in folds)
        return scoring.pool([scoring.ask(*fold, own) for fold, own in zip(folds, self._params, strict=True)])
