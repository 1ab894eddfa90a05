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
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.tried import Tried, outwards

Claim = dict[str, tuple[BaseDistribution, Any]]
# A user attribute: true on a trial that was ended from outside, and so says nothing about its setting.
INTERRUPTED = "interrupted"
_UNFINISHED = (TrialState.RUNNING, TrialState.WAITING)


class NoRepeatSampler(BaseSampler):
    """Every draw follows from the seed, the trial's number and the study's trials.

    So a resumed study, or a second process with the same seed, goes on rather than replays. The only
    state is the claims: values handed to running trials that their storage may not hold yet.
    """

    def __init__(self, seed: int | None) -> None:
        self._seed = secrets.randbits(32) if seed is None else seed
        self._lock = threading.Lock()
        self._claims: dict[tuple[str, int], Claim] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_claims")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), _claims={})

    @abstractmethod
    def _preferences(
        self, others: Sequence[FrozenTrial], trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Iterable[Any]:
        """Values for one parameter, best first."""

    def _allowed(self, trial: FrozenTrial) -> Mapping[str, Sequence[Any]]:
        return {name: [value] for name, value in enqueued_values(trial).items()}

    def _rng(self, trial: FrozenTrial, purpose: str = "") -> np.random.Generator:
        return np.random.default_rng([self._seed, trial.number, zlib.crc32(purpose.encode())])

    def _others(self, study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
        """The other trials that have parameters, finished ones first. Running ones include their claims."""
        finished, running = [], []
        for other in study.get_trials(deepcopy=False):
            if other.state not in _UNFINISHED:
                finished.append(other)
            elif other.number != trial.number:
                claim = self._claims.get((study.study_name, other.number), {})
                other = copy.copy(other)
                other.distributions = {name: d for name, (d, _) in claim.items()} | other.distributions
                other.params = {name: value for name, (_, value) in claim.items()} | other.params
                running.append(other)
        return [
            other for other in finished + running if other.params and not other.user_attrs.get(INTERRUPTED)
        ]

    def _claim(self, study: Study, trial: FrozenTrial, claim: Claim) -> None:
        self._claims.setdefault((study.study_name, trial.number), {}).update(claim)

    def _tried(self, others: Sequence[FrozenTrial], trial: FrozenTrial) -> list[Tried]:
        """What to avoid. A running trial may be only part way down its path, so avoiding it can give way."""
        finished = [other for other in others if other.state not in _UNFINISHED]
        views = [others] if len(finished) == len(others) else [others, finished]
        return [Tried(view, self._allowed(trial)) for view in views]

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        with self._lock:
            claimed = self._claims.get((study.study_name, trial.number), {}).get(param_name)
            if claimed is not None and claimed[0] == param_distribution:
                return claimed[1]
            path = self._walk(self._others(study, trial), trial, {}, (param_name, param_distribution))
            self._claim(study, trial, path)
        return path[param_name][1]

    def _walk(
        self,
        others: Sequence[FrozenTrial],
        trial: FrozenTrial,
        wanted: Mapping[str, Any],
        first: tuple[str, BaseDistribution] | None = None,
    ) -> Claim:
        """Choose values for as far as earlier trials show the way, turning off where only repeats lie ahead.

        Choosing ahead keeps two running trials from heading for one last untried setting.
        """
        views, given, rng = self._tried(others, trial), enqueued_values(trial), self._rng(trial, "walk")
        for name, value in trial.params.items():
            views = [view.after(name, trial.distributions[name], value) for view in views]
        trial, path = copy.copy(trial), {}
        while (parameter := first or views[0].next_parameter()) is not None:
            (name, distribution), first = parameter, None
            preferences: Callable[[], Iterable[Any]] = partial(
                self._preferences, others, trial, name, distribution
            )
            if name in wanted:
                axis = Axis(distribution)
                preferences = partial(outwards, axis, axis.internal(wanted[name]), rng)
            value = given[name] if name in given else _untried_value(views, name, distribution, preferences)
            path[name] = distribution, value
            trial.params, trial.distributions = (
                trial.params | {name: value},
                trial.distributions | {name: distribution},
            )
            views = [view.after(name, distribution, value) for view in views]
        return path

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._claims.pop((study.study_name, trial.number), None)


def enqueued_values(trial: FrozenTrial) -> dict[str, Any]:
    return trial.system_attrs.get("fixed_params", {})


def _untried_value(
    views: Sequence[Tried],
    name: str,
    distribution: BaseDistribution,
    preferences: Callable[[], Iterable[Any]],
) -> Any:
    """The most preferred value that can lead to an untried setting; if none can, the most preferred."""
    for view in views:
        for value in view.first_open(name, distribution, preferences()):
            return value
    return next(iter(preferences()))
