"""Fits a search's deployed model on new rows, with the same settings and no search."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import CV, Estimator, Params, Table
from optuna_zoo.data.dataset import Dataset, plainest
from optuna_zoo.data.refitting import read_anew
from optuna_zoo.data.table import indexable, take
from optuna_zoo.data.target import distinct_labels
from optuna_zoo.families import ModelSpec
from optuna_zoo.model.blend import Average
from optuna_zoo.model.fold_average import FoldAverage
from optuna_zoo.model.output.base import OutOfFold, fit_output_steps
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.training_rows import remember_rows
from optuna_zoo.problem.call import Call
from optuna_zoo.problem.models import Models
from optuna_zoo.problem.problem import task_of
from optuna_zoo.scoring.footprint import footprint, in_words, load
from optuna_zoo.tasks import TASKS
from optuna_zoo.tasks.base import Task, labelled_rows
from optuna_zoo.tasks.options import Options

_MOST_SAMPLES = 3
_LEAST_SHARE = 0.7
_SAMPLE_MARGIN = 0.9  # A part of each figure does not shrink with the rows.


def retrained(
    winner: Estimator, single: PreparedModel, options: Options, seed: int, rows: Params, searched_rows: int
) -> Estimator:
    """A copy of `winner` that is fitted on `rows`, the arguments of a `fit`, as are its output steps.

    Args:
        single: The best single model, which is `winner` itself unless that is a blend.
        options: Those of the search, with its task and its one score.
        searched_rows: How many rows `winner` was fitted on.
    """
    model, kind = clone(winner), TASKS[str(options.task)]
    if not kind.needs_y:  # A detector places its threshold in its own fit.
        return _checked(model.fit(**rows), indexable(rows["X"]), options.limits or {})
    model.set_params(threshold=None, pos_label=None, sharpening=None, output_steps=())
    members: list[Any] = list(model.estimators) if isinstance(model, Average) else [model]
    data = read_anew(single.features, **rows)
    options = replace(options, cv=_folds(options.cv, members), test_size=None, default_folds=None)
    spec = ModelSpec.read(single.model, kind.name, None, {}, False, needs_space=False)
    # As among several models, the result must offer probabilities if the winner did.
    models = Models({spec.family.name: spec}, is_choice=hasattr(winner, "predict_proba"))
    task = task_of(Call(single.model, data, options), models, seed)
    steps = task.output_steps()

    unfitted = list(map(clone, members))
    fitted, answers, readings = [], [], []
    for member in members:
        one: Any = member.estimator if isinstance(member, FoldAverage) else member
        own = replace(_read_for(one, data), weight_unit=one.weight_unit, weights=task.data.weights)
        readings.append(own)
        by_fold = _fold_models(one, own, task) if steps or one is not member else []
        answers.append(
            [task.answers(m, take(data.X, v)) for m, (_, v) in zip(by_fold, task.plan.splits, strict=False)]
        )
        fitted.append(member.fit_rows(own.rowset) if one is member else member.adopt(by_fold))
    weights = list(model.weights) if isinstance(model, Average) else [1.0]
    means = (np.average(fold, axis=0, weights=weights) for fold in zip(*answers, strict=True))
    folds = [(valid, mean) for (_, valid), mean in zip(task.plan.splits, means, strict=False)]

    def finished(fitted: list[Estimator]) -> Estimator:
        whole = task.blend(fitted, weights) if isinstance(winner, Average) else fitted[0]
        task.decision.deploy(whole, None)
        fit_output_steps(whole, steps, OutOfFold(task.data, folds, task.classes))
        remember_rows(whole, task.data)
        return whole

    model = finished(fitted)
    if not (limits := options.limits):
        return model
    every = sample = task.plan.rows
    on_all = figures = footprint(model, data.X, limits)
    for _ in range(_MOST_SAMPLES):
        most = _SAMPLE_MARGIN * len(sample) / load(figures, limits)
        # Far fewer rows than the winner had would not give the model that the search scored.
        most = max(most, _LEAST_SHARE * searched_rows)
        if load(figures, limits) <= 1 or most >= len(sample):
            break
        sample = task.planner.at_most(every, most)
        parts = zip(unfitted, readings, strict=True)
        model = finished([clone(member).fit_rows(own.part(sample)) for member, own in parts])
        figures = footprint(model, data.X, limits)
    if load(figures, limits) > 1:
        raise _too_large(on_all, limits)
    if len(sample) < len(every):
        warnings.warn(
            f"The model was fitted on only {len(sample):,} of {len(every):,} rows. On all, it had "
            f"{in_words(on_all, limits)}. Tune again to use every row.",
            stacklevel=3,
        )
    return model


def _checked(model: Estimator, X: Table, limits: Mapping[str, float]) -> Estimator:
    if limits and load(figures := footprint(model, X, limits), limits) > 1:
        raise _too_large(figures, limits)
    return model


def _too_large(figures: Mapping[str, float], limits: Mapping[str, float]) -> RuntimeError:
    return RuntimeError(
        f"On these rows the model has {in_words(figures, limits)}. Tune again on them, or loosen the limits."
    )


def _folds(cv: CV, members: list[Estimator]) -> CV:
    """The search's kind of folds. Positions would suit only its own rows."""
    averages = [member for member in members if isinstance(member, FoldAverage)]
    cv = averages[0].cv if averages else cv
    return None if isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str) else cv


def _read_for(member: PreparedModel, data: Dataset) -> Dataset:
    """`data` under the member's own reading of the columns, if it has one."""
    earlier = getattr(member.features, "schema", None)
    if earlier is None or data.schema is None:
        return replace(data, schema=None)
    if earlier.declared == data.schema.declared:
        return data
    return replace(data, schema=earlier.anew(data.X, data.labels, member.features.task, data.roles))


def _fold_models(model: PreparedModel, data: Dataset, task: Task) -> list[PreparedModel]:
    with no_warnings():
        fitted = [clone(model).fit_rows(data.part(train)) for train, _ in task.plan.splits]
    if model.target.has_classes:
        classes = distinct_labels(plainest(data.labels[labelled_rows(task, task.plan.rows)]))
        for each in fitted:
            each.classes_ = classes  # A fold's training rows may lack a class.
    return fitted
