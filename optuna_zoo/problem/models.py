"""Which models a search chooses among: one, a list of them, or those of "auto" that suit the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from scipy import sparse

from optuna_zoo._text import did_you_mean, numbered, some
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.table import n_rows
from optuna_zoo.data.target import TaskName
from optuna_zoo.estimators.common.protocol import weight_argument
from optuna_zoo.families import AUTO, Entrant, ModelSpec, family_and_estimator, family_named
from optuna_zoo.problem import export
from optuna_zoo.problem.call import is_choice, members_of, settle_task
from optuna_zoo.problem.openmp import torch_has_its_own_runtime
from optuna_zoo.space import Space
from optuna_zoo.tasks import SEVERAL_TARGETS, TASKS
from optuna_zoo.tasks.options import Options
from optuna_zoo.tasks.several_targets import one_model_a_target, takes_several_targets


@dataclass(frozen=True)
class Models:
    """Models go by their labels: the family's name, numbered if it comes again.

    Attributes:
        is_choice: The user gave a list or "auto", so every setting names its model.
        are_grids: They are one model, under each of a list of spaces.
        entrants: What "auto" knows of each family.
        left_out: For each family that "auto" passed over, why.
    """

    specs: dict[str, ModelSpec]
    is_choice: bool = False
    entrants: dict[str, Entrant] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    are_grids: bool = False

    @classmethod
    def read(cls, model: object, data: Dataset, options: Options) -> "Models":
        models = cls._read(model, data, options)
        if not options.export:
            return models
        return replace(models, specs={label: export.writable(spec) for label, spec in models.specs.items()})

    @classmethod
    def _read(cls, model: object, data: Dataset, options: Options) -> "Models":
        space, preprocess = options.space, bool(options.preprocess)
        grids = list(space) if isinstance(space, list | tuple) else [{} if space is None else space]
        if not grids or not all(isinstance(grid, Mapping) for grid in grids):
            raise TypeError(f"space must be a dict, a list of dicts or an oz.Space, not {space!r}.")
        task, reason = settle_task(members_of(model), options.task, options.scoring, data)
        if len(grids) > 1:
            if is_choice(model):
                raise ValueError(
                    "A list of spaces is for one model. With several, put each one's under its label."
                )
            specs = [
                ModelSpec.read(model, task, reason, grid, preprocess, needs_space=False) for grid in grids
            ]
            labels = numbered([spec.family.name for spec in specs])
            return cls(dict(zip(labels, specs, strict=True)), True, are_grids=True)
        space = grids[0]
        if not is_choice(model):
            spec = ModelSpec.read(model, task, reason, space, preprocess)
            return cls({spec.family.name: spec})
        named = members_of(model)
        has_auto = isinstance(model, str) or len(named) < len(model)
        entrants, left_out = _auto(task, data, options) if has_auto else ({}, {})
        # The families of "auto" come first, since the schedule starts with its leader.
        members = [*entrants, *(each for each in named if not (isinstance(each, str) and each in entrants))]
        if not members:
            raise ValueError(f"No family of 'auto' suits this data: {left_out}.")
        plain = [ModelSpec.read(each, task, reason, {}, preprocess, needs_space=False) for each in members]
        by_label = dict(zip(numbered([spec.family.name for spec in plain]), plain, strict=True))
        left_out = {name: why for name, why in left_out.items() if name not in by_label}
        spaces, chosen = _spaces(space or {}, by_label, left_out), {}
        several = task in SEVERAL_TARGETS and data.y.ndim == 2
        for (label, spec), each in zip(by_label.items(), members, strict=True):
            if several and label in entrants and not takes_several_targets(spec.model):
                chosen[label] = one_model_a_target(spec, spaces[label], preprocess)
                entrants[label] = entrants[label]._replace(speed=entrants[label].speed / data.y.shape[1])
            else:
                chosen[label] = ModelSpec.read(
                    each, task, reason, spaces[label], preprocess, needs_space=False
                )
        return cls(chosen, True, entrants, left_out)

    @property
    def lead(self) -> ModelSpec:
        return next(iter(self.specs.values()))

    @property
    def differ(self) -> bool:
        """Whether the search chooses among kinds of model."""
        return self.is_choice and not self.are_grids

    @property
    def name(self) -> str:
        labels = dict.fromkeys("auto" if label in self.entrants else label for label in self.specs)
        return "+".join(labels).replace(" ", "")


def stated_model(model: object, task: Any) -> Any:
    """An untuned estimator that stands for `model` before there is data."""
    first = next(iter(members_of(model)), AUTO.get(task, AUTO["classification"])[0].name)
    family, estimator = family_and_estimator(first)
    if estimator is not None:
        return estimator
    return family.estimator(task if task in family.estimators else next(iter(family.estimators)))


def _auto(task: TaskName, data: Dataset, options: Options) -> tuple[dict[str, Entrant], dict[str, str]]:
    """The families of "auto" that suit the call, and for each of the others the reason."""
    every, left_out = TASKS[task].entrants(data, options)
    left_out |= {e.name: why for e in every if (why := _unsuited(e.name, task, data))}
    if options.export:
        left_out |= {e.name: export.LEFT_OUT[e.name] for e in every if e.name in export.LEFT_OUT}
    if options.export and task in SEVERAL_TARGETS and data.y.ndim == 2:
        single = (e.name for e in every if e.name not in left_out)
        single = (name for name in single if not takes_several_targets(family_named(name).estimator(task)))
        left_out |= dict.fromkeys(list(single), "ONNX takes no model that is fitted once for each target")
    return {e.name: e for e in every if e.name not in left_out}, left_out


def _unsuited(name: str, task: TaskName, data: Dataset) -> str | None:
    family = family_named(name)
    if name == "neural_net" and find_spec("torch") is None:
        return "PyTorch is not installed"
    if name == "neural_net" and torch_has_its_own_runtime():
        return "PyTorch and LightGBM can crash each other on macOS"
    if sparse.issparse(data.X) and not family.takes_sparse:
        return "the data is sparse"
    if not TASKS[task].samples_rows and family.max_rows and n_rows(data.X) > 2 * family.max_rows:
        return "there are too many rows"
    if data.weights is not None and weight_argument(family.estimator(task)) is None:
        return "the rows have weights"
    return None


def _spaces(
    space: Mapping[str, Any], specs: dict[str, ModelSpec], left_out: Mapping[str, str]
) -> dict[str, Any]:
    """An entry is one model's space, under its label, or holds for every model that has the parameter."""
    if isinstance(space, Space):
        raise ValueError(
            f"With several models, give each its own: space={{{next(iter(specs))!r}: oz.Space(...)}}."
        )
    spaces: dict[str, Any] = {label: {} for label in specs}
    known = {label: spec.family.settable(spec.model) for label, spec in specs.items()}
    own = {
        key: entry
        for key, entry in space.items()
        if key in {*specs, *left_out} and isinstance(entry, Mapping)
    }
    for key in (key for key in space if key not in own):
        if not (takers := [label for label in specs if key in known[label]]):
            raise ValueError(
                f"space names {key!r}, which is neither one of the models {some(specs, 12)} nor "
                f"a parameter of any. {did_you_mean(key, set(specs).union(*known.values()))}"
            )
        for label in takers:
            spaces[label][key] = space[key]
    for label in own.keys() & spaces.keys():
        spaces[label] = own[label] if isinstance(own[label], Space) else spaces[label] | dict(own[label])
    return spaces
