"""Where a search's jobs run, how many at once, and with how many threads."""

import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import psutil

from optuna_zoo._threads import core_count, thread_count
from optuna_zoo.data.folds import cells
from optuna_zoo.estimators.protocol import is_estimator
from optuna_zoo.objectives import Objective
from optuna_zoo.objectives.jobs import Fit, Pace, Score
from optuna_zoo.objectives.records import FAMILY
from optuna_zoo.search.budget import Budget
from optuna_zoo.space import Choice, Fixed
from optuna_zoo.workers.cluster import Cluster
from optuna_zoo.workers.jobs import Limit, Place, Report, Unsendable, run_here
from optuna_zoo.workers.parcel import Parcel
from optuna_zoo.workers.pool import Pool

# With these in the user's hands, a family's fits are no longer bounded.
_EFFORT = {"n_estimators", "max_iter", "hidden_layer_sizes"}
_WORTH_WORKERS = 6.0  # Seconds of work ahead, against the two that workers take to start.
_THREADS_PAY = 1e6  # From this much work, a booster's own threads scale about as well as processes.


class Crew:
    """Jobs stay in this process while they are cheap, bounded and too few to repay the start of workers.

    Args:
        one_by_one: Trials must not overlap.
        may_stop: Something other than the budget may end the search after any trial.

    Attributes:
        in_order: Trials must be told in the order they were asked, so that the search repeats.
        note: Why jobs stayed here against the rule, if they did.
    """

    def __init__(
        self, objective: Objective, budget: Budget, client: Any, one_by_one: bool, may_stop: bool
    ) -> None:
        self._objective, self._budget, self._cores = objective, budget, core_count(objective.n_jobs)
        self._most_threads = thread_count(objective.n_jobs, cells(objective.problem.data.X))
        self._leavers = {n for n in objective.problems if _needs_worker(objective.at({FAMILY: n}), budget)}
        self.in_order = budget.seconds == math.inf and client is None
        self._one_by_one, self._processes = one_by_one, 1 if one_by_one else self._useful_processes()
        if self.in_order and not self._must_leave and (may_stop or budget.n_trials < 30):
            self._processes = 1
        self.note: str | None = None
        self._pool: Pool | None = None
        self._cluster: Cluster | None = None
        self._lock = threading.Lock()
        if client is not None:
            timed = min(budget.seconds, budget.trial_seconds) < math.inf
            self._cluster = Cluster(client, objective, self._libraries, apart=bool(self._leavers) and timed)
        elif self._must_leave or (self._leavers and self._processes > 1):
            self._hire()
        self._waiters = ThreadPoolExecutor(max_workers=10_000)

    @property
    def _must_leave(self) -> bool:
        return len(self._leavers) == len(self._objective.problems)

    @property
    def _libraries(self) -> list[str]:
        return sorted({name for p in self._objective.problems.values() for name in p.recipe.family.libraries})

    def _useful_processes(self) -> int:
        problem = self._objective.problem
        on_gpu = any(each.recipe.on_gpu for each in self._objective.problems.values())
        if on_gpu or (problem.recipe.family.threads and problem.work > _THREADS_PAY):
            return 1
        most = psutil.virtual_memory().total // (100 * problem.work + 2**28)
        if self._objective.n_jobs is None:  # A sampler learns nothing from trials that run beside its own.
            most = min(most, 16, max(2, self._budget.n_trials / 5))
        return int(max(1, min(self._cores, most, self._budget.n_trials)))

    def _hire(self) -> None:
        if self._pool is None and self.note is None:
            try:
                parcel, codec = Parcel.pack(self._objective, same_host=True)
            except Unsendable as error:
                self._stay(error)
            else:
                self._pool = Pool(parcel, codec, self._libraries, self._cores // self._processes)

    def _stay(self, error: Unsendable) -> None:
        if self._cluster or (self._leavers and self._budget.is_hard):
            raise error
        self.note = f"Trials ran one at a time in this process, where none can be stopped. {error}"

    def expect(self, trial_seconds: float, seconds_ahead: float) -> None:
        """Start workers if the trials to come would repay it."""
        if (
            self._processes > 1
            and not self._cluster
            and trial_seconds > 0.05
            and seconds_ahead > _WORTH_WORKERS
        ):
            self._hire()

    @property
    def _in_workers(self) -> bool:
        if self._pool is None or self.note is not None:
            return False
        return self._must_leave or (self._pool.ready and self._processes > 1)

    @property
    def slots(self) -> int:
        if self._cluster and not self._one_by_one:
            return self._cluster.slots
        return self._processes if self.in_order or self._in_workers else 1

    def can_kill(self, label: str) -> bool:
        """Whether a fit that overruns is lost, rather than cut short or waited for."""
        return label in self._leavers and self.note is None

    def _place(self, job: Score | Fit | Pace) -> Place | None:
        if self._cluster:
            return self._cluster
        own = self._objective.at(job.params)
        label, recipe = own.problem.label, own.problem.recipe
        unknown = label not in self._leavers and own.overrides("build") and isinstance(job, Score)
        if unknown and not recipe.is_plain(own._model(job.params, job.untuned, 1)):
            self._leavers.add(label)
        if label in self._leavers:
            self._hire()
            return self._pool if self.note is None else None
        return self._pool if self._in_workers and isinstance(job, Score) else None

    def _threads(self, job: Score | Fit | Pace) -> int:
        if self._cluster:
            return 1
        if not isinstance(job, Score):
            return self._most_threads
        starting = (
            self._pool is not None and not self._pool.ready and not self._must_leave and not self.in_order
        )
        return max(1, min(self._most_threads, (self._cores - starting) // self.slots))

    def start(self, job: Score | Fit | Pace, limit: Limit, report: Report | None = None) -> Future[Any]:
        """A job that stays in this process has ended when this returns."""
        future: Future[Any] = Future()
        try:
            place, job = self._place(job), replace(job, threads=self._threads(job))
            if place is not None:
                return self._waiters.submit(self._run_at, place, job, limit, report)
            future.set_result(run_here(job, self._objective, limit, report))
        except Exception as error:
            future.set_exception(error)
        return future

    def _run_at(self, place: Place, job: Score | Fit | Pace, limit: Limit, report: Report | None) -> Any:
        try:
            return place.run(job, limit, report)
        except Unsendable as error:
            self._stay(error)
            with self._lock:
                return run_here(job, self._objective, limit, report)

    def cancel(self) -> None:
        if place := self._cluster or self._pool:
            place.cancel()

    def prepare_final_fit(self) -> None:
        """Free what the trials held."""
        for problem in self._objective.problems.values():
            problem.folds.clear()
        if self._pool and self._leavers:
            self._pool.retire_idle()
        elif self._pool:
            self._pool.close()

    def close(self) -> None:
        if place := self._cluster or self._pool:
            place.close()
        self._waiters.shutdown()


def _needs_worker(objective: Objective, budget: Budget) -> bool:
    problem = objective.problem
    recipe, given = problem.recipe, problem.request.given
    # A detector's final fit samples its rows as the folds do.
    work = problem.work * (
        problem.plan.train_rows / len(problem.plan.rows) if objective.exam.task == "anomaly" else 1
    )
    if not recipe.family.is_cheap(recipe.model, work) or not recipe.is_plain(recipe.model) or recipe.on_gpu:
        return True
    if any(map(_holds_code, given.values())):
        return True
    trusted = all(scoring.is_trusted for scoring in objective.exam.goals.scorings)
    own_steps = objective.overrides("build") or objective.overrides("score") or not trusted
    if budget.is_hard and own_steps:
        return True
    if recipe.can_stop(recipe.model):
        return False
    return budget.trial_seconds < math.inf or (budget.seconds < math.inf and bool(_EFFORT & given.keys()))


def _holds_code(value: Any) -> bool:
    if isinstance(value, Choice):
        value = [option.value for option in value.options]
    value = value.value if isinstance(value, Fixed) else value
    return (
        any(map(_holds_code, value))
        if isinstance(value, list | tuple)
        else callable(value) or is_estimator(value)
    )
