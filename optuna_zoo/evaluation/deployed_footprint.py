"""From a fold's model, a forecast of what the deployed model of its trial will take to serve."""

import copy

import numpy as np

from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.model.output.base import Folds, OutOfFold, fit_output_steps
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.training_rows import remember_rows
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scoring.footprint import Footprint, footprint, pickled_bytes
from optuna_zoo.tasks.base import Task
from optuna_zoo.training import Trainer

_LATENCY_MARGIN = 1.1  # The best trial within a limit tends to be one whose timing was lucky.


def finished_copy(task: Task, model: PreparedModel, rows: np.ndarray, answers: Folds) -> PreparedModel:
    """`model`, which was fitted on `rows`, with its output steps and what `drift` and `explain` need."""
    finished = copy.copy(model)
    if answers:
        fit_output_steps(finished, task.output_steps(), OutOfFold(task.data, answers, task.classes))
    remember_rows(finished, task.data, rows)
    return finished


def deployed_footprint(
    problem: Problem, trainer: Trainer, model: PreparedModel, split: Split, answers: Folds
) -> Footprint:
    """The figures that the problem has limits on. `model` was fitted on the training rows of `split`."""
    task, limits = problem.task, problem.task.options.limits or {}
    # A copy has dropped the fold's validation rows, and so answers as a deployed model does.
    model = finished_copy(task, model, split[0], answers) if "size" in limits else copy.copy(model)
    figures = footprint(model, take(task.data.X, split[1]), limits)
    if "latency" in figures:
        figures["latency"] *= _LATENCY_MARGIN
    if "size" in figures:
        # Forests, kernels and neighbours grow in step with the rows. Boosters and networks grow far less.
        power = 0.5 if trainer.chosen_name or trainer.adapts else 1.0
        growth = max(len(problem.final_rows) / len(split[0]), 1.0) ** power
        figures["size"] += round((growth - 1) * pickled_bytes(model.predictor_))
    return figures
