"""From a model's parameters to the unfitted model: seeded, quiet, and within its share of the threads."""

import re
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.estimators.common.protocol import fresh, is_estimator, seeds
from optuna_zoo.families import DataProfile, ModelSpec, family_of

_DEVICE = re.compile("(^|__)(device|device_type|task_type)$")


class Builder:
    """Makes the unfitted model for a setting.

    Args:
        rows: Those of the final fit, which may be far more than a fold's.
        taken_over: New values for parameters that the user set.

    Attributes:
        model: The user's model, with those values.
        taken_over: Those given.
    """

    def __init__(
        self, spec: ModelSpec, data: DataProfile, rows: int, seed: int, taken_over: ReadOnlyParams
    ) -> None:
        family = self._family = spec.family
        self._given, self._seed = spec.given, seed
        self._settings = family.settings(data)
        self._final_settings = family.settings(replace(data, n_rows=rows)) if rows > 2 * data.n_rows else {}
        self.taken_over = dict(taken_over)
        self.model: Estimator = fresh(spec.model).set_params(**self.taken_over)
        self.on_gpu = any(
            _DEVICE.search(name) and re.search("cuda|gpu", repr(value).lower())
            for name, value in (spec.model.get_params() | spec.given).items()
        )

    def build(self, params: ReadOnlyParams, threads: int | None = None) -> Estimator:
        # An estimator among the options is shared by all trials, so each gets a copy.
        own = {name: fresh(value) if is_estimator(value) else value for name, value in params.items()}
        own |= {name: off for name, off in self.taken_over.items() if not off}  # Also if the space sets it.
        return self.configure(self._family.assign(fresh(self.model), own), threads)

    def configure(self, model: Estimator, threads: int | None = None) -> Estimator:
        """Seed `model` and apply the family's housekeeping, wherever it still has the default."""
        family = self._family
        settings: Params = seeds(model, self._seed)
        if self._belongs(model):
            own_threads = {family.threads: threads} if threads and family.threads else {}
            settings |= family.settings_for(model, self._settings | own_threads, self._seed)
            taken = {family.aliases.get(name, name) for name in [*family.moved(model), *self._given]}
            settings = {name: value for name, value in settings.items() if name not in taken}
        if threads:
            settings = _thread_caps(model, threads) | settings
        return model.set_params(**settings) if settings else model

    def _belongs(self, model: Estimator) -> bool:
        """Whether the family's knowledge applies: an overridden `build` may return anything."""
        return isinstance(model, type(self.model)) or family_of(type(model)) is self._family

    def restore_threads(self, fitted: Estimator) -> None:
        """Give back the thread counts that the user set, which the search had capped."""
        if isinstance(fitted, BaseEstimator) and type(fitted) is type(self.model):
            given, now = self.model.get_params(), fitted.get_params()
            names = (name for name in _thread_caps(self.model, 0) if name in now)
            fitted.set_params(**{name: given[name] for name in names if given.get(name) is not None})

    def capped(self, fitted: Estimator) -> bool:
        """Whether the family's bound on iterations stopped the solver, and so shaped the model."""
        bound = self._settings.get("max_iter")
        return bound is not None and bool(np.max(getattr(fitted, "n_iter_", 0)) == bound)

    def for_all_rows(self, model: Estimator) -> Estimator:
        """Lift the bounds that suited small folds to suit the final fit."""
        if not (self._final_settings and self._belongs(model)):
            return model
        params, usual = model.get_params(), self._family.settings_for(model, self._settings, self._seed)
        for name, value in self._family.settings_for(model, self._final_settings, self._seed).items():
            if value != usual[name] == params.get(name) and name not in self._given:
                model.set_params(**{name: value})
        return model


def _thread_caps(model: Estimator, threads: int) -> dict[str, int]:
    """The thread counts to lower, in `model` and the estimators inside it, so that `n_jobs` is a total."""
    params = model.get_params()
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
