"""Scores out-of-fold answers that no one model gave, such as a blend's."""

import numpy as np

from optuna_zoo.data.table import take
from optuna_zoo.objectives import Objective


class AnswerScorer:
    """Takes answers for each of the objective's folds, and gives the main score."""

    def __init__(self, objective: Objective) -> None:
        task, self._evaluator = objective.problem.task, objective.evaluator
        self._folds = [
            (take(task.data.X, split[1]), task.truth(split), task.validation_weights(split[1]))
            for split in objective.splits
        ]

    def __call__(self, answers: list[np.ndarray]) -> float:
        folds = [(own, *fold) for own, fold in zip(answers, self._folds, strict=True)]
        return self._evaluator.score_answers(folds)
