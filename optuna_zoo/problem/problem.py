"""A task with the models that compete on it."""

import copy
from dataclasses import replace
from typing import Self

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.schema import Schema
from optuna_zoo.problem.anomaly import AnomalyTask
from optuna_zoo.problem.candidate import Candidate, SharedWork
from optuna_zoo.problem.models import Models, is_choice
from optuna_zoo.problem.openmp import must_run_apart
from optuna_zoo.problem.options import Options
from optuna_zoo.problem.preparation import with_copies
from optuna_zoo.problem.task import MultiOutputTask, ReductionTask, SemiSupervisedTask, Task
from optuna_zoo.space import Choice, Space

FAMILY = "family"  # The parameter that chooses among several models.


class Problem:
    """Building one runs every check, so nothing is stored for a call that cannot work.

    Attributes:
        candidates: By label.
        space: That of the one model, or a choice among those of several.
        runs_apart: The models could crash this process, which holds a library that they clash with.
    """

    def __init__(self, model: object, data: Dataset, options: Options, seed: int) -> None:
        if options.task is None and is_choice(model) and AnomalyTask.is_implied_by(options):
            options = replace(options, task="anomaly")
        self.models = models = Models.read(model, data, options)
        self.runs_apart = must_run_apart(models.specs.values(), options.columns)
        self._schemas: dict[object, Schema] = {}
        data = with_copies(data, models, options, self._schemas)
        self.task = _kind_of_task(models, data)(models, data, options, seed)
        self._add_candidates()

    def _add_candidates(self) -> None:
        shared, specs = SharedWork(self._schemas), self.models.specs
        self.candidates = {label: Candidate(label, spec, self.task, shared) for label, spec in specs.items()}
        self.space = self.lead.model_space.space
        if self.models.is_choice:
            spaces = {label: each.model_space.space for label, each in self.candidates.items()}
            self.space = Space({FAMILY: Choice(spaces)})

    def with_model(self, model: object) -> Self:
        """The same task, splits and score for another model."""
        other, options = copy.copy(self), replace(self.task.options, task=self.task.name, space=None)
        other.models = Models.read(model, self.task.data, options)
        other._add_candidates()
        return other

    @property
    def lead(self) -> Candidate:
        return next(iter(self.candidates.values()))

    def candidate_of(self, names: ReadOnlyParams) -> Candidate:
        """The model that some parameters, or a trial's attributes, belong to."""
        return self.candidates.get(names.get(FAMILY, ""), self.lead) if self.models.is_choice else self.lead

    def naming(self, label: str) -> Params:
        """What says in parameters or attributes that they are this model's. One model needs nothing."""
        return {FAMILY: label} if self.models.is_choice else {}

    def placed(self, label: str, point: ReadOnlyParams) -> Params:
        """A point of one model's space, as a point of the whole space."""
        prefix = f"{FAMILY}.{label}." if self.models.is_choice else ""
        root = self.naming(label) if len(self.candidates) > 1 else {}
        return root | {prefix + name: value for name, value in point.items()}


def _kind_of_task(models: Models, data: Dataset) -> type[Task]:
    if models.lead.task in ("anomaly", "reduction"):
        return AnomalyTask if models.lead.task == "anomaly" else ReductionTask
    if data.y.ndim == 2:
        return MultiOutputTask
    return SemiSupervisedTask if all(spec.family.semi_supervised for spec in models.specs.values()) else Task
