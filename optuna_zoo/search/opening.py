"""The first trials: the untuned model, the user's own settings, and the family's."""

from collections.abc import Sequence
from dataclasses import dataclass

import optuna
from optuna.trial import FrozenTrial

from optuna_zoo._types import Params
from optuna_zoo.evaluation import Config
from optuna_zoo.objectives import records
from optuna_zoo.objectives.trials import Trials
from optuna_zoo.problem.problem import Problem


@dataclass(frozen=True)
class Opening:
    """Enqueues only what the study has not had."""

    problem: Problem
    trials: Trials
    study: optuna.Study

    def enqueue_given(self, given: Sequence[Config], labels: Sequence[str]) -> None:
        """The untuned models of `labels`, and the `given` settings."""
        for label in labels:
            self._enqueue_untuned(label)
        for config in given:
            if not self.trials.has_had(config, self._earlier(config.family)):
                self.trials.enqueue(self.study, config)

    def enqueue_first_trial(self, label: str) -> bool:
        """A family's next first trial. Returns whether one was left."""
        drawn = sum(not records.is_exact(trial) for trial in self._earlier(label))
        if points := self._first_points(label)[drawn:]:
            self.study.enqueue_trial(points[0], self.problem.naming(label))
        return bool(points)

    def enqueue_next(self, label: str, untuned: bool) -> None:
        """A model's `untuned` trial, else its next first trial, else its name for the sampler to complete."""
        if not ((untuned and self._enqueue_untuned(label)) or self.enqueue_first_trial(label)):
            self.study.enqueue_trial(self.trials.stored_point(label, {}), self.problem.naming(label))

    def _enqueue_untuned(self, label: str) -> bool:
        is_new = not any(map(self.trials.is_todays_untuned, filter(records.is_untuned, self._earlier(label))))
        if is_new:
            self.trials.enqueue_untuned(self.study, label)
        return is_new

    def _earlier(self, label: str) -> list[FrozenTrial]:
        trials = self.study.get_trials(deepcopy=False)
        return [t for t in trials if records.is_of(t, label) and not t.user_attrs.get(records.INTERRUPTED)]

    def _first_points(self, label: str) -> list[Params]:
        """Those that differ from each other, and from the untuned model."""
        candidate = self.problem.candidates[label]
        allowed = candidate.model_space.allows(candidate.untuned.params)
        seen = [candidate.untuned.point] if allowed and not candidate.trainer.chooses else []
        points = candidate.model_space.first_points
        new = (point for place, point in enumerate(points) if point not in seen + points[:place])
        return [self.trials.stored_point(label, point) for point in new]
