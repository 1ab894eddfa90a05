"""Where a search's jobs run, how many at once, and with how many threads."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import psutil

from optuna_zoo._threads import core_count
from optuna_zoo.estimators.common.protocol import is_estimator
from optuna_zoo.evaluation import Evaluator, TrialResult, TrialSpec
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.space import Choice, Fixed
from optuna_zoo.workers.cluster import Cluster
from optuna_zoo.workers.jobs import Place, Report, Unsendable, run_here
from optuna_zoo.workers.parcel import Parcel
from optuna_zoo.workers.pool import Pool

Outcome = TypeVar("Outcome")
Work = Callable[[Evaluator, TrialSpec, float, Report | None], Outcome]

# With these in the user's hands, a family's fits are no longer bounded.
_EFFORT = {"n_estimators", "max_iter", "hidden_layer_sizes"}
_THREADS_PAY = 1e6  # From this much work, a booster's own threads scale about as well as processes.
_WORKER_BYTES, _BYTES_A_VALUE = 2**28, 100


@dataclass(frozen=True)
class _Job(Generic[Outcome]):
    work: Work[Outcome]
    spec: TrialSpec

    def __call__(self, evaluator: Evaluator, end: float, report: Report | None) -> Outcome:
        return self.work(evaluator, self.spec, end, report)


class Executor:
    """Jobs stay in this process while they are cheap, bounded and too few to repay the start of workers.

    Args:
        threads: The most that one job may use.
        one_by_one: Trials must not overlap.
        may_stop: Something other than the budget may end the search after any trial.

    Attributes:
        in_batches: Trials start together, once those before them have ended, so that the search repeats.
        note: Why jobs stayed here against the rule, if they did.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        budget: Budget,
        n_jobs: int | None,
        threads: int,
        client: Any,
        one_by_one: bool,
        may_stop: bool,
    ) -> None:
        self._evaluator, self._budget, self._n_jobs, self.threads = evaluator, budget, n_jobs, threads
        self._candidates, self._cores = evaluator.problem.candidates, core_count(n_jobs)
        self._worker_labels = {
            n for n, each in self._candidates.items() if _needs_worker(evaluator, each, budget)
        }
        self._always_in_workers = len(self._worker_labels) == len(self._candidates)
        self.in_batches = not budget.is_timed and client is None
        few = may_stop or budget.n_trials < budget.policy.worth_workers_trials
        alone = one_by_one or (self.in_batches and few and not self._always_in_workers)
        self._one_by_one, self._processes = one_by_one, 1 if alone else self._useful_processes()
        self._libraries = sorted(
            {name for each in self._candidates.values() for name in each.family.libraries}
        )
        self._libraries.append(__name__)  # And with it all that a job needs.
        self.note: str | None = None
        self._pool: Pool | None = None
        self._cluster: Cluster | None = None
        self._lock = threading.Lock()
        self._waiters = ThreadPoolExecutor(max_workers=10_000)
        if client is not None:
            timed = min(budget.seconds, budget.trial_seconds) < math.inf
            self._cluster = Cluster(client, evaluator, self._libraries, bool(self._worker_labels) and timed)
        elif self._always_in_workers or (self._worker_labels and self._processes > 1):
            self._start_pool()

    def _useful_processes(self) -> int:
        lead, budget = self._evaluator.problem.lead, self._budget
        on_gpu = any(each.builder.on_gpu for each in self._candidates.values())
        if on_gpu or (lead.family.threads and lead.work > _THREADS_PAY):
            return 1
        most = psutil.virtual_memory().total // (_BYTES_A_VALUE * lead.work + _WORKER_BYTES)
        if self._n_jobs is None:
            policy = budget.policy
            most = min(most, policy.most_side_by_side, max(2, policy.side_by_side_part * budget.n_trials))
        return int(max(1, min(self._cores, most, budget.n_trials)))

    def _start_pool(self) -> None:
        if self._pool is None and self.note is None:
            try:
                parcel, codec = Parcel.pack(self._evaluator, same_host=True)
            except Unsendable as error:
                self._stay(error)
            else:
                self._pool = Pool(parcel, codec, self._libraries, self._cores // self._processes)

    def _stay(self, error: Unsendable) -> None:
        if self._cluster or (self._worker_labels and self._budget.is_hard):
            raise error
        self.note = f"Trials ran one at a time in this process, where none can be stopped. {error}"

    def expect(self, trial_seconds: float, seconds_ahead: float) -> None:
        """Start workers if the trials to come would repay it."""
        policy = self._budget.policy
        repays = (
            trial_seconds > policy.worth_workers_trial_seconds
            and seconds_ahead > policy.worth_workers_seconds
        )
        if repays and self._processes > 1 and not self._cluster:
            self._start_pool()

    @property
    def _in_workers(self) -> bool:
        if self._pool is None or self.note is not None:
            return False
        return self._always_in_workers or (self._pool.ready and self._processes > 1)

    @property
    def slots(self) -> int:
        if self._cluster and not self._one_by_one:
            return self._cluster.slots
        return self._processes if self.in_batches or self._in_workers else 1

    def start_up(self, label: str) -> float:
        """The seconds that a model's next trial would wait for workers to start."""
        waits = label in self._worker_labels and not (self._pool or self._cluster or self.note)
        return self._budget.policy.worker_start_seconds if waits else 0.0

    def can_kill(self, label: str) -> bool:
        """Whether a fit that overruns is lost, rather than cut short or waited for."""
        return label in self._worker_labels and self.note is None

    def evaluate(self, spec: TrialSpec, report: Report | None = None) -> Future[TrialResult]:
        """A job that stays in this process has ended when this returns."""
        label, evaluator = spec.config.family, self._evaluator
        unknown = evaluator.own_build is not None and label not in self._worker_labels
        if unknown and not self._candidates[label].family.owns(evaluator.model(spec.config)):
            self._worker_labels.add(label)
        booting = self._pool is not None and not (
            self._pool.ready or self._always_in_workers or self.in_batches
        )
        threads = (self._cores - int(booting)) // self.slots
        return self._start(Evaluator.evaluate, spec, threads, report, self._in_workers)

    def run_alone(self, work: Work[Outcome], spec: TrialSpec) -> Outcome:
        """With every core, and in a worker only if it must be."""
        return self._start(work, spec, self._cores, None, False).result()

    def _start(
        self, work: Work[Outcome], spec: TrialSpec, threads: int, report: Report | None, in_worker: bool
    ) -> Future[Outcome]:
        threads = 1 if self._cluster else max(1, min(threads, self.threads))
        job = _Job(work, replace(spec, threads=threads))
        place: Place | None = self._cluster
        if place is None and (in_worker or spec.config.family in self._worker_labels):
            self._start_pool()
            place = self._pool if self.note is None else None
        if place is not None:
            return self._waiters.submit(self._run_at, place, job, report)
        future: Future[Outcome] = Future()
        try:
            future.set_result(self._run_here(job, report))
        except Exception as error:
            future.set_exception(error)
        return future

    def _run_at(self, place: Place, job: _Job[Outcome], report: Report | None) -> Outcome:
        try:
            return place.run(job, job.spec.deadline, report)
        except Unsendable as error:
            self._stay(error)
            return self._run_here(job, report)

    def _run_here(self, job: _Job[Outcome], report: Report | None) -> Outcome:
        with self._lock:
            return run_here(job, self._evaluator, job.spec.deadline, report)

    def cancel(self) -> None:
        if place := self._cluster or self._pool:
            place.cancel()

    def end_trials(self) -> None:
        """Free what the trials held."""
        self._evaluator.cache.clear()
        if self._pool and self._worker_labels:
            self._pool.retire_idle()
        elif self._pool:
            self._pool.close()
            self._pool, self._processes = None, 1

    def close(self) -> None:
        if place := self._cluster or self._pool:
            place.close()
        self._waiters.shutdown()


def _needs_worker(evaluator: Evaluator, candidate: Candidate, budget: Budget) -> bool:
    task, model, given = evaluator.problem.task, candidate.builder.model, candidate.spec.given
    work = candidate.work * min(1, candidate.learned_bound / len(task.plan.rows))
    if (
        not (candidate.family.is_cheap(model, work) and candidate.family.owns(model))
        or candidate.builder.on_gpu
        or evaluator.problem.runs_apart
    ):
        return True
    if any(map(_holds_code, given.values())):
        return True
    trusted = all(scoring.is_trusted for scoring in task.goals.scorings)
    if budget.is_hard and (
        evaluator.own_build or evaluator.own_score or evaluator.own_constraints or not trusted
    ):
        return True
    if candidate.trainer.can_stop(model):
        return False
    return budget.trial_seconds < math.inf or (budget.is_timed and bool(_EFFORT & given.keys()))


def _holds_code(value: object) -> bool:
    if isinstance(value, Choice):
        value = [option.value for option in value.options]
    value = value.value if isinstance(value, Fixed) else value
    if isinstance(value, list | tuple):
        return any(map(_holds_code, value))
    return callable(value) or is_estimator(value)
