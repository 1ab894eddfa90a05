"""Where a study stands, counting the trials of every process."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.objectives import records
from optuna_zoo.scheduling.cost_model import CostModel


class History:
    """The trials of a study, sorted by what they mean for the schedule.

    Args:
        signs: For each goal, 1 if it is maximised and -1 if it is minimised.
        in_space: Whether a complete trial lies within today's space.

    Attributes:
        first: Trials before this number do not count towards the budget.
        done: The finished trials that count.
        by_model: Every finished trial that was not interrupted, by its model's label.
        complete: Those that can win.
        infeasible: The complete ones within the space that break a constraint.
        running: The trials under way.
    """

    def __init__(
        self,
        costs: CostModel,
        signs: Sequence[int] = (1,),
        in_space: Callable[[FrozenTrial], bool] = lambda trial: True,
    ) -> None:
        self._costs, self.signs, self._in_space = costs, signs, in_space
        self.first = 0
        self._settled = 0  # All trials before this one are finished, and have been added.
        self._seen: set[int] = set()
        self._tried: dict[str, set[str]] = defaultdict(set)
        self.done: list[FrozenTrial] = []
        self.by_model: dict[str, list[FrozenTrial]] = defaultdict(list)
        self.complete: dict[int, FrozenTrial] = {}
        self.infeasible: list[FrozenTrial] = []
        self.running: list[FrozenTrial] = []
        self.waiting = False
        self.best: FrozenTrial | None = None

    def update(self, trials: Sequence[FrozenTrial]) -> None:
        """`trials` are all of the study's, by number."""
        new = [trial for trial in trials[self._settled :] if trial.number not in self._seen]
        self.running = [trial for trial in new if trial.state == TrialState.RUNNING]
        self.waiting = any(trial.state == TrialState.WAITING for trial in new)
        for trial in new:
            if trial.state.is_finished():
                self._seen.add(trial.number)
                if records.counts(trial):
                    self._add(trial)
        while self._settled in self._seen:
            self._settled += 1

    def _add(self, trial: FrozenTrial) -> None:
        label = self.label(trial)
        if trial.number >= self.first:
            self.done.append(trial)
        if label not in self._costs.workloads:
            return
        self.by_model[label].append(trial)
        self._costs.add_trial(label, records.seconds_of(trial))
        if trial.state == TrialState.COMPLETE and not self._in_space(trial):
            return
        self._tried[label] |= self._setting(trial)
        if trial.state == TrialState.COMPLETE and records.broken_constraints(trial):
            self.infeasible.append(trial)
        elif trial.state == TrialState.COMPLETE:
            self.complete[trial.number] = trial
            self.best = max(filter(None, (self.best, trial)), key=lambda t: (self.merit(t), -t.number))

    def can_win(self, trial: FrozenTrial) -> bool:
        """Whether a trial is complete, keeps its constraints and lies within today's space."""
        is_complete = trial.state == TrialState.COMPLETE
        return is_complete and not records.broken_constraints(trial) and self._in_space(trial)

    def label(self, trial: FrozenTrial) -> str:
        return str(trial.user_attrs.get(records.FAMILY, next(iter(self._costs.workloads))))

    def merit(self, trial: FrozenTrial) -> tuple[float, ...]:
        """Higher is better. The highest is best on the first goal, and on the Pareto front."""
        return tuple(sign * value for sign, value in zip(self.signs, trial.values, strict=True))

    @property
    def since_best(self) -> int:
        """How many trials that count have come after the best one."""
        return sum(trial.number > self.best.number for trial in self.done) if self.best else 0

    def _setting(self, trial: FrozenTrial) -> set[str]:
        # With early stopping, the untuned model's point has yet to be tried with its own count of rounds.
        workload = self._costs.workloads.get(self.label(trial))
        again = records.is_untuned(trial) and workload is not None and workload.stops_early
        elsewhere = again or trial.user_attrs.get(records.OUTSIDE) or trial.user_attrs.get(records.ENQUEUED)
        return set() if elsewhere else {repr(sorted(trial.params.items()))}

    @property
    def exhausted(self) -> bool:
        """Whether every setting has been tried, or is being."""
        return not any(map(self.has_untried, self._costs.workloads))

    def has_untried(self, label: str) -> bool:
        """Whether one model has a setting that no trial has had."""
        size, tried = self._costs.workloads[label].settings, self._tried[label]
        running = [trial for trial in self.running if self.label(trial) == label]
        return size > len(tried) + len(running) or size > len(tried.union(*map(self._setting, running)))
