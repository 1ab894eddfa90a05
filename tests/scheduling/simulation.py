"""A real search, from its probes to its final fit, in which fits only take their seconds on a fake clock."""

import functools
import math
from concurrent.futures import Future
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import optuna
from sklearn.linear_model import Ridge

import optuna_zoo as oz
from optuna_zoo.evaluation import Keep, Seconds, TrialResult
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.search import finishing, search
from optuna_zoo.search.study_store import StudyStore
from optuna_zoo.workers.jobs import OutOfTime, TooSlow

OVERHEAD = 0.005  # The seconds for asking for a trial and storing it.
X, Y = np.arange(20.0).reshape(-1, 1), np.arange(20.0)


@dataclass(frozen=True)
class Model:
    """A fit on 1,000 rows takes `seconds`. A searched one takes up to `spread` times as long, or hangs."""

    seconds: float
    growth: float = 1.0
    spread: float = 1.0
    hangs: float = 0.0
    loss: float = 1.0


class StandIn(oz.Family):
    """Gives the search a space to draw from. No trial really fits its model."""

    estimators = {"regression": Ridge}

    def __init__(self, name):
        self.name = name

    def space(self, data):
        return oz.Space(alpha=oz.Float(0.1, 10.0))


@functools.cache
def objective_for(labels):
    return oz.Objective(list(map(StandIn, labels)), X, Y, task="regression", preprocess=False, n_jobs=1)


@dataclass
class Simulation:
    """It takes the place of the search's `Executor`, as one worker that is killed at its limit."""

    models: dict
    rows: int
    limits: dict
    seed: int = 0
    ensemble: bool = False
    now: float = 0.0
    final_rows: int = 0
    outcome: object = None
    factors: dict = field(default_factory=dict)

    slots, threads, in_batches, note = 1, 1, False, None

    def run(self):
        self.rng = np.random.default_rng(self.seed)
        self.budget = Budget(**self.limits, clock=lambda: self.now)
        objective = objective_for(tuple(self.models))
        store = StudyStore(objective.problem, objective.overrides, None, None, None)
        fakes = {
            "Executor": lambda *_: self,
            "workload_of": self.workload,
            "Context": functools.partial(self.keep_context, search.Context),
            "MutationSampler": lambda seed, **_: optuna.samplers.RandomSampler(seed),  # It is quicker.
        }
        # The rows of a simulated fit are only a count, so there are none to remember.
        with mock.patch.multiple(search, **fakes), mock.patch.object(finishing, "remember_rows"):
            try:
                self.outcome = search.Search(objective, self.budget, ensemble=self.ensemble).run(store, 0)
                self.final_rows = len(self.outcome.final.fitted.rows)
            except RuntimeError as error:
                if "Raise timeout" not in str(error):
                    raise
        self.trials = store.load().trials
        return self

    def workload(self, problem, overrides, label):
        rows = self.rows
        return Workload(label, rows, rows * 4 // 5, rows // 5, 5, growth=self.models[label].growth)

    def keep_context(self, make, *parts):
        context = make(*parts)
        self.context, self.costs, self.history = context, context.costs, context.history
        return context

    def fit_seconds(self, config, rows):
        model, key = self.models[config.family], (config.family, config.model["alpha"])
        return self.factors.get(key, 1.0) * model.seconds * (rows / 1000) ** model.growth

    def spend(self, seconds, limit):
        allowed = min(limit.seconds, limit.deadline - self.now)
        self.now += OVERHEAD + max(min(seconds, allowed), 0)
        if seconds > allowed:
            raise TooSlow() if allowed == limit.seconds else OutOfTime()

    def evaluate(self, spec, report=None):
        config, future = spec.config, Future()
        model, workload = self.models[config.family], self.costs.workloads[config.family]
        if not (config.exact or spec.fidelity.rounds):
            factor = math.inf if self.rng.random() < model.hangs else model.spread ** self.rng.uniform(-1, 1)
            self.factors.setdefault((config.family, config.model["alpha"]), factor)
        seconds, folds = (
            self.fit_seconds(config, workload.rows_at(spec.fidelity)[0]),
            spec.fidelity.folds or 5,
        )
        try:
            self.spend(folds * seconds, spec.deadline)
        except OutOfTime as error:
            future.set_exception(error)
        else:
            future.set_result(self.result(spec, model, seconds))
        return future

    def result(self, spec, model, seconds):
        """Each trial errs on its own, so a blend gains from several."""
        values = () if spec.fidelity.rounds else (-model.loss * self.rng.uniform(0.9, 1),)
        splits = self.context.splits if self.ensemble and Keep.PREDICTIONS in spec.keep else ()
        answers = [Y[valid] + self.rng.normal(scale=model.loss, size=len(valid)) for _, valid in splits]
        return TrialResult(values, seconds=Seconds(seconds, 0, seconds), oof_predictions=answers)

    def run_alone(self, work, spec):
        seconds = self.fit_seconds(spec.config, spec.fidelity.rows)
        self.spend(seconds, spec.deadline)
        return Fitted(
            self.context.evaluator.estimator(spec.config).fit(X, Y), range(spec.fidelity.rows), seconds
        )

    def start_up(self, label):
        return 0.0

    def can_kill(self, label):
        return True

    def do_nothing(self, *_):
        pass

    expect = cancel = end_trials = close = do_nothing
