"""The loss and the time of one of `portfolio.py`'s candidates on one table."""

import copy
import functools
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from optuna.trial import FixedTrial
from portfolio_candidates import FAMILIES, PREPARATIONS, settings_of
from race import split

import optuna_zoo as oz
from optuna_zoo.evaluation import Deadline, Fidelity, TrialSpec
from optuna_zoo.scheduling.policy import TimePolicy

VALIDATION_ROWS = 600
SECONDS = 2.0  # About what a trial has in a search of 10 s.


@functools.lru_cache(1)
def objective_for(data: Path, family: str, name: str) -> oz.Objective:
    """One whose first trials are all the pairs."""
    (X, _, y, _), task = split(data, name, 0, clean=False)
    every = copy.copy(oz.families.family_named(family))
    every.portfolio = {0: [setting | own for setting in settings_of(family) for own in PREPARATIONS]}
    rows = FAMILIES[family].rows
    settings = {"task": task, "scoring": "neg_log_loss" if task == "classification" else None, "cv": 5}
    return oz.Objective(every, X[:rows], y[:rows], preprocess="search", n_jobs=1, random_state=0, **settings)


def score(
    data: Path, family: str, name: str, setting: int, preparation: int, **changes: Any
) -> tuple[float, float]:
    """A pair's loss, and its seconds for one fold. `changes` are laid over the setting."""
    warnings.simplefilter("ignore")
    objective = objective_for(data, family, name)
    space, (train, validation) = objective.problem.lead.model_space, objective.splits[0]
    point = space.first_points[setting * len(PREPARATIONS) + preparation]
    config = objective.trials.config(space.space.suggest(FixedTrial(point)) | changes)
    folds = min(5, -(-VALIDATION_ROWS // len(validation)))
    if objective.problem.lead.trainer.chooses and len(validation) < 3000:
        folds = max(folds, 2)  # On one, the rounds would need a second fit.
    spec = TrialSpec(config, Fidelity(folds=folds), Deadline(shortens=True, usable=0.5))
    for number in range(folds):
        objective.evaluator.training(spec, np.inf).folds.get(number)
    keeps_time = objective.problem.lead.trainer.chooses or objective.problem.lead.trainer.adapts
    result = objective.evaluator.evaluate(spec, time.monotonic() + (2 * SECONDS if keeps_time else np.inf))
    preparing = TimePolicy.prepare_share * result.seconds.prepare_a_row * len(train)
    return -result.values[0], result.seconds.fit + result.seconds.score + preparing
