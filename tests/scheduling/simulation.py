"""A whole search against a fake clock: the scheduling is real, and fits only take their seconds."""

import math
from dataclasses import dataclass, field

import numpy as np
from optuna.trial import TrialState, create_trial

from optuna_zoo.evaluation import Seconds, TrialResult
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.family_selector import FamilySelector
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.intensifier import Intensifier
from optuna_zoo.scheduling.refit_planner import RefitPlanner
from optuna_zoo.scheduling.scheduler import Scheduler
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.workers.jobs import OutOfTime, TooSlow

OVERHEAD = 0.005  # Of asking for a trial and storing it.


@dataclass(frozen=True)
class Model:
    """A fit on 1,000 rows takes `seconds`. A searched one takes up to `spread` times as long, or hangs."""

    seconds: float
    growth: float = 1.0
    spread: float = 1.0
    hangs: float = 0.0
    loss: float = 1.0


@dataclass
class Simulation:
    models: dict
    rows: int
    limits: dict
    seed: int = 0
    now: float = 0.0
    trials: list = field(default_factory=list)
    final_rows: int = 0

    def run(self):
        self.rng = np.random.default_rng(self.seed)
        self.budget = Budget(**self.limits, clock=lambda: self.now)
        workloads = {
            label: Workload(label, self.rows, self.rows * 4 // 5, self.rows // 5, 5, growth=model.growth)
            for label, model in self.models.items()
        }
        self.costs = CostModel(workloads, self.budget.policy)
        self.history = History(self.costs)
        self.costs.fidelities = Intensifier(self.budget, self.costs).choose(self.probe)
        self.search()
        if self.history.best:
            self.refit(self.history.best)
        return self

    def fit_seconds(self, label, rows, factor=1.0):
        return factor * self.models[label].seconds * (rows / 1000) ** self.models[label].growth

    def spend(self, seconds, limit):
        """As a worker does, which is killed at its limit."""
        allowed = min(limit.seconds, limit.deadline - self.now)
        self.now += OVERHEAD + max(min(seconds, allowed), 0)
        if seconds > allowed:
            return TooSlow() if allowed == limit.seconds else OutOfTime()
        return None

    def probe(self, label, untuned, fidelity, deadline):
        seconds = self.fit_seconds(label, fidelity.rows)
        return TrialResult(seconds=Seconds(seconds, 0, seconds), failure=self.spend(seconds, deadline))

    def planner(self, trial):
        return RefitPlanner(self.budget, self.costs, self.history.label(trial), trial, {})

    def search(self):
        scheduler = Scheduler(self.budget, self.costs, self.history, self.planner)
        selector = FamilySelector(self.budget, self.costs, self.history)
        while not (scheduler.reached_target() or scheduler.reason_to_start_none()):
            label = selector.choose(scheduler.deadline - self.now)
            model, untuned, folds = (
                self.models[label],
                not self.history.by_model[label],
                self.costs.folds(label),
            )
            factor = 1.0 if untuned else model.spread ** self.rng.uniform(-1, 1)
            factor = math.inf if not untuned and self.rng.random() < model.hangs else factor
            rows, _ = self.costs.workloads[label].rows_at(self.costs.fidelities[label])
            seconds, deadline = self.fit_seconds(label, rows, factor), scheduler.deadline_for(label, untuned)
            failure = self.spend(folds * seconds, deadline)
            late = type(failure) is OutOfTime
            scheduler.late = scheduler.late + 1 if late else 0
            attributes = {"family": label, "untuned": untuned, "interrupted": late, "factor": factor}
            attributes["fit_time"] = min(seconds, deadline.seconds / folds)
            state = TrialState.PRUNED if failure else TrialState.COMPLETE
            value = None if failure else -model.loss * self.rng.uniform(0.9, 1)
            self.trials.append(trial := create_trial(state=state, value=value, user_attrs=attributes))
            trial.number = len(self.trials) - 1
            self.history.update(self.trials)

    def refit(self, best):
        planner = self.planner(best)
        attempt = planner.first(can_kill=True)
        while attempt:
            seconds = self.fit_seconds(self.history.label(best), attempt.rows, best.user_attrs["factor"])
            if self.now + seconds > self.budget.end:
                self.now = self.budget.end
                return
            self.now += seconds
            self.final_rows = attempt.rows
            attempt = planner.after(attempt, seconds)
