"""The family's space and the user's request, joined for one problem."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from optuna_zoo._text import some
from optuna_zoo.estimators.prepared import Fit
from optuna_zoo.estimators.protocol import fresh, is_estimator, seeds
from optuna_zoo.families import SCALER, BoostingFamily, DataProfile, family_of
from optuna_zoo.objectives.request import Request
from optuna_zoo.space import Space
from optuna_zoo.space.edit import around, fixed_values, renamed, searched_names
from optuna_zoo.space.labels import describe

_DEVICE = re.compile("(^|__)(device|device_type|task_type)$")


class Recipe:
    """Parameters go by the user's spelling.

    Attributes:
        space: What a trial draws.
        fixed: What the user fixed, on the estimator or in their space.
        rounds: The parameter that early stopping chooses, if it does.
        is_instant: One parameter is searched, and a trial costs less than choosing or racing it would.
        untuned: The parameters of the first trial: the model as given, with the space's fixed values.
        untuned_names: The parameters of `space` that are active in that model.
        untuned_point: The point of `space` nearest to that model.
        untuned_allowed: Whether that model lies within the ranges and choices that the user gave.
        first_points: The family's first trials.
    """

    def __init__(self, request: Request, data: DataProfile, n_final_rows: int, seed: int) -> None:
        family = self.family = request.family
        self._request, self._seed = request, seed
        self._settings = family.settings(data)
        self._final_settings = {}
        if n_final_rows > 2 * data.n_rows:
            self._final_settings = family.settings(replace(data, n_rows=n_final_rows))

        self.model = fresh(request.model)
        values = request.model.get_params() | request.given
        self.on_gpu = any(
            _DEVICE.search(name) and re.search("cuda|gpu", repr(value).lower())
            for name, value in values.items()
        )
        kept = {name: value for name, value in request.moved.items() if name not in request.entry_nodes}
        if request.declared_categories:
            # Those columns now arrive as categories, under names that the settings know.
            name = str(family.declared_categories)
            self.model.set_params(**request.spelled({name: self._settings.get(name)}))
            kept.pop(name)
        self.rounds: str | None = None
        self.max_rounds, self.untuned_stops_early = 0, False
        if isinstance(family, BoostingFamily):
            self._plan_rounds(family, data, kept)

        space = request.entries if request.replaces else self._family_space(data, kept)
        self.space = renamed(space, request.spelling)
        self.fixed = request.spelled(kept | fixed_values(request.entries))
        self.searched = searched_names(self.space)
        self.is_instant = len(self.searched) == 1 and family.is_instant(data) and self.is_plain(self.model)
        self._place_untuned(space, data, kept)
        self.first_points = [self.space.nearest(request.spelled(p)) for p in family.first_trials(data)]

    def _plan_rounds(self, family: BoostingFamily, data: DataProfile, kept: dict[str, Any]) -> None:
        request = self._request
        if family.patience in kept:
            # The user asked for early stopping, which we do on our own folds. Their rounds are its cap.
            self.model.set_params(**request.spelled({family.patience: None}))
            del kept[family.patience]
            self.untuned_stops_early = family.stops_early(data) and family.rounds not in request.entry_nodes
        left_open = family.rounds not in request.given and not request.replaces
        if self.untuned_stops_early or (left_open and family.stops_early(data)):
            self.rounds = self.rounds_name
            self.max_rounds = kept.pop(family.rounds, family.max_rounds)

    def _family_space(self, data: DataProfile, kept: Mapping[str, Any]) -> Space:
        request, family = self._request, self.family
        space = around(family.space_for(data), kept, request.entries, family.allows)
        if space is None:
            given = ", ".join(f"{name}={describe(value)}" for name, value in request.given.items())
            raise ValueError(f"These settings of {type(request.model).__name__} cannot go together: {given}.")
        if idle := set(searched_names(request.entries)) - {name for name, _ in space.walk()}:
            raise ValueError(
                f"Searching {some(sorted(idle))} would do nothing on the branches that are left:\n{space}\n"
                "Remove it from space, or pass an oz.Space to replace the family's."
            )
        return space

    def _place_untuned(self, space: Space, data: DataProfile, kept: Mapping[str, Any]) -> None:
        request, family = self._request, self.family
        chosen = request.moved | fixed_values(request.entries)
        values = request.model.get_params() | ({SCALER: "standard"} if family.scales else {})
        values |= {name: value for name, value in family.defaults(data).items() if values.get(name) is None}
        automatic = family.default_position(data)
        position = values | {k: v for k, v in automatic.items() if not isinstance(values.get(k), int | float)}
        values, position = values | chosen, position | chosen

        active = dict(space.active(position))
        names = [name for name in active if name not in kept]
        if isinstance(family, BoostingFamily) and self.rounds and not self.untuned_stops_early:
            names.append(family.rounds)
        self.untuned = request.spelled({name: values[name] for name in names if name in values})
        self.untuned_names = list(request.spelled(dict.fromkeys(names)))
        self.untuned_point = self.space.nearest(request.spelled(position))
        user_nodes = ((name, node) for name, node in active.items() if name in request.entry_nodes)
        self.untuned_allowed = all(node.contains(values.get(name)) for name, node in user_nodes)

    def build(self, params: Mapping[str, Any], threads: int | None = None) -> Any:
        # An estimator among the options is shared by all trials, so each gets a copy.
        own = {name: fresh(value) if is_estimator(value) else value for name, value in params.items()}
        return self.configure(self.family.assign(fresh(self.model), self.of_model(own)), threads)

    def of_model(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params` without the preparation's."""
        return {name: value for name, value in params.items() if name != SCALER or not self.family.scales}

    def belongs(self, model: Any) -> bool:
        """Whether the family's knowledge applies: an overridden `build` may return anything."""
        return isinstance(model, type(self.model)) or family_of(type(model)) is self.family

    def configure(self, model: Any, threads: int | None = None) -> Any:
        """Seed `model` and apply the family's housekeeping, wherever it still has the default."""
        family, params = self.family, model.get_params()
        settings: dict[str, Any] = seeds(model, self._seed)
        if self.belongs(model):
            own_threads = {family.threads: threads} if threads and family.threads else {}
            settings |= family.settings_for(model, self._settings | own_threads, self._seed)
            taken = {family.aliases.get(name, name) for name in [*family.moved(model), *self._request.given]}
            settings = {name: value for name, value in settings.items() if name not in taken}
        if threads:
            settings = _thread_caps(model, params, threads) | settings
        return model.set_params(**settings) if settings else model

    def restore_threads(self, fitted: Any) -> None:
        """Give back the thread counts that the user set, which the search had capped."""
        if isinstance(fitted, BaseEstimator) and type(fitted) is type(self.model):
            given, now = self.model.get_params(), fitted.get_params()
            names = (name for name in _thread_caps(self.model, given, 0) if name in now)
            fitted.set_params(**{name: given[name] for name in names if given.get(name) is not None})

    def is_plain(self, model: Any) -> bool:
        """Whether `model` is the library's own class, whose `fit` no subclass has changed."""
        return self.family.claims(type(model))

    def can_stop(self, model: Any) -> bool:
        """Whether a fit of `model` can be stopped between rounds, from inside."""
        return isinstance(self.family, BoostingFamily) and self.is_plain(model) and not self.on_gpu

    def watched(self, watch: Callable[[float], bool]) -> Fit:
        """A booster's plain fit, with a look at `watch` after each round."""
        family = self.family
        assert isinstance(family, BoostingFamily)
        return lambda model, train: family.boost(model, train, None, watch)

    def keeps_time(self, model: Any) -> bool:
        """Whether `model` fits itself into the seconds that it is given."""
        return self.family.anytime and self.belongs(model) and has_fit_parameter(model, "seconds")

    @property
    def rounds_name(self) -> str:
        assert isinstance(self.family, BoostingFamily)
        return self._request.spelling.get(self.family.rounds, self.family.rounds)

    def rounds_of(self, model: Any) -> int:
        assert isinstance(self.family, BoostingFamily)
        return int(model.get_params().get(self.rounds_name) or self.family.default_rounds)

    def rescaled(
        self, params: Mapping[str, Any], times: float, further: float
    ) -> tuple[dict[str, Any], float]:
        """As `Family.rescaled`, unless that would touch what the user set."""
        changes, times = self.family.rescaled(params, times, further)
        return (
            ({}, 1.0) if self._request.replaces or changes.keys() & self._request.given else (changes, times)
        )

    def capped(self, fitted: Any) -> bool:
        """Whether the family's bound on iterations stopped the solver, and so shaped the model."""
        bound = self._settings.get("max_iter")
        return bound is not None and bool(np.max(getattr(fitted, "n_iter_", 0)) == bound)

    def for_all_rows(self, model: Any) -> Any:
        """Lift the bounds that suited small folds to suit the final fit."""
        if not (self._final_settings and self.belongs(model)):
            return model
        params, usual = model.get_params(), self.family.settings_for(model, self._settings, self._seed)
        for name, value in self.family.settings_for(model, self._final_settings, self._seed).items():
            if value != usual[name] == params.get(name) and name not in self._request.given:
                model.set_params(**{name: value})
        return model


def _thread_caps(model: Any, params: Mapping[str, Any], threads: int) -> dict[str, int]:
    """The thread counts to lower, in `model` and the estimators inside it, so that `n_jobs` is a total."""
    parts = {"": model} | {f"{name}__": value for name, value in params.items() if is_estimator(value)}
    caps: dict[str, int] = {}
    for prefix, part in parts.items():
        family = family_of(type(part))
        own, aliases = (family.threads or "n_jobs", family.aliases) if family else ("n_jobs", {})
        names = [prefix + name for name in (own, *(alias for alias in aliases if aliases[alias] == own))]
        counts = {name: params[name] for name in names if isinstance(params.get(name), int)}
        caps |= {name: threads for name, n in counts.items() if not 0 < n <= threads}
        if not counts and family and family.threads and own in family.parameter_names(part):
            caps[names[0]] = threads  # Left alone, these libraries take every core.
    return caps
