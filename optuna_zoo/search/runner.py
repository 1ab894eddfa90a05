"""Runs a study's trials within a budget."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import count
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.jobs import Score
from optuna_zoo.objectives.objective import HOPELESS_AFTER, reporter
from optuna_zoo.objectives.racing import Rival, floors
from optuna_zoo.report.progress import Progress
from optuna_zoo.search.blending import candidates
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.crew import Crew
from optuna_zoo.search.final import FinalFit
from optuna_zoo.search.owners import Owner
from optuna_zoo.search.schedule import Schedule
from optuna_zoo.search.sizing import Sizing
from optuna_zoo.search.tally import Tally
from optuna_zoo.workers.jobs import Limit, OutOfTime, Report, TooSlow, Unsendable

Callback = Callable[[optuna.Study, FrozenTrial], None]
CTRL_C = "Ctrl-C"
_VARIED = 4


class StoppableStudy(optuna.Study):
    """A plain study's `stop` raises outside `optimize`, and callbacks and exhaustive samplers call it."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


@dataclass
class Runner:
    """Attributes:
    owner: None when no other process can see the study.
    races: Drop trials that fall behind the leader of their family.
    schedule: Chooses among several models, unless the sampler does.
    votes: For a blend, it collects the complete trials' answers on each fold.
    """

    objective: Objective
    study: StoppableStudy
    budget: Budget
    crew: Crew
    sizing: Sizing
    owner: Owner | None
    callbacks: Sequence[Callback]
    races: bool
    schedule: Schedule | None = None
    votes: dict[int, list[Any]] | None = None

    def __post_init__(self) -> None:
        self.tally = Tally(self.objective, self.study)
        self._running: dict[optuna.Trial, Future[Any]] = {}
        self._prepare_rate, self._late = self.sizing.prepare_rate, 0
        self._networks: dict[int, Any] = {}
        self._reserved: tuple[tuple[int, bool], float] | None = None

    def final_fit(self, trial: FrozenTrial) -> FinalFit:
        return FinalFit(
            self.objective, self.budget, trial, self._prepare_rate, self._networks.get(trial.number)
        )

    def run(self, progress: Progress) -> str:
        """Returns what ended the search."""
        reason = CTRL_C
        try:
            reason = self._loop(progress)
        except KeyboardInterrupt:
            pass
        finally:
            self._wind_up(TrialState.FAIL if reason == CTRL_C else TrialState.PRUNED)
        return reason

    def _loop(self, progress: Progress) -> str:
        tally, budget = self.tally, self.budget
        while True:
            tally.update()
            progress.show(len(tally.done), tally.best.values[0] if tally.best else None)
            if self._has_reached_target:
                return f"reaching target_score={budget.target_score:g}"
            reason = self._reason_to_start_none()
            if time.monotonic() > self._deadline:
                return reason or self._time_limit
            if reason is None and len(self._running) < self.crew.slots:
                self._start()
            elif self._running:
                self._collect()
            elif self.owner and tally.running and self.owner.settle_dead_trials():
                continue
            elif reason and (tally.best or not tally.running or self.owner is None):
                return reason
            else:  # Other processes have the trials that are left, and there is no winner yet.
                time.sleep(0.2)

    @property
    def _has_reached_target(self) -> bool:
        best, target, sign = self.tally.best, self.budget.target_score, self.objective.exam.goals.signs[0]
        return best is not None and target < math.inf and sign * best.values[0] >= sign * target

    @property
    def _time_limit(self) -> str:
        return f"the time limit of {self.budget.seconds:g} s"

    @property
    def _deadline(self) -> float:
        """It moves with the best trial, since the final fit's time does."""
        best = self.tally.best
        if best is None or not self.budget.covers_final_fit:
            return self.budget.deadline(None)
        state = best.number, len(self.tally.done) > 2
        if self._reserved is None or self._reserved[0] != state:
            seconds, total = self.final_fit(best).reserve(searched=state[1]), self.budget.seconds
            if self.votes is not None:  # A blend has several members to fit.
                seconds = max(seconds, min(0.45 * total, 2.5 * seconds + 0.07 * total))
            self._reserved = state, seconds
        return self.budget.deadline(self._reserved[1])

    def _reason_to_start_none(self) -> str | None:
        tally, budget = self.tally, self.budget
        if len(tally.done) + len(tally.running) >= budget.n_trials:
            return f"the limit of {count(int(budget.n_trials), 'trial')}"
        if self.study.stopped:
            return "the sampler or a callback"
        if not budget.trials_are_asked_for and tally.exhausted:
            return "trying every setting"
        # The first trials' times say little about the next one's.
        needed = min(map(tally.seconds, tally.complete[-20:]), default=0.0) if len(tally.done) > 2 else 0.0
        return self._time_limit if self._late > 2 or time.monotonic() + needed > self._deadline else None

    def _start(self) -> None:
        future: Future[Any] = Future()
        with no_warnings():
            if self.schedule:
                self.schedule.enqueue_next(self._deadline - time.monotonic())
            self._running[trial := self.study.ask()] = future
            if self.owner:
                self.owner.sign(trial)
                self.tally.update()
                before = [t.number for t in self.tally.done] + self.tally.running
                if sum(number < trial.number for number in before) >= self.budget.n_trials:
                    self._interrupt(trial, TrialState.PRUNED)  # Another process took the last place.
                    return
            try:
                if self.objective.overrides("__call__"):
                    future.set_result(self._call(trial))
                else:
                    self._running[trial] = self._submit(self.objective._job(trial), reporter(trial))
            except Exception as error:
                future.set_exception(error)

    def _call(self, trial: optuna.Trial) -> float:
        objective = self.objective.for_search(self.objective.problem.seed, None)
        objective._errors = self.objective._errors
        objective._run = lambda job, report: self._submit(job, report).result()
        return objective(trial)

    def _submit(self, job: Score, report: Report | None) -> Future[Any]:
        budget, tally, problem = self.budget, self.tally, self.objective.at(job.params).problem
        job = replace(
            job,
            forecasts=budget.trial_seconds == math.inf,
            keeps_votes=self.votes is not None,
            keeps_network=problem.recipe.family.anytime
            and len(problem.splits) == 1
            and budget.seconds < math.inf,
        )
        if self.races and not job.untuned and not problem.recipe.is_instant:
            complete = tally.complete_of(problem.label)
            # The first trials are the most varied, and a blend can use them though they are behind.
            if self.votes is None or len(complete) > _VARIED:
                job = replace(job, rival=Rival.among(complete), floors=floors(complete))
        if (
            tally.best
            and budget.covers_final_fit
            and self.final_fit(tally.best).seconds < 0.3 * budget.seconds
        ):
            # A costlier winner must still be fitted on every row.
            growth = (len(problem.plan.rows) / problem.plan.train_rows) ** problem.recipe.family.fit_growth
            growth = min(growth, 2.0) if self.objective.exam.task == "anomaly" else growth  # It samples.
            job = replace(job, ends_in=budget.end - time.monotonic(), final_cost=1.2 * growth)
        seconds = self._allowance(job.untuned)
        if seconds and budget.trial_seconds == math.inf:  # A new worker has to prepare its folds.
            seconds += 1.5 * self._prepare_rate * sum(len(a) + len(b) for a, b in problem.plan.splits)
        return self.crew.start(job, Limit(seconds, self._deadline), report)

    def _allowance(self, untuned: bool) -> float:
        """The seconds that one trial may take, so that one that hangs does not cost the search."""
        budget, tally = self.budget, self.tally
        if budget.trial_seconds < math.inf or budget.seconds == math.inf:
            return budget.trial_seconds
        if untuned and self.sizing.untuned_hangs:
            return 0.0
        fair = 2 * (budget.seconds - budget.elapsed) / max(1, budget.n_trials - len(tally.done))
        least = min(max(fair, 2.5 * self.sizing.trial_seconds), budget.share(0.7))
        if untuned and budget.seconds >= 30 and not (self.objective.lineup.entrants and tally.best):
            models = 1 if self.objective.lineup.entrants else len(self.objective.problems)
            return max(least, budget.share(max(0.5 / models, 0.2)))
        if tally.best is None:
            return max(least, budget.share(0.3))
        usual = min(max(10 * tally.usual_seconds, budget.share(0.1)), budget.share(0.25))
        return max(least, usual, 2 * tally.seconds(tally.best))

    def _collect(self) -> None:
        """Wait a moment for a trial, and store it."""
        awaited = list(self._running.items())[: 1 if self.crew.in_order else None]
        wait([future for _, future in awaited], min(0.25, self._deadline - time.monotonic()), FIRST_COMPLETED)
        for trial, future in awaited:
            if future.done():
                with contextlib.suppress(UpdateFinishedTrialError):  # Another host took it for dead.
                    self._finish(trial, future)
                self._forget(trial)

    def _finish(self, trial: optuna.Trial, future: Future[Any]) -> None:
        objective, budget = self.objective, self.budget
        with no_warnings():
            try:
                value = future.result()
                if isinstance(value, records.Scores):
                    self._prepare_rate = value.prepare_rate or self._prepare_rate
                    self._keep_extras(trial, value)
                    value = value.store(trial)
                frozen = self.study.tell(trial, value)
            except optuna.TrialPruned:
                frozen = self.study.tell(trial, state=TrialState.PRUNED)
            except TooSlow:
                frozen = self._too_slow(trial)
            except OutOfTime:
                self._late += 1
                self._interrupt(trial, TrialState.PRUNED)
                return
            except (Unsendable, UpdateFinishedTrialError):
                raise
            except Exception as error:
                objective._note_failure(trial, error)
                frozen = self.study.tell(trial, state=TrialState.FAIL)
        self._forget(trial)
        self._late = 0
        if frozen.state == TrialState.FAIL:
            objective.raise_if_all_failed(self.study, at_least=HOPELESS_AFTER)
        for callback in self.callbacks:
            callback(self.study, frozen)
        if (usual := self.tally.usual_seconds) and len(self.tally.done) > 1:
            ahead = usual * (budget.n_trials - len(self.tally.done))
            self.crew.expect(usual, min(ahead, self._deadline - time.monotonic()))

    def _keep_extras(self, trial: optuna.Trial, scores: records.Scores) -> None:
        """Only those of the best trials, since they can be large."""
        if scores.network is None and scores.votes is None:
            return
        self.tally.update()
        if scores.network is not None:
            best = self.tally.best
            self._networks = {n: net for n, net in self._networks.items() if best and n == best.number}
            self._networks[trial.number] = scores.network
        if self.votes is not None and scores.votes is not None:
            wanted = {each.number for each in candidates(self.tally.complete)}
            self.votes = {n: v for n, v in self.votes.items() if n in wanted} | {trial.number: scores.votes}

    def _too_slow(self, trial: optuna.Trial) -> FrozenTrial:
        trial.set_user_attr(records.TOO_SLOW, True)
        if (seconds := self.budget.trial_seconds) < math.inf:
            error = TimeoutError(f"The trial timed out. Raise trial_timeout={seconds:g} to let it finish.")
            self.objective._note_failure(trial, error)
            return self.study.tell(trial, state=TrialState.FAIL)
        trial.set_user_attr(records.FAILURE, "It was stopped as too slow for the timeout.")
        return self.study.tell(trial, state=TrialState.PRUNED)

    def _interrupt(self, trial: optuna.Trial, state: TrialState) -> None:
        with no_warnings(), contextlib.suppress(UpdateFinishedTrialError):
            trial.set_user_attr(records.INTERRUPTED, True)
            self.study.tell(trial, state=state, skip_if_finished=True)
        self._forget(trial)

    def _forget(self, trial: optuna.Trial) -> None:
        self._running.pop(trial, None)
        if self.owner:
            self.owner.release(trial)

    def _wind_up(self, state: TrialState) -> None:
        """Keep the trials that have their scores, and stop the rest."""
        if self._running:
            self.crew.cancel()
        for trial, future in list(self._running.items()):
            scored = future.done() and future.exception() is None
            if scored and (
                state == TrialState.FAIL or not self.crew.in_order
            ):  # Ctrl-C is unrepeatable anyway.
                with contextlib.suppress(UpdateFinishedTrialError):
                    self._finish(trial, future)
            else:
                self._interrupt(trial, state)
        self.tally.update()
