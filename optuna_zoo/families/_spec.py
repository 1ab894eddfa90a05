"""What the user asked to tune: the family, the task, the estimator and the parameters that they set."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from sklearn.pipeline import Pipeline

from optuna_zoo._text import did_you_mean, nearest
from optuna_zoo._types import Estimator, Params, ReadOnlyParams, Table
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.target import TaskName
from optuna_zoo.estimators.common.protocol import fresh, is_estimator, with_final_estimators
from optuna_zoo.families._base import SCALER, Family
from optuna_zoo.families._composite import Composite
from optuna_zoo.families._losses import DEVIANCES
from optuna_zoo.families._registry import family_named, family_of
from optuna_zoo.families._sequences import with_sequences_read
from optuna_zoo.model.blend import Average
from optuna_zoo.model.fitting.column_settings import constrained_places, named_categories, places
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.raw_text import RawTextPreparer
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice, Fixed, Space
from optuna_zoo.space.edit import fixed_values, possible_values, renamed
from optuna_zoo.space.tree import Node, Option

PREPARATION = "prep__"  # The parameters of a searched preparation start with this.


@dataclass(frozen=True)
class ModelSpec:
    """One model as the user gave it. Its parameters have the family's spelling, not an alias.

    Attributes:
        moved: The parameters that the user changed from their defaults on the estimator.
        entries: The user's `space`, which is laid over the family's or `replaces` it.
        spelling: The user's own spelling, where it is an alias.
        declared_categories: Columns that the estimator names as categorical, for the preparation to read so.
        by_name: The model was given as a family's name, or came from "auto".
        followed: The entries that were added for the model to train on the score's loss.
        fit_params: The user's further arguments for the model's `fit`.
        wrapped: The model of one target, if "auto" wrapped it to take several.
    """

    family: Family
    task: TaskName
    task_reason: str | None
    model: Estimator
    moved: Params
    entries: Space
    replaces: bool
    spelling: dict[str, str]
    declared_categories: list[Hashable]
    by_name: bool
    followed: tuple[str, ...] = ()
    fit_params: ReadOnlyParams = field(default_factory=dict)
    wrapped: "ModelSpec | None" = None

    @classmethod
    def read(
        cls,
        model: Any,
        task: TaskName,
        reason: str | None,
        space: Any,
        preprocess: bool,
        needs_space: bool = True,
    ) -> "ModelSpec":
        family, estimator = family_and_estimator(model)
        by_name = estimator is None
        if by_name and task not in family.estimators:
            raise ValueError(f"{family.name} is not for {task}. Change the model or the task.")
        estimator = family.estimator(task) if estimator is None else estimator
        entries = with_sequences_read(Space(space), estimator)
        entries = _with_step_prefixes(entries, family.parameter_names(estimator))
        if isinstance(family, Composite):
            family = Composite(estimator, entries)
            if needs_space and not space and not family.has_parts:
                raise ValueError(_how_to_give_a_space(estimator))
        replaced = tuple(f"{name}__" for name in entries)
        moved = {name: v for name, v in family.moved(estimator).items() if not name.startswith(replaced)}
        estimator = family.complete(estimator)
        _check_names(family, estimator, moved, entries)
        names = [*moved, *(name for name, _ in entries.walk())]
        spelling = {family.aliases[name]: name for name in names if name in family.aliases}
        # The estimator's spelling wins, so that an entry overwrites its value and does not duplicate it.
        spelling |= {
            family.aliases.get(name, name): name for name in sorted(moved, key=family.aliases.__contains__)
        }
        moved = {name: moved[own] for name, own in spelling.items() if own in moved}
        entries = renamed(entries, family.aliases)
        declared = declared_in(moved | fixed_values(entries)) if preprocess else []
        replaces = isinstance(space, Space)
        given = moved | dict(entries.walk()) | fixed_values(entries)
        if replaces:
            needed = family.needed_by(dict(entries.walk()), given)
            entries = Space({**entries, **{name: Fixed(value) for name, value in needed.items()}})
        family = family.suited_to(given)
        return cls(family, task, reason, estimator, moved, entries, replaces, spelling, declared, by_name)

    @property
    def entry_nodes(self) -> dict[str, Node]:
        return dict(self.entries.walk())

    @property
    def given(self) -> Params:
        """All that the user set: fixed values, and nodes for what they asked to search."""
        return {**self.moved, **self.entry_nodes, **fixed_values(self.entries)}

    @property
    def arguments(self) -> Params:
        """All that the user set for the model itself, with the arguments for its `fit`."""
        own = {name: value for name, value in self.given.items() if not name.startswith(PREPARATION)}
        return own | dict(self.fit_params)

    @property
    def untuned(self) -> Estimator:
        """The estimator with the space's fixed values."""
        fixed = {
            name: v
            for name, v in fixed_values(self.entries).items()
            if (name != SCALER or not self.family.scales) and not name.startswith(PREPARATION)
        }
        fixed = {name: fresh(value) if is_estimator(value) else value for name, value in fixed.items()}
        return self.family.assign(fresh(self.model), self.spelled(fixed))

    def constrained_places(self, schema: Schema) -> tuple[int, ...]:
        """Where the columns are that the user constrained or ignored. Nothing is generated from them."""
        found: set[int] = set()
        for name, given in self.given.items():
            for value in possible_values(given):
                found |= constrained_places(name.rpartition("__")[2], value, schema.labels)
        return tuple(sorted(found))

    def with_raw_columns(self, preparer: TablePreparer) -> TablePreparer:
        """`preparer`, also passing on the columns that the model reads as text by itself."""
        texts = self.given.get("text_features")
        if texts is None or preparer.schema is None:
            return preparer
        raw = tuple(places("text_features", texts, preparer.schema.labels))
        return RawTextPreparer(**preparer.get_params(deep=False), raw=raw)

    def is_prepared(self, X: Table) -> bool:
        """A pipeline or a deployed model prepares its own input, also inside a meta-estimator.

        Columns of vectors go as given, and so does the table of a booster that goes on from a fitted one.
        """
        if any(self.fit_params.get(name) is not None for name in ("init_model", "xgb_model")):
            return False
        parts = self.model.get_params().values()
        has_pipeline = any(
            isinstance(part, Pipeline | PreparedModel | Average) for part in (self.model, *parts)
        )
        return not (has_pipeline or "embedding_features" in self.given or self.family.takes_as_given(X))

    @property
    def allows_target_scaling(self) -> bool:
        """Scaling would change the meaning of a deviance, or of a value that the user set in y's unit."""
        if self.wrapped is not None:
            return replace(self.wrapped, fit_params=self.fit_params).allows_target_scaling
        if isinstance(self.family, Composite) or any(loss.name in DEVIANCES for loss in self.losses):
            return False
        if not self.family.allows_target_scaling(self.fit_params):
            return False
        return set(self.family.target_units).isdisjoint(self.given.keys() - self.followed)

    @property
    def losses(self) -> list[Loss]:
        return self.family.losses_of(self.model, self.given) if self.task == "regression" else []

    def respelled(self, params: ReadOnlyParams) -> Params:
        """`params`, under any of the library's spellings, by those that the search uses."""
        return self.spelled({self.family.aliases.get(name, name): value for name, value in params.items()})

    def spelled(self, params: ReadOnlyParams) -> Params:
        return {self.spelling.get(name, name): value for name, value in params.items()}


def _with_step_prefixes(entries: Space, known: set[str]) -> Space:
    """Under an estimator that is an option, a branch may name its parameters without the step's name."""

    def prefixed(name: str, option: Option) -> Option:
        own = set(option.value.get_params()) - known if is_estimator(option.value) else ()
        return Option(option.leaf, renamed(option.branch, {key: f"{name}__{key}" for key in own}))

    branching = {
        n: node for n, node in entries.items() if any(o.branch for o in getattr(node, "options", ()))
    }
    return Space(
        {
            **entries,
            **{n: Choice([prefixed(n, o) for o in cast(Choice, c).options]) for n, c in branching.items()},
        }
    )


def declared_in(params: ReadOnlyParams) -> list[Hashable]:
    """The names or places of the columns that `params` declare as categories."""
    return [c for name, value in params.items() for c in named_categories(name.rpartition("__")[2], value)]


def family_and_estimator(model: Any) -> tuple[Family, Any]:
    """The estimator is a copy, or None for a family's name."""
    if isinstance(model, Family):
        return model, None
    if isinstance(model, str):
        return family_named(model), None
    if isinstance(model, type):
        model = model()
    if not (hasattr(model, "fit") and is_estimator(model)):
        raise TypeError(
            f"model must be a family name, an estimator or its class, a list or 'auto', not {model!r}."
        )
    model = with_final_estimators(fresh(model))
    return family_of(type(model)) or Composite(model, {}), model


def _how_to_give_a_space(estimator: Estimator) -> str:
    params = estimator.get_params(deep=True)
    numbers = [name for name, value in params.items() if isinstance(value, float) and value > 0]
    example = "'parameter': [1, 2, 3]"
    if numbers:
        value = params[numbers[0]]
        example = f"{numbers[0]!r}: oz.Float({value / 10:g}, {value * 10:g}, log=True)"
    return (
        f"{type(estimator).__name__} belongs to no known family, so it needs a search space, such as "
        f"tune(model, X, y, space={{{example}}}). Its parameters are: {', '.join(params)}. "
        "In a list, such as ['auto', model], it is scored once as it is."
    )


def _check_names(family: Family, estimator: Estimator, moved: ReadOnlyParams, entries: Space) -> None:
    known = family.settable(estimator)
    model = type(estimator).__name__
    nodes = dict(entries.walk())
    for name in nodes:
        # The parameters of a step that the space itself replaces cannot be known yet.
        unknowable = not isinstance(family, Composite) and any(name.startswith(f"{p}__") for p in nodes)
        if name not in known and not unknowable and not name.startswith(PREPARATION):
            raise ValueError(f"{model} has no parameter {name!r}. {did_you_mean(name, known)}")
    # Boosters accept any keyword, so a name counts as misspelt only if it is close to a real one.
    for name in set(moved) - known:
        if match := nearest(name, known, cutoff=0.8):
            raise ValueError(f"{model} has no parameter {name!r}. Did you mean {match!r}?")
