"""The model, the rows and the options of a call, and the task that they imply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from sklearn.utils import get_tags

from optuna_zoo._text import did_you_mean
from optuna_zoo._types import Estimator, ReadOnlyParams
from optuna_zoo.data.dataset import Dataset, as_vector, is_structured
from optuna_zoo.data.target import TaskName, infer_task
from optuna_zoo.estimators.common.protocol import is_estimator, last_step
from optuna_zoo.families import Family, family_and_estimator, family_of
from optuna_zoo.problem.deployed import unwrapped
from optuna_zoo.scoring.goals import listed, pick, scores_in
from optuna_zoo.scoring.routing import route
from optuna_zoo.scoring.scorer import task_of_scoring
from optuna_zoo.tasks import TASKS
from optuna_zoo.tasks.booster_objectives import objectives_in
from optuna_zoo.tasks.options import DEFAULTS, Options


@dataclass(frozen=True)
class Call:
    """All that a `Problem` is built from, but for the seed."""

    model: object
    data: Dataset
    options: Options

    @classmethod
    def read(cls, given: ReadOnlyParams, own_score: bool) -> "Call":
        """`given` holds the arguments of `Objective`, and `own_score` says that its `score` is overridden."""
        model, options = unwrapped(given["model"]), {name: given[name] for name in DEFAULTS}
        options["scoring"], score_name, reported = pick(given["scoring"], given["refit"])
        scorers = [*listed(options["scoring"]), *(reported or {}).values()]
        fit_params, score_params = route(given["fit_params"] or {}, members_of(model), scorers)
        rows = {name: given[name] for name in ("X", "y", "groups", "sample_weight", "time", "columns", "gap")}
        data = replace(Dataset.check(**rows, fit_params=fit_params), score_params=score_params)
        if isinstance(options["cv"], Iterator):
            options["cv"] = list(options["cv"])
        if own_score and options["threshold"] == "auto":  # That score may read the model in any way.
            options["threshold"] = None
        options["task"] = _implied_task(members_of(model), options, given["y"])
        if options["task"] is None and is_choice(model):
            implied = (t.name for t in TASKS.values() if any(options[n] is not None for n in t.own_options))
            options["task"] = next(implied, None)
        return cls(
            model, data, Options(**options, score_name=score_name, reported=reported, own_score=own_score)
        )


def _implied_task(models: Sequence[object], options: ReadOnlyParams, y: object) -> str | None:
    """The stated task, or the one that a loss in the space, a scorer's name or the form of `y` implies."""
    stated = options["task"]
    losses = [each for each in objectives_in(options["space"]) if isinstance(each, str)]
    if losses and stated_task(models, stated) == "classification":  # Its margins may come from any loss.
        return stated
    names = [goal for goal in listed(options["scoring"]) if isinstance(goal, str)]
    for name, task in TASKS.items():
        loss = next(filter(task.losses.search, losses), None) if task.losses else None
        if loss and stated not in (None, name):
            raise ValueError(
                f"The loss {loss!r} is for {name}, but task={stated!r}. Change the one or the other."
            )
        if not stated and (loss or (task.score_names and any(map(task.score_names.fullmatch, names)))):
            return name
    return stated or ("survival" if is_structured(y) else None)


def is_choice(model: object) -> TypeGuard[Sequence[object]]:
    return isinstance(model, list | tuple) or (isinstance(model, str) and model == "auto")


def members_of(model: object) -> Sequence[object]:
    """The models that the user named, which leaves out "auto"."""
    if not is_choice(model):
        return [model]
    if not model or any(isinstance(each, list | tuple) for each in model):
        raise ValueError("A list of models needs at least one, and cannot hold another list.")
    return [] if isinstance(model, str) else [each for each in model if not is_choice(each)]


def stated_task(models: Sequence[object], task: str | None) -> TaskName | None:
    """The task, where it can be told without data."""
    if task is not None and task not in TASKS:
        raise ValueError(f"Unknown task {task!r}. {did_you_mean(task, TASKS)}")
    source = f"task={task!r}"
    for model in models:
        family, estimator = family_and_estimator(model)
        name = family.name if estimator is None else type(estimator).__name__
        own = _own_task(family, estimator)
        if task and own == "regression" and _also_serves(last_step(estimator), task):
            continue
        if task and own and task != own:
            raise ValueError(
                f"{name} is for {own}, but {source}. Change the model, or the task and any scoring with it."
            )
        if own and not task:
            task, source = own, f"{name} is for {own}"
    return None if task is None else TASKS[task].name


def settle_task(
    models: Sequence[object], task: str | None, scoring: Any, data: Dataset
) -> tuple[TaskName, str | None]:
    """The task, and the reason if it was inferred."""
    settled, reason = stated_task(models, task), None
    if data.y is None and settled is None and models and all(map(_needs_no_target, models)):
        settled, reason = "reduction", "the model takes no y"
    if data.y is None and (settled is None or TASKS[settled].needs_y):
        hint = "" if models else " To look for anomalies without labels, pass task='anomaly'."
        raise ValueError(f"This model requires y to be passed, but the target y is None.{hint}")
    if settled is None and (implied := next(filter(None, map(task_of_scoring, scores_in(scoring))), None)):
        settled, reason = implied, "the scorer needs it"
    if settled is None:
        y = data.y.ravel() if data.y.ndim == 2 else as_vector(data.y, "y", data.X)
        settled, reason = infer_task(y, data.y_is_categorical)
    for _, estimator in map(family_and_estimator, models):
        supervised = TASKS[settled].needs_y and is_estimator(last_step(estimator))
        if supervised and not hasattr(estimator, "predict"):
            raise TypeError(
                f"{type(estimator).__name__} has no predict method; pass a classifier or a regressor."
            )
    return settled, reason


def _also_serves(regressor: Estimator, task: str) -> bool:
    """Whether its family uses this regressor's class for `task` too, under another loss."""
    family = family_of(type(regressor))
    return family is not None and family.serves(regressor, task)


def _needs_no_target(model: object) -> bool:
    """Whether it is a clusterer or a density estimator, which is tuned by its own score as a reducer is."""
    last = last_step(family_and_estimator(model)[1])
    return (
        hasattr(last, "__sklearn_tags__")
        and hasattr(last, "score")
        and not get_tags(last).target_tags.required
    )


def _own_task(family: Family, estimator: Estimator) -> TaskName | None:
    last = last_step(estimator)
    tasks = [task for name, task in TASKS.items() if name in (family_of(type(last)) or family).estimators]
    # A model that needs no target may carry a classifier's tags, or none, so its family decides.
    if len(tasks) == 1 and (estimator is None or not tasks[0].needs_y):
        return tasks[0].name
    return next((task.name for task in reversed(TASKS.values()) if task.claims(last)), None)
