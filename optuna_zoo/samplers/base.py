"""What all the samplers share: seeding, and never repeating a setting."""

import copy
import secrets
import threading
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.pruners import HyperbandPruner
from optuna.samplers import BaseSampler, PartialFixedSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.history import INTERRUPTED, Claim, History, Snapshot
from optuna_zoo.samplers.tried import Tried, outwards
from optuna_zoo.space.labels import Label

__all__ = ["INTERRUPTED", "Branch", "NoRepeatSampler", "enqueued_values"]


class Branch:
    """Stands in for a study, so that a sampler sees only the trials with one value of `root`."""

    def __init__(self, study: Study, root: str, value: Label) -> None:
        self.study = study
        self.study_name = study.study_name
        self.choice = root, value

    def includes(self, trial: FrozenTrial) -> bool:
        root, value = self.choice
        return bool((enqueued_values(trial) | trial.params).get(root) == value)


class NoRepeatSampler(BaseSampler):
    """Every draw follows from the seed, the trial's number and the study's trials.

    So a resumed study, or a second process with the same seed, goes on rather than replays. The only
    state is the claims: values handed to running trials that their storage may not hold yet.

    A setting is planned when the first parameter is asked for, and planned again if the objective then
    departs from the plan. Optuna's relative sampling is not used, since it never shows a changed range.
    """

    _source_trials: Sequence[FrozenTrial] = ()

    def __init__(self, seed: int | None) -> None:
        self._seed = secrets.randbits(32) if seed is None else seed
        self.__setstate__({})

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_claims", "_histories")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()
        self._claims: dict[tuple[str, int], Claim] = {}
        self._histories: dict[object, History] = {}

    @abstractmethod
    def _preferences(
        self, seen: Snapshot, number: int, chosen: ReadOnlyParams, name: str, distribution: BaseDistribution
    ) -> Iterable[Label]:
        """Values for one parameter of trial `number`, best first."""

    def _plan(
        self, seen: Snapshot, trial: FrozenTrial, name: str, distribution: BaseDistribution, claim: Claim
    ) -> Claim:
        """Values for `name` and for the parameters that are expected after it. `claim` is the plan so far."""
        return self._walk(seen, trial, {}, name, distribution)

    def _allowed(self, trial: FrozenTrial) -> Mapping[str, Sequence[Label]]:
        return {name: [value] for name, value in enqueued_values(trial).items()}

    def _rng(self, number: int, purpose: str = "") -> np.random.Generator:
        return np.random.default_rng([self._seed, number, zlib.crc32(purpose.encode())])

    def _see(
        self, study: Study | Branch, trial: FrozenTrial, asked: Mapping[str, BaseDistribution]
    ) -> Snapshot:
        key: object = study.study_name
        includes: Callable[[FrozenTrial], bool] = bool
        if isinstance(study, Branch):
            key = study.study_name, study.choice
            includes = study.includes
            study = study.study
        if isinstance(study.pruner, HyperbandPruner):  # It would show us only the trials of one bracket.
            trials = Study.get_trials(study, deepcopy=False)
        else:
            trials = study.get_trials(deepcopy=False)
        if key not in self._histories or not self._histories[key].follows(trials):
            self._histories = {key: History(study.directions, self._source_trials, includes)}
        name = study.study_name
        return self._histories[key].snapshot(trials, lambda n: self._claims.get((name, n), {}), trial, asked)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> Params:
        return {name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        key = study.study_name, trial.number
        with self._lock:
            claim = self._claims.get(key, {})
            # In lists, a NaN among the choices equals itself.
            if any(name in claim and [claim[name][1]] != [value] for name, value in trial.params.items()):
                claim = {}
            if param_name not in claim or claim[param_name][0] != param_distribution:
                if fixed := fixed_values(study):  # They are planned around, as enqueued values are.
                    trial = copy.copy(trial)
                    trial.system_attrs = {"fixed_params": fixed | enqueued_values(trial)}
                seen = self._see(study, trial, trial.distributions | {param_name: param_distribution})
                claim = self._plan(seen, trial, param_name, param_distribution, claim)
                self._claims[key] = claim
        return claim[param_name][1]

    def _walk(
        self,
        seen: Snapshot,
        trial: FrozenTrial,
        wanted: ReadOnlyParams,
        name: str,
        distribution: BaseDistribution,
    ) -> Claim:
        """Choose values for as far as earlier trials show the way, turning off where only repeats lie ahead.

        Choosing ahead keeps two running trials from heading for one last untried setting.
        """
        given = enqueued_values(trial)
        rng = self._rng(trial.number, "walk")
        views = [Tried.of(seen, seen.running.trials, self._allowed(trial))]
        if seen.running:  # A running trial may be only part way down its path, so avoiding it can give way.
            views.append(Tried.of(seen, [], self._allowed(trial)))
        chosen = dict(trial.params)
        for earlier, value in chosen.items():
            views = [view.after(earlier, value) for view in views]
        path: Claim = {}
        while True:
            preferences: Callable[[], Iterable[Label]]
            axis = Axis(distribution)
            if name in given:
                preferences = partial(list, [given[name]])
            elif name in wanted and np.isfinite(start := axis.internal(wanted[name])):
                preferences = partial(outwards, axis, start, rng)
            else:
                preferences = partial(self._preferences, seen, trial.number, chosen, name, distribution)
            chosen[name] = _untried_value(views, name, preferences)
            path[name] = distribution, chosen[name]
            views = [view.after(name, chosen[name]) for view in views]
            if (parameter := views[0].next_parameter()) is None:
                return path
            name, distribution = parameter

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._claims.pop((study.study_name, trial.number), None)


def enqueued_values(trial: FrozenTrial) -> Params:
    return trial.system_attrs.get("fixed_params", {})


def fixed_values(study: Study | Branch) -> Params:
    """What a `PartialFixedSampler` around ours gives every trial. It has no public way to tell."""
    sampler, fixed = (study.study if isinstance(study, Branch) else study).sampler, dict[str, Any]()
    while isinstance(sampler, PartialFixedSampler):
        fixed = sampler._fixed_params | fixed
        sampler = sampler._base_sampler
    return fixed


def _untried_value(views: Sequence[Tried], name: str, preferences: Callable[[], Iterable[Label]]) -> Label:
    """The most preferred value that can lead to an untried setting; if none can, the most preferred."""
    for view in views:
        for value in view.first_open(name, preferences()):
            return value
    return next(iter(preferences()))
