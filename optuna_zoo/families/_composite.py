"""The family of an estimator that has none of its own: a pipeline, a meta-estimator, or an unknown class."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from optuna_zoo._types import Estimator, Params, ReadOnlyParams, Table
from optuna_zoo.data.features import Preparation
from optuna_zoo.estimators.common.protocol import fresh, is_estimator
from optuna_zoo.estimators.common.requests import needs_routing
from optuna_zoo.estimators.detectors.cleaning import WithoutOutliers
from optuna_zoo.families._base import Family
from optuna_zoo.families._flow import reaching
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._registry import family_of
from optuna_zoo.families._steps import step_of
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice, Fixed, Space
from optuna_zoo.space.edit import around, renamed
from optuna_zoo.space.labels import same
from optuna_zoo.space.tree import Node, Option
from optuna_zoo.training import Trainer


def family_for(model: Estimator, entries: Mapping[str, Node]) -> Family:
    """`entries` are the user's, in case they make some part a choice."""
    return family_of(type(model)) or step_of(type(model)) or Composite(model, entries)


def _inside(name: str, params: ReadOnlyParams) -> Params:
    return {key[len(name) + 2 :]: value for key, value in params.items() if key.startswith(f"{name}__")}


def _under(name: str, params: ReadOnlyParams) -> Params:
    return {f"{name}__{key}": value for key, value in params.items()}


def _children(model: Estimator) -> Params:
    """A frozen estimator is never refitted, and a search tunes its own."""
    params = model.get_params(deep=True)
    if (
        isinstance(model, FrozenEstimator)
        or {"param_grid", "param_distributions", "n_trials"} & params.keys()
    ):
        return {}
    return {name: value for name, value in params.items() if "__" not in name}


@dataclass(frozen=True)
class _Part:
    """An estimator in the place `name`. An `optional` one is among the user's choices for that place."""

    name: str
    model: Estimator
    family: Family
    optional: bool

    def suits(self, data: DataProfile) -> bool:
        """A regressor that only ranks a classifier's columns, say, has no ranges here."""
        kinds = {"classification": is_classifier(self.model), "regression": is_regressor(self.model)}
        is_for_task = kinds.get(data.task, False) or self.family.serves(self.model, data.task)
        return is_for_task or not any(kinds.values())


class Composite(Family):
    """Joins the families of the parts, under scikit-learn's `part__parameter` names."""

    estimators = {}

    def __init__(self, model: Estimator, entries: Mapping[str, Node]) -> None:
        self._parts: list[_Part] = []
        self._choices: dict[str, list[Any]] = {}
        for name, child in _children(model).items():
            node = entries.get(name)
            values = [o.value for o in node.options] if isinstance(node, Choice) else []
            values = [node.value] if isinstance(node, Fixed) else values
            if values and any(map(is_estimator, [child, *values])):
                self._choices[name] = values
            for each in filter(is_estimator, self._choices.get(name, [child])):
                family = family_for(each, _inside(name, entries))
                if not isinstance(family, Composite) or family.has_parts:
                    self._parts.append(_Part(name, each, family, name in self._choices))

        families = [part.family for part in self._parts]
        self.aliases = {
            f"{part.name}__{alias}": f"{part.name}__{own}"
            for part in self._parts
            if not part.optional
            for alias, own in part.family.aliases.items()
        }
        self.needs = {
            f"{part.name}__{name}": _under(part.name, needs)
            for part in self._parts
            if not part.optional
            for name, needs in part.family.needs.items()
        }
        self.name = type(model).__name__
        last_name = model.steps[-1][0] if isinstance(model, Pipeline) else None
        self._final = next((p for p in self._parts if p.name == last_name and not p.optional), None)
        self._own_settings: Params = {}
        costly = families
        if isinstance(model, WithoutOutliers):
            # Its detector can sample, and need not hold back its estimator.
            costly = [part.family for part in self._parts if part.name != "detector"]
            bounds = (part.family.max_rows for part in self._parts if part.name == "detector")
            self._own_settings["max_rows"] = model.max_rows or min(filter(None, bounds), default=None)
        self.max_rows = min(filter(None, (family.max_rows for family in costly)), default=None)
        self.fit_growth = max((family.fit_growth for family in costly), default=self.fit_growth)
        self.preparation = Preparation(encode_labels=any(f.preparation.encode_labels for f in families))
        if self._final is not None:
            last = self._final.family
            self.name, self.score_name = last.name, last.score_name
            self.semi_supervised, self.starts_from_one = last.semi_supervised, last.starts_from_one

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        """Only a pipeline's last step is sure to predict the target itself."""
        if (last := self._final) is None:
            return {}
        return _under(last.name, last.family.loss_params(loss, last.model, _inside(last.name, given)))

    def losses_of(self, model: Estimator, given: ReadOnlyParams) -> list[Loss]:
        last = self._final
        return [] if last is None else last.family.losses_of(last.model, _inside(last.name, given))

    def predicts_variance(self, given: ReadOnlyParams) -> bool:
        last = self._final
        return last is not None and last.family.predicts_variance(_inside(last.name, given))

    @property
    def has_parts(self) -> bool:
        return bool(self._parts or self._choices)

    @property
    def libraries(self) -> list[str]:
        return sorted({library for part in self._parts for library in part.family.libraries})

    def _profiles(self, data: DataProfile) -> list[tuple[_Part, DataProfile]]:
        """Kept with `data`, since each may have to fit the steps before it."""
        if self not in data.parts:
            model, profiles = self.assign(fresh(data.model), _one_setting(data.given, data.model)), []
            steps = [name for name, _ in model.steps] if isinstance(model, Pipeline) else []
            searched = {
                name.partition("__")[0] for name, value in data.given.items() if isinstance(value, Node)
            }
            searched |= {part.name for part in self._parts}
            for part in (part for part in self._parts if part.suits(data)):
                earlier = steps[: steps.index(part.name)] if steps else []
                reached = type(model) is Pipeline and part.name == steps[-1] and not part.optional
                reached &= not needs_routing(model)
                own = replace(
                    data,
                    model=part.family.complete(fresh(part.model)),
                    given=(part.family.moved(part.model) if part.optional else {})
                    | _inside(part.name, data.given),
                    arguments=_inside(part.name, data.arguments),
                    nested=True,
                    path=f"{data.path}{part.name}__" if reached and data.path is not None else None,
                    scalable=False,
                    width_varies=data.width_varies or not searched.isdisjoint(earlier),
                    prepare=functools.cache(lambda name=part.name: reaching(model, name, data.prepared)),
                )
                profiles.append((part, own))
            data.parts[self] = profiles
        return data.parts[self]

    def space(self, data: DataProfile) -> Space:
        nodes: dict[str, Node] = {}
        branches: list[tuple[_Part, Space]] = []
        for part, own in self._profiles(data):
            space = part.family.space_for(own)
            if part.optional:
                space = around(space, part.family.moved(part.model), Space(), part.family.allows) or Space()
            space = renamed(space, {key: f"{part.name}__{key}" for key, _ in space.walk()})
            if part.optional:
                branches.append((part, space))
            else:
                nodes |= space
        for name, values in self._choices.items():
            own_spaces = (
                next((s for p, s in branches if p.name == name and p.model is v), Space()) for v in values
            )
            nodes[name] = Choice(list(map(Option, map(Fixed, values), own_spaces)))
        return Space(nodes)

    def first_trials(self, data: DataProfile) -> list[Params]:
        """Each place runs through its own first trials; a choice, through its options."""
        places: dict[str, list[list[Params]]] = {}
        for part, own in self._profiles(data):
            chosen = {part.name: part.model} if part.optional else {}
            trials = part.family.first_trials(own) or [
                own.model.get_params() | part.family.default_position(own)
            ]
            places.setdefault(part.name, []).append([chosen | _under(part.name, trial) for trial in trials])
        for name, values in self._choices.items():
            known = [part.model for part in self._parts if part.name == name]
            places.setdefault(name, []).extend([{name: v}] for v in values if not any(v is k for k in known))
        rounds = [[t for row in zip_longest(*options) for t in row if t] for options in places.values()]
        longest = min(6, max(map(len, rounds), default=0))
        return [_merged(trials[i % len(trials)] for trials in rounds if trials) for i in range(longest)]

    def trainer(self, data: DataProfile) -> Trainer:
        """That of a pipeline's last step, if it can stop early or keep time."""
        for part, own in self._profiles(data):
            if own.path is not None and (trainer := part.family.trainer(own)).fits_last_step:
                return trainer
        return super().trainer(data)

    def allows(self, params: ReadOnlyParams) -> bool:
        active = (p for p in self._parts if not p.optional or same(params.get(p.name), p.model))
        return all(part.family.allows(_inside(part.name, params)) for part in active)

    def _of_profiles(self, data: DataProfile, ask: Callable[[Family, DataProfile], Params]) -> Params:
        current = _children(data.model)
        present = ((p, own) for p, own in self._profiles(data) if type(current[p.name]) is type(p.model))
        return _merged(_under(part.name, ask(part.family, own)) for part, own in present)

    def defaults(self, data: DataProfile) -> Params:
        return self._of_profiles(data, lambda family, own: family.defaults(own))

    def default_position(self, data: DataProfile) -> Params:
        return self._of_profiles(data, lambda family, own: family.default_position(own))

    def settings(self, data: DataProfile) -> Params:
        """By place and class, since each option of a choice has its own."""
        return {_key(part): part.family.settings(own) for part, own in self._profiles(data)}

    def settings_for(self, model: Estimator, settings: ReadOnlyParams, seed: int) -> Params:
        return self._own_settings | _merged(
            _under(part.name, part.family.settings_for(child, settings.get(_key(part), {}), seed))
            for part, child in self._present(model)
        )

    def _present(self, model: Estimator) -> Iterator[tuple[_Part, Estimator]]:
        children = _children(model)
        return ((p, children[p.name]) for p in self._parts if type(children.get(p.name)) is type(p.model))

    def complete(self, model: Estimator) -> Estimator:
        """A placeholder that is not among its step's options gives way to the first of them."""
        for name, values in self._choices.items():
            current = _children(model)[name]
            if not is_estimator(current) and not any(same(current, value) for value in values):
                model.set_params(**{name: fresh(values[0]) if is_estimator(values[0]) else values[0]})
        for part, child in self._present(model):
            part.family.complete(child)
        return model

    def assign(self, model: Estimator, params: ReadOnlyParams) -> Estimator:
        """A chosen part takes the parameters that it has, and ignores those of the other options."""
        inner = {name for name, _ in _children(model).items() if _inside(name, params)} | set(self._choices)
        model.set_params(**{key: v for key, v in params.items() if key.partition("__")[0] not in inner})
        for name in inner:
            if name in params:
                model.set_params(**{name: params[name]})
            if is_estimator(child := _children(model)[name]):
                family = next((p.family for p, own in self._present(model) if own is child), Family())
                own, known = _inside(name, params), family.parameter_names(family.complete(child))
                family.assign(
                    child, {k: v for k, v in own.items() if k in known or name not in self._choices}
                )
        return model

    def parameter_names(self, model: Estimator) -> set[str]:
        names = {f"{p.name}__{name}" for p in self._parts for name in p.family.parameter_names(p.model)}
        for step, values in self._choices.items():
            names |= {f"{step}__{name}" for v in values if is_estimator(v) for name in v.get_params()}
        return super().parameter_names(model) | names

    def moved(self, model: Estimator) -> Params:
        """Of the known parts, or of a lone estimator."""
        if not any(map(is_estimator, _children(model).values())):
            return super().moved(model)
        return _merged(_under(part.name, part.family.moved(child)) for part, child in self._present(model))

    def held_out_score(self, model: Estimator, X: Table) -> float:
        if not isinstance(model, Pipeline) or self._final is None:
            return super().held_out_score(model, X)
        return self._final.family.held_out_score(model[-1], model[:-1].transform(X) if len(model) > 1 else X)


def _one_setting(given: ReadOnlyParams, model: Estimator) -> Params:
    """The user's fixed values, and the first option of each choice that lacks the model's own value."""
    current, setting = model.get_params(), {}
    for name, value in given.items():
        if isinstance(value, Choice) and name in current and not value.contains(current[name]):
            value = value.options[0].value
        if not isinstance(value, Node):
            setting[name] = fresh(value) if is_estimator(value) else value
    return setting


def _key(part: _Part) -> str:
    return f"{part.name} {type(part.model).__name__}"


def _merged(parts: Iterable[ReadOnlyParams]) -> Params:
    return {name: value for part in parts for name, value in part.items()}
