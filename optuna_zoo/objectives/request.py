"""What the user asked to tune: the family, the task, the estimator and the parameters that they set."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from optuna_zoo._text import did_you_mean, nearest
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.target import TASKS, Task, infer_task
from optuna_zoo.estimators.protocol import fresh, is_estimator
from optuna_zoo.families import DataProfile, Family, family_named, family_of
from optuna_zoo.objectives.scoring import task_of_scoring
from optuna_zoo.space import Space
from optuna_zoo.space.edit import fixed_values, renamed
from optuna_zoo.space.tree import BareList, Node

# Parameters that take a sequence although their default is none.
_SEQUENCES = re.compile(
    "hidden_layer_sizes|monotonic_cst|interaction_cst|categorical_features?|cat_features|monotone_constraints"
    "|interaction_constraints|class_weights|feature_(weights|types|contri)|ignored_features|simple_ctr"
    "|combinations_ctr|callbacks|priors|class_prior"
)


class Unlisted(Family):
    """Stands in for the family of an estimator that has none."""

    estimators: Mapping[str, Any] = {}

    def __init__(self, name: str) -> None:
        self.name = name

    def space(self, data: DataProfile) -> Space:
        return Space()


@dataclass(frozen=True)
class Request:
    """Parameters go by the family's spelling.

    Attributes:
        moved: The parameters that the user moved off their defaults on the estimator.
        entries: The user's `space`, which is laid over the family's or `replaces` it.
        spelling: The user's own spelling, where it is an alias.
        declared_categories: Columns that the estimator names as categorical, for the preparation to read so.
    """

    family: Family
    task: Task
    task_reason: str | None
    model: Any
    moved: dict[str, Any]
    entries: Space
    replaces: bool
    spelling: dict[str, str]
    declared_categories: list[Hashable]

    @classmethod
    def read(
        cls, model: Any, data: Dataset, task: Any, scoring: Any, space: Any, preprocess: bool
    ) -> "Request":
        family, estimator = _family_and_estimator(model)
        task, reason = _task(family, estimator, task, scoring, data)
        estimator = family.estimator(task) if estimator is None else estimator
        if space is not None and not isinstance(space, Mapping):
            raise TypeError(f"space must be a dict or an oz.Space, not {type(space).__name__}.")
        if isinstance(family, Unlisted) and not space:
            raise ValueError(_how_to_give_a_space(estimator))
        moved = family.moved(estimator)
        estimator = family.complete(estimator)
        entries = Space(space)
        _check_names(family, estimator, moved, entries)
        names = [*moved, *(name for name, _ in entries.walk())]
        spelling = {family.aliases[name]: name for name in names if name in family.aliases}
        # The estimator's spelling comes first: an entry must overwrite it, not stand beside it.
        spelling |= {
            family.aliases.get(name, name): name for name in sorted(moved, key=family.aliases.__contains__)
        }
        moved = {name: moved[own] for name, own in spelling.items() if own in moved}
        entries = renamed(entries, family.aliases)
        declared = _columns(moved.get(str(family.declared_categories))) if preprocess else []
        return cls(
            family, task, reason, estimator, moved, entries, isinstance(space, Space), spelling, declared
        )

    @property
    def entry_nodes(self) -> dict[str, Node]:
        return dict(self.entries.walk())

    @property
    def given(self) -> dict[str, Any]:
        """All that the user set: fixed values, and nodes for what they asked to search."""
        return {**self.moved, **self.entry_nodes, **fixed_values(self.entries)}

    def spelled(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {self.spelling.get(name, name): value for name, value in params.items()}


def stated_task(model: Any, task: Any) -> Task | None:
    """The task, where it can be told without data."""
    if task is not None:
        return task
    family, estimator = _family_and_estimator(model)
    return _own_task(family, estimator)


def stated_model(model: Any, task: Any) -> Any:
    """The untuned estimator; for a name with no task, the family's first."""
    family, estimator = _family_and_estimator(model)
    return (
        family.estimator(task if task in family.estimators else next(iter(family.estimators)))
        if estimator is None
        else estimator
    )


def _columns(declared: Any) -> list[Hashable]:
    """Names or places, from a list of either or from a mask."""
    if declared is None or isinstance(declared, str):
        return []
    return list(np.flatnonzero(declared) if np.asarray(declared).dtype == bool else declared)


def _family_and_estimator(model: Any) -> tuple[Family, Any]:
    if isinstance(model, Family):
        return model, None
    if isinstance(model, str):
        return family_named(model), None
    if isinstance(model, type):
        model = model()
    if not (hasattr(model, "fit") and is_estimator(model)):
        raise TypeError(f"model must be one family name, estimator or estimator class, not {model!r}.")
    return family_of(type(model)) or Unlisted(type(model).__name__), fresh(model)


def _own_task(family: Family, estimator: Any) -> Task | None:
    if estimator is None:
        tasks = [task for task in TASKS if task in family.estimators]
        return tasks[0] if len(tasks) == 1 else None
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    return "classification" if is_classifier(estimator) else "regression" if is_regressor(estimator) else None


def _task(family: Family, estimator: Any, task: Any, scoring: Any, data: Dataset) -> tuple[Task, str | None]:
    if task is not None and task not in TASKS:
        raise ValueError(f"Unknown task {task!r}. {did_you_mean(task, TASKS)}")
    own = _own_task(family, estimator)
    if task and own and task != own:
        name = family.name if estimator is None else type(estimator).__name__
        raise ValueError(f"{name} is for {own}, but task={task!r}. Change the model or the task.")
    if estimator is not None and not hasattr(estimator, "predict"):
        raise TypeError(
            f"{type(estimator).__name__} has no predict method; pass a classifier or a regressor."
        )
    if stated := task or own:
        return stated, None
    if implied := task_of_scoring(scoring):
        return implied, "the scorer needs it"
    return infer_task(data.y, data.y_is_categorical)


def _how_to_give_a_space(estimator: Any) -> str:
    params = estimator.get_params(deep=True)
    numbers = [name for name, value in params.items() if isinstance(value, float) and value > 0]
    example = "'parameter': [1, 2, 3]"
    if numbers:
        value = params[numbers[0]]
        example = f"{numbers[0]!r}: oz.Float({value / 10:g}, {value * 10:g}, log=True)"
    return (
        f"{type(estimator).__name__} belongs to no known family, so it needs a search space, such as "
        f"tune(model, X, y, space={{{example}}}). Its parameters are: {', '.join(params)}."
    )


def _check_names(family: Family, estimator: Any, moved: Mapping[str, Any], entries: Space) -> None:
    known, current = family.parameter_names(estimator), estimator.get_params(deep=True)
    model = type(estimator).__name__
    nodes = dict(entries.walk())
    for name, node in entries.walk():
        # The parameters of a step that the space itself replaces cannot be known yet.
        if name not in known and not any(name.startswith(f"{parent}__") for parent in nodes):
            raise ValueError(f"{model} has no parameter {name!r}. {did_you_mean(name, known)}")
        takes_sequence = _SEQUENCES.fullmatch(name.rpartition("__")[2]) or isinstance(
            current.get(name), list | tuple | np.ndarray
        )
        if isinstance(node, BareList) and takes_sequence:
            values = [option.value for option in node.options]
            raise ValueError(
                f"{name!r} takes a sequence, so a bare list is ambiguous. Write oz.Fixed({values}) to "
                f"pass the list itself, or oz.Choice({values}) to try each item."
            )
    # Boosters take any keyword in silence, so a misspelt one shows only by its likeness to a real one.
    for name in set(moved) - known:
        if match := nearest(name, known, cutoff=0.8):
            raise ValueError(f"{model} has no parameter {name!r}. Did you mean {match!r}?")
