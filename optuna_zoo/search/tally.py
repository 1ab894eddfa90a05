"""Where a study stands, counting the trials of every process."""

import statistics

import optuna
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.objectives import Objective, records


class Tally:
    """Attributes:
    done: The finished trials that count.
    running: The numbers of the trials under way.
    """

    def __init__(self, objective: Objective, study: optuna.Study) -> None:
        self._objective, self._study = objective, study
        self._seen: set[int] = set()
        self._tried: set[str] = set()
        self._space_size = objective.space.size
        self.done: list[FrozenTrial] = []
        self.complete: list[FrozenTrial] = []
        self.running: list[int] = []
        self.best: FrozenTrial | None = None
        self.update()

    def update(self) -> None:
        trials = [trial for trial in self._study.get_trials(deepcopy=False) if trial.number not in self._seen]
        self._under_way = [trial for trial in trials if trial.state == TrialState.RUNNING]
        self.running = [trial.number for trial in self._under_way]
        for trial in trials:
            if trial.state.is_finished():
                self._seen.add(trial.number)
                if records.counts(trial):
                    self._add(trial)

    def _add(self, trial: FrozenTrial) -> None:
        self.done.append(trial)
        self._tried |= self._setting(trial)
        if trial.state == TrialState.COMPLETE:
            self.complete.append(trial)
            merit = self._objective.exam.goals.merit
            if self.best is None or merit(trial.values) > merit(self.best.values):
                self.best = trial

    def _setting(self, trial: FrozenTrial) -> set[str]:
        # With early stopping, the untuned model's point has yet to be tried with its own count of rounds.
        recipe = self._objective.at(trial.user_attrs).problem.recipe
        elsewhere = trial.user_attrs.get(records.OUTSIDE) or recipe.rounds
        return set() if records.is_untuned(trial) and elsewhere else {repr(sorted(trial.params.items()))}

    @property
    def exhausted(self) -> bool:
        """Whether every setting has been tried, or is being."""
        if self._space_size > len(self._tried) + len(self.running) or self._objective.overrides("suggest"):
            return False
        return len(self._tried.union(*map(self._setting, self._under_way))) >= self._space_size

    def complete_of(self, label: str) -> list[FrozenTrial]:
        return [trial for trial in self.complete if records.is_of(trial, label)]

    def seconds(self, trial: FrozenTrial) -> float:
        """What a trial takes on all folds."""
        return records.fold_seconds(trial) * len(self._objective.splits)

    @property
    def usual_seconds(self) -> float:
        return statistics.median(map(self.seconds, self.complete[-20:])) if self.complete else 0.0
