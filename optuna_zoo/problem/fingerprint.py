"""Digests of all that decides a trial's score, so that a study never mixes two problems."""

from collections.abc import Callable, Sequence
from dataclasses import fields

from optuna_zoo._migration.studies import LATER_ENTRANTS
from optuna_zoo.data.chunks import Rows
from optuna_zoo.families import Composite, ModelSpec
from optuna_zoo.problem.digest import digest
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scoring.goals import listed

SPACE = "space"  # A study can go on when this part changes, and no other.
_READ_ELSEWHERE = ("task", "scoring", SPACE, "final_rows", "return_train_score", "default_folds", "own_score")
_ALWAYS = ("cv", "test_size", "preprocess", "anomaly_label", "contamination", "unlabeled")


def fingerprint(problem: Problem, steps: Sequence[Callable[..., object]]) -> dict[str, str]:
    """One digest for each part, under the name that an error shows. `steps` are an objective's overrides.

    An option at its default has no digest, so that adding an option leaves stored studies as they are.
    """
    task, models = problem.task, problem.models
    # A family that joins "auto", bare or wrapped for several targets, changes no other family's scores.
    specs = [
        spec
        for label, spec in models.specs.items()
        if not (label in models.entrants and (label in LATER_ENTRANTS or spec.wrapped))
    ]
    data, options = task.data, task.options
    goals = zip(listed(options.scoring), task.goals.names, strict=False)
    parts = {
        "X": data.X.array if isinstance(data.X, Rows) else data.X,
        "y": data.labels,
        "groups": data.groups,
        "sample_weight": data.weights,
        "model": ([_model(spec) for spec in specs], task.name, list(steps)),
        SPACE: [(spec.entries, spec.replaces) for spec in specs],
        "scoring": [name if goal is None or isinstance(goal, str) else goal for goal, name in goals],
    }
    parts |= {name: getattr(options, name) for name in _ALWAYS}
    for option in fields(options):
        if option.name not in _READ_ELSEWHERE and getattr(options, option.name) != option.default:
            parts[option.name] = getattr(options, option.name)
    if data.inner.order is not None:
        parts["time"] = data.inner.order
    if data.inner.clock is not None:
        parts["gap"] = data.inner.clock.round(9)
    if data.fit_params:
        parts["fit_params"] = data.fit_params
    if data.score_params:
        parts["score_params"] = data.score_params
    if task.scoring.cut is not None:  # A study that scored the model's own labels is another problem.
        parts["threshold"] = options.threshold
    return {name: digest(value) for name, value in parts.items()}


def _model(spec: ModelSpec) -> object:
    """What the user set. A library's defaults may change, and that is no reason to refuse a study."""
    if isinstance(spec.family, Composite):
        return spec.model
    return spec.family.name, type(spec.model).__name__, spec.moved
