"""A sampler for each branch of a root choice."""

from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._types import Params
from optuna_zoo.samplers.base import Branch, enqueued_values


class BranchSampler(BaseSampler):
    """A trial that was enqueued with a value for `root` goes to that value's sampler; any other to `rest`.

    Each sees its own branch alone, so that poor branches neither crowd its model nor stretch its scale.
    """

    def __init__(self, root: str, samplers: Mapping[Any, BaseSampler], rest: BaseSampler) -> None:
        self._root = root
        self._samplers = samplers
        self._rest = rest

    def _route(self, study: Study, trial: FrozenTrial) -> tuple[BaseSampler, Any]:
        value = enqueued_values(trial).get(self._root)
        if value not in self._samplers:
            return self._rest, study
        return self._samplers[value], Branch(study, self._root, value)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        sampler, view = self._route(study, trial)
        return sampler.infer_relative_search_space(view, trial)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> Params:
        sampler, view = self._route(study, trial)
        return sampler.sample_relative(view, trial, search_space)

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        sampler, view = self._route(study, trial)
        return sampler.sample_independent(view, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        sampler, view = self._route(study, trial)
        sampler.after_trial(view, trial, state, values)
