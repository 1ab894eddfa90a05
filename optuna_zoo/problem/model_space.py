"""What is searched for one model: the family's space, joined with what the user set."""

from dataclasses import dataclass

from optuna_zoo._text import some
from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.families import PREPARATION, SCALER, DataProfile, ModelSpec
from optuna_zoo.problem.preparation import PreparationSpace
from optuna_zoo.space import Fixed, Space
from optuna_zoo.space.edit import around, fixed_values, renamed, searched_names
from optuna_zoo.space.labels import describe, same
from optuna_zoo.space.tree import Node


@dataclass(frozen=True)
class Setting:
    """Parameters that are tried as they are, though they may be no point of the space.

    Attributes:
        point: The nearest point of the space, for samplers to learn from.
        names: The parameters of the space that are active with `params`.
    """

    params: Params
    point: Params
    names: list[str]


class ModelSpace:
    """Parameters go by the user's spelling.

    Args:
        taken_over: Parameters that the user set on the model, and that something else now looks after.

    Attributes:
        space: What a trial draws, for the model and for its preparation.
        fixed: What the user fixed, on the estimator or in their space.
        user_nodes: The entries of the user's `space`.
        first_points: The family's first trials.
    """

    def __init__(
        self, spec: ModelSpec, data: DataProfile, preparation: PreparationSpace, taken_over: ReadOnlyParams
    ) -> None:
        self._spec = spec
        family = spec.family
        on_model = {name: value for name, value in spec.moved.items() if name not in spec.entry_nodes}
        kept = {name: v for name, v in on_model.items() if spec.spelling.get(name, name) not in taken_over}
        space = spec.entries if spec.replaces else _family_space(spec, data, preparation.space, kept)
        self.space = renamed(space, spec.spelling)
        self.fixed = spec.spelled(kept | fixed_values(spec.entries))
        self.user_nodes: dict[str, Node] = spec.spelled(spec.entry_nodes)
        self.searched = searched_names(self.space)
        self._kept = spec.spelled(kept)

        values = spec.model.get_params() | ({SCALER: "standard"} if family.scales else {}) | preparation.plain
        values |= {name: value for name, value in family.defaults(data).items() if values.get(name) is None}
        automatic = family.default_position(data)
        position = values | {k: v for k, v in automatic.items() if not isinstance(values.get(k), int | float)}
        chosen = spec.moved | fixed_values(spec.entries)
        self._defaults = spec.spelled(values) | spec.spelled(chosen)
        self._position = spec.spelled(position) | spec.spelled(chosen)

        first = family.first_trials(data) or ([position] if preparation.plain else [])
        self.first_points = [self.space.nearest(spec.spelled(each)) for each in preparation.joined(first)]

    def setting(self, given: ReadOnlyParams) -> Setting:
        """The model as the user gave it, with `given` laid over it and what those values need to work."""
        given = self._needed_by(given) | dict(given)
        position = self._position | given
        active = {name: node for name, node in self.space.active(position) if name not in self._kept}
        params = {name: self._defaults[name] for name in active if name in self._defaults}
        if given:
            params |= {name: node.value for name, node in active.items() if isinstance(node, Fixed)}
        return Setting(params | dict(given), self.space.nearest(position), list(active))

    def _needed_by(self, given: ReadOnlyParams) -> Params:
        spec = self._spec
        moved = {name: v for name, v in given.items() if not same(v, self._defaults.get(name))}
        own = {spec.family.aliases.get(name, name): value for name, value in given.items()}
        names = [spec.family.aliases.get(name, name) for name in moved]
        return spec.spelled(spec.family.needed_by(names, spec.given | own))

    def allows(self, params: ReadOnlyParams) -> bool:
        """Whether the model with `params` lies within the ranges and choices that the user gave."""
        values = self._defaults | dict(params)
        active = self.space.active(self._position | dict(params))
        return all(node.contains(values.get(name)) for name, node in active if name in self.user_nodes)

    def contains(self, params: ReadOnlyParams) -> bool:
        """Whether a search of this space could have drawn `params`. What they lack is at its default."""
        active = dict(self.space.active(self._position | dict(params)))
        return self.allows(params) and all(
            name in active and active[name].contains(value) for name, value in params.items()
        )


def _family_space(spec: ModelSpec, data: DataProfile, preparation: Space, kept: ReadOnlyParams) -> Space:
    family = spec.family
    if unknown := {n for n in spec.entries if n.startswith(PREPARATION)} - dict(preparation.walk()).keys():
        raise ValueError(f"The preparation has no parameter {some(sorted(unknown))}. It has:\n{preparation}")
    space = around(Space(family.space_for(data), **preparation), kept, spec.entries, family.allows)
    if space is None:
        given = ", ".join(f"{name}={describe(value)}" for name, value in spec.given.items())
        raise ValueError(f"These settings of {type(spec.model).__name__} cannot go together: {given}.")
    if idle := set(searched_names(spec.entries)) - {name for name, _ in space.walk()}:
        raise ValueError(
            f"Searching {some(sorted(idle))} would do nothing on the branches that are left:\n{space}\n"
            "Remove it from space, or pass an oz.Space to replace the family's."
        )
    return space
