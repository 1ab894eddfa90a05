"""A task with the models that compete on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.chunks import lazily
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.pairwise import check_square
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.common.protocol import E
from optuna_zoo.model.fold_average import FoldAverage
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.problem.call import Call
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.problem.export import check_writable
from optuna_zoo.problem.models import Models
from optuna_zoo.problem.openmp import must_run_apart
from optuna_zoo.problem.preparation import takes_kernel, with_copies
from optuna_zoo.problem.weights import weight_unit, with_weights_routed
from optuna_zoo.space import Choice, Space
from optuna_zoo.tasks import OWN_OPTIONS, task_for
from optuna_zoo.tasks.base import Task
from optuna_zoo.tasks.booster_objectives import read_offsets

FAMILY = "family"  # The parameter that chooses among several models.


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """`of` runs every check, so nothing is stored for a call that cannot work.

    Attributes:
        candidates: By label.
        space: That of the one model, or a choice among those of several.
        runs_apart: The models could crash this process, which holds a library that they clash with.
        schemas: The readings of the table that have been made so far.
    """

    call: Call
    models: Models
    task: Task
    candidates: Mapping[str, Candidate]
    space: Space
    runs_apart: bool
    schemas: dict[object, Schema]

    @classmethod
    def of(cls, call: Call, seed: int) -> "Problem":
        models, schemas = Models.read(call.model, call.data, call.options), dict[object, Schema]()
        runs_apart = must_run_apart(models.specs.values(), call.options.columns)
        data = with_copies(call.data, models.lead, call.options, schemas)
        task = task_of(replace(call, data=data), models, seed)
        return cls(call, models, task, *_candidates(models, task, schemas), runs_apart, schemas)

    def redrawn(self, seed: int, folds: int | None) -> "Problem":
        """The problem under this seed, with this number of default folds."""
        if (seed, folds) == (self.task.seed, self.call.options.default_folds):
            return self
        return Problem.of(replace(self.call, options=replace(self.call.options, default_folds=folds)), seed)

    def with_model(self, model: object) -> "Problem":
        """The same task, splits and score for another model."""
        call = Call(model, self.call.data, replace(self.call.options, task=self.task.name, space=None))
        models = Models.read(model, self.task.data, call.options)
        candidates, space = _candidates(models, self.task, self.schemas)
        return replace(self, call=call, models=models, candidates=candidates, space=space)

    @property
    def lead(self) -> Candidate:
        return next(iter(self.candidates.values()))

    def candidate_of(self, names: ReadOnlyParams) -> Candidate:
        """The model that some parameters, or a trial's attributes, belong to."""
        return self.candidates.get(names.get(FAMILY, ""), self.lead) if self.models.is_choice else self.lead

    def naming(self, label: str) -> Params:
        """The entry that names this model among parameters or attributes. One model needs none."""
        return {FAMILY: label} if self.models.is_choice else {}

    def placed(self, label: str, point: ReadOnlyParams) -> Params:
        """A point of one model's space, as a point of the whole space."""
        prefix = f"{FAMILY}.{label}." if self.models.is_choice else ""
        root = self.naming(label) if len(self.candidates) > 1 else {}
        return root | {prefix + name: value for name, value in point.items()}

    @property
    def fits_test_rows(self) -> bool:
        return self.call.options.final_rows == "all" and self.task.plan.test_rows is not None

    @property
    def final_rows(self) -> np.ndarray:
        """The rows that the deployed model is to be fitted on."""
        return np.arange(n_rows(self.task.data.X)) if self.fits_test_rows else self.task.plan.rows

    def with_offsets(self, estimator: E, rows: np.ndarray) -> E:
        """The estimator to score on `rows`: it adds their offsets to its answers, if there are any."""
        offsets = self.task.offsets
        return estimator if offsets is None else cast(E, offsets.added_to(estimator, rows))

    def fold_average(self, models: list[PreparedModel]) -> Estimator:
        """One trial's fold models as one. When it is fitted again, it draws folds of the same kind."""
        cv, folds = self.call.options.cv, len(self.task.plan.splits)
        holds_positions = isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str)
        if holds_positions or self.call.options.default_folds is not None:
            cv = folds
        return FoldAverage(clone(models[0]), cv, len(models), self.task.seed).adopt(models)


def task_of(call: Call, models: Models, seed: int) -> Task:
    """The task of a call whose rows have their copies."""
    options, data, specs, lead = call.options, call.data, list(models.specs.values()), models.lead
    kind = task_for(lead.task, specs, data)
    for name, use in OWN_OPTIONS.items():
        if getattr(options, name) is not None and name not in kind.own_options:
            raise ValueError(f"{name} is only for {use}, and this search is not that. Leave it out.")
    data = with_weights_routed(data, specs, options)
    offsets = read_offsets([replace(spec, fit_params=data.fit_params) for spec in specs], data.X)
    if options.preprocess and kind.needs_y:
        data = replace(data, weight_unit=weight_unit(data.weights, specs))
    if any(map(takes_kernel, specs)):
        check_square(data.X)
    streams = lead.family.streams and hasattr(lead.model, "partial_fit") and not models.is_choice
    if streams and (data.y is None or data.y.ndim == 1):
        data = replace(data, X=lazily(data.X))
    return kind(specs, models.differ, data, options, seed, call.data.weights, offsets)


def _candidates(
    models: Models, task: Task, schemas: dict[object, Schema]
) -> tuple[dict[str, Candidate], Space]:
    samples: dict[object, Prepared] = {}
    candidates = {
        label: Candidate(label, spec, task, schemas, samples) for label, spec in models.specs.items()
    }
    if task.options.export:
        check_writable(candidates.values(), task)
    spaces = {label: each.model_space.space for label, each in candidates.items()}
    return candidates, Space({FAMILY: Choice(spaces)}) if models.is_choice else next(iter(spaces.values()))
