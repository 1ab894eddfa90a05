"""A grid over a tree."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from optuna_zoo._text import some
from optuna_zoo.samplers.base import NoRepeatSampler
from optuna_zoo.samplers.tried import Tried
from optuna_zoo.space import Space


class TreeGridSampler(NoRepeatSampler):
    """Tries each setting of `space.grid(k)` once, in order, and then stops the study."""

    def __init__(self, space: Space, k: int) -> None:
        if not isinstance(space, Space):
            raise TypeError(
                f"TreeGridSampler takes an oz.Space, such as oz.get_space(model, X, y), not {space!r}."
            )
        super().__init__(seed=0)
        self._space, self._size, self._values = space, space.grid_size(k), space.grid_values(k)

    def _allowed(self, trial: FrozenTrial) -> Mapping[str, Sequence[Any]]:
        return {**self._values, **super()._allowed(trial)}

    def _preferences(
        self, others: Sequence[FrozenTrial], trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> Iterable[Any]:
        if name not in self._values:
            raise ValueError(
                f"The objective asks for {name!r}, but the grid has only {some(self._values)}. "
                "Give TreeGridSampler the space that the objective draws from."
            )
        return self._values[name]

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        with self._lock:
            trials = [t for t in self._others(study, trial) if t.state.is_finished() or self._is_whole(t)]
        if len(trials) + 1 >= self._size and Tried([*trials, trial], self._values).exhausted():
            with contextlib.suppress(RuntimeError):  # With ask and tell there is no loop to stop.
                study.stop()
        super().after_trial(study, trial, state, values)

    def _is_whole(self, trial: FrozenTrial) -> bool:
        try:
            self._space.suggest(FixedTrial(trial.params))
        except ValueError:
            return False
        return True
