"""A grid over a tree."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence

from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from optuna_zoo._text import some
from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.samplers.base import NoRepeatSampler, fixed_values
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.tried import Tried
from optuna_zoo.space import Space
from optuna_zoo.space.labels import Label


class TreeGridSampler(NoRepeatSampler):
    """Tries each setting of `space.grid(k)` once, in order, and then stops the study.

    Args:
        space: The space that the objective draws from.
        k: How many values each range gets.

    Examples:
        >>> import optuna
        >>> import optuna_zoo as oz
        >>> space = oz.Space(C=oz.Float(0.01, 100, log=True), kernel=["linear", "rbf"])
        >>> study = optuna.create_study(sampler=oz.samplers.TreeGridSampler(space, 5))
        >>> study.optimize(lambda trial: space.suggest(trial)["C"])
        >>> len(study.trials)
        10
    """

    def __init__(self, space: Space, k: int) -> None:
        if not isinstance(space, Space):
            raise TypeError(
                f"TreeGridSampler takes an oz.Space, such as oz.get_space(model, X, y), not {space!r}."
            )
        super().__init__(seed=0)
        self._space = space
        self._size = space.grid_size(k)
        self._values = space.grid_values(k)

    def _allowed(self, trial: FrozenTrial) -> Mapping[str, Sequence[Label]]:
        return {**self._values, **super()._allowed(trial)}

    def _preferences(
        self, seen: Snapshot, number: int, chosen: ReadOnlyParams, name: str, distribution: BaseDistribution
    ) -> Iterable[Label]:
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
            seen = self._see(study, trial, trial.distributions)
            running = [other for other in seen.running.trials if self._is_whole(other)]
            fixed = fixed_values(study)
            allowed = {**self._values, **{name: [value] for name, value in fixed.items()}}
            tried = Tried.of(seen, [*running, trial], allowed)
        if (fixed or len(tried.rows) >= self._size) and tried.exhausted():
            with contextlib.suppress(RuntimeError):  # With ask and tell there is no loop to stop.
                study.stop()
        super().after_trial(study, trial, state, values)

    def _is_whole(self, trial: FrozenTrial) -> bool:
        try:
            self._space.suggest(FixedTrial(trial.params))
        except ValueError:
            return False
        return True
