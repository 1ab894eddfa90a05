"""A first trial's out-of-fold and test answers on one table, with its CPU time. They are kept in `runs/`."""

import copy
import functools
import hashlib
import json
import pickle
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from datasets import Split, held_out
from optuna.trial import FixedTrial
from store import RUNS

import optuna_zoo as oz
from optuna_zoo.evaluation import Keep, TrialSpec

ROWS, TEST_ROWS, FOLDS = 4000, 2500, 4
Setting = dict[str, Any]


class Answers(NamedTuple):
    """Predictions or class probabilities. Those for the test rows are the mean of the fold models'."""

    out_of_fold: np.ndarray
    y: np.ndarray
    test: np.ndarray
    test_y: np.ndarray
    seconds: float


@functools.lru_cache(1)
def _split(data: Path, name: str) -> Split:
    split = held_out(data, name, rows=ROWS)
    rows = np.random.default_rng(0).permutation(len(split.test_y))[:TEST_ROWS]
    return split._replace(test_X=split.test_X.iloc[rows], test_y=split.test_y[rows])


def answers_of(data: Path, name: str, family: str, settings: list[Setting]) -> list[Answers]:
    """For each setting of a portfolio. Its preparation depends on those before it, as in a search."""
    keys = [json.dumps([family, *settings[: n + 1]], sort_keys=True).encode() for n in range(len(settings))]
    paths = [RUNS / "answers" / name / f"{hashlib.sha1(key).hexdigest()}.pkl" for key in keys]
    if not all(map(Path.exists, paths)):
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        _run(_split(data, name), family, dict(zip(paths, settings, strict=True)))
    return [Answers(*pickle.loads(path.read_bytes())) for path in paths]


def _run(split: Split, family: str, settings: dict[Path, Setting]) -> None:
    warnings.simplefilter("ignore")
    model = copy.copy(oz.families.family_named(family))
    model.portfolio = {0: list(settings.values())}
    model.shortcut = lambda *_: None  # A fast path leaves no models to answer for the test rows.
    scoring = "neg_log_loss" if split.task == "classification" else None
    options = {"task": split.task, "scoring": scoring, "groups": split.groups, "cv": FOLDS}
    objective = oz.Objective(
        model, split.X, split.y, preprocess="search", n_jobs=1, random_state=0, **options
    )
    task, space = objective.problem.task, objective.problem.lead.model_space
    y = np.concatenate([split.y[validation] for _, validation in objective.splits])
    for path, point in zip(settings, space.first_points, strict=False):
        if path.exists():
            continue
        config = objective.trials.config(space.space.suggest(FixedTrial(point)))
        spec = TrialSpec(config, keep=Keep.PREDICTIONS | Keep.MODELS)
        for fold in range(FOLDS):
            objective.evaluator.training(spec, np.inf).folds.get(fold)
        start = time.process_time()
        result = objective.evaluator.evaluate(spec)
        seconds = time.process_time() - start
        test = np.mean([task.answers(each, split.test_X) for each in result.fold_models], axis=0)
        path.write_bytes(
            pickle.dumps((np.concatenate(result.oof_predictions), y, test, split.test_y, seconds))
        )
