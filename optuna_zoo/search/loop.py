"""Runs a study's trials: asks for each, has it evaluated, and tells the result."""

import contextlib
import copy
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_zoo._quiet import no_warnings
from optuna_zoo.evaluation import Config, Seconds, TrialResult, TrialSpec
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.trials import HOPELESS_AFTER, reporter
from optuna_zoo.scheduling.family_selector import FamilySelector
from optuna_zoo.scheduling.scheduler import Scheduler
from optuna_zoo.search.context import Context
from optuna_zoo.search.heartbeat import Heartbeat, is_foreign
from optuna_zoo.search.listeners import Listeners
from optuna_zoo.search.opening import Opening
from optuna_zoo.workers.jobs import TooSlow, Unsendable

CTRL_C = "Ctrl-C"
_TICK = 0.25  # Seconds between looks at the study while others work.


class StoppableStudy(optuna.Study):
    """A plain study's `stop` raises outside `optimize`, and callbacks and exhaustive samplers call it."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


@dataclass
class SearchLoop:
    """Starts trials and records their results until the search ends.

    Attributes:
        selector: Chooses among several models, unless the sampler does.
        heartbeat: None when no other process can see the study.
        opens: The family's first trials come before the sampler's, and some may be left.
        own_call: The objective, if it overrides `__call__`.
    """

    context: Context
    study: StoppableStudy
    scheduler: Scheduler
    listeners: Listeners
    selector: FamilySelector | None
    heartbeat: Heartbeat | None
    opens: bool
    own_call: Objective | None
    _running: dict[optuna.Trial, tuple[TrialSpec, Future[TrialResult]]] = field(default_factory=dict)
    _batch: int = 0

    def run(self) -> str:
        """Returns what ended the search."""
        reason = None
        try:
            reason = self._loop()
        except KeyboardInterrupt:
            reason = CTRL_C
        finally:
            self._wind_up(TrialState.FAIL if reason in (None, CTRL_C) else TrialState.PRUNED)
            self.listeners.tell(lambda listener: listener.close(finished=reason is not None))
        return reason

    @property
    def _seconds_left(self) -> float:
        return self.scheduler.deadline - self.context.budget.clock()

    def _update(self) -> None:
        history = self.context.history
        history.update(self.study.get_trials(deepcopy=False))
        ours = {trial.number for trial in self._running}
        history.running = [
            t for t in history.running if t.number in ours or (self.heartbeat and not is_foreign(t))
        ]

    def _loop(self) -> str:
        scheduler, history, executor = self.scheduler, self.context.history, self.context.executor
        while True:
            # Within a batch, nothing may depend on which trial ends first.
            if not self._running:
                self._batch = 0
            elif executor.in_batches and self._batch >= executor.slots:
                self._collect()
                continue
            self._update()
            self.listeners.tell(lambda listener: listener.on_tick(history))
            if reason := scheduler.reached_target():
                return reason
            reason = "the sampler or a callback" if self.study.stopped else scheduler.reason_to_start_none()
            if self._seconds_left < 0:
                return reason or scheduler.time_limit
            if reason is None and len(self._running) < executor.slots:
                self._batch += 1
                self._start()
            elif self._running:
                self._batch = executor.slots
                self._collect()
            elif self.heartbeat and history.running and self.heartbeat.settle_dead_trials():
                continue
            elif reason and (history.best or not history.running):
                return reason
            else:  # Other processes have the trials that are left, and there is no winner yet.
                time.sleep(_TICK)

    def _start(self) -> None:
        context, opening = self.context, Opening(self.context.problem, self.context.trials, self.study)
        with no_warnings():
            if self.selector and not context.history.waiting:
                label = self.selector.choose(self._seconds_left)
                if label is None:
                    self.scheduler.is_spent = True
                    return
                opening.enqueue_next(label, self.selector.affords_untuned(label))
            elif self.opens and not context.history.waiting:
                self.opens = opening.enqueue_first_trial(context.problem.lead.label)
            trial = self.study.ask()
            self._running[trial] = TrialSpec(Config("", {})), Future()  # So that Ctrl-C finds it.
            self.listeners.tell(lambda listener: listener.on_begin(trial))
            if self.heartbeat and self._is_surplus(trial):
                self._interrupt(trial, TrialState.PRUNED)
                return
        if self.own_call is not None:
            self._call(self.own_call, trial)
            return
        try:
            with no_warnings():
                self._running[trial] = self._submit(trial, context.trials.begin(trial))
        except Exception as error:
            self._running[trial][1].set_exception(error)

    def _is_surplus(self, trial: optuna.Trial) -> bool:
        """Whether another process took the last place meanwhile."""
        self._update()
        history = self.context.history
        earlier = sum(other.number < trial.number for other in history.done + history.running)
        return earlier >= self.context.budget.n_trials

    def _submit(self, trial: BaseTrial, config: Config) -> tuple[TrialSpec, Future[TrialResult]]:
        spec = self.context.spec(
            config, self.scheduler.deadline_for(config.family, records.is_untuned(trial))
        )
        return spec, self.context.executor.evaluate(spec, reporter(trial))

    def _call(self, objective: Objective, trial: optuna.Trial) -> None:
        """An overridden `__call__` gives the trial's value itself, with our executor behind its `super()`."""
        results = [TrialResult()]

        def run(trial: BaseTrial, spec: TrialSpec) -> TrialResult:
            results.append(self._result(*self._submit(trial, spec.config)))
            return results[-1]

        objective = copy.copy(objective)
        objective.run = run
        self._tell(trial, lambda: objective(trial), lambda: results[-1])

    def _collect(self) -> None:
        """Wait a moment for a trial, and store those that have ended."""
        futures = [future for _, future in self._running.values()]
        wait(futures, min(_TICK, self._seconds_left), FIRST_COMPLETED)
        for trial, (_, future) in list(self._running.items()):
            if future.done():
                self._finish(trial)

    def _result(self, spec: TrialSpec, future: Future[TrialResult]) -> TrialResult:
        try:
            return future.result()
        except TooSlow as error:
            allowed, costs = spec.deadline.seconds, self.context.costs
            advice = TimeoutError(f"The trial timed out. Raise trial_timeout={allowed:g} to let it finish.")
            seconds = Seconds(allowed / costs.folds(spec.config.family))
            return TrialResult(seconds=seconds, failure=error if spec.deadline.shortens else advice)
        except Exception as error:
            return TrialResult(failure=error)

    def _finish(self, trial: optuna.Trial) -> None:
        result = self._result(*self._running[trial])
        self._tell(trial, lambda: self.context.trials.end(trial, result), lambda: result)

    def _tell(
        self, trial: optuna.Trial, value: Callable[[], object], result: Callable[[], TrialResult]
    ) -> None:
        trials = self.context.trials
        try:
            with no_warnings():
                try:
                    frozen = self.study.tell(trial, value())  # type: ignore[arg-type]
                except optuna.TrialPruned:
                    frozen = self.study.tell(trial, state=TrialState.PRUNED)
                except (Unsendable, UpdateFinishedTrialError):
                    raise
                except Exception as error:
                    frozen = self.study.tell(trial, trials.end(trial, TrialResult(failure=error)))
        except UpdateFinishedTrialError:  # Another host took it for dead.
            del self._running[trial]
            return
        del self._running[trial]
        self.scheduler.late = 0 if records.counts(frozen) else self.scheduler.late + 1
        self.context.keep(frozen, result())
        if records.failed(frozen):
            trials.raise_if_all_failed(self.study.get_trials(deepcopy=False), at_least=HOPELESS_AFTER)
        self.listeners.tell(lambda listener: listener.on_end(self.study, frozen))
        self._expect_more(frozen)

    def _expect_more(self, trial: FrozenTrial) -> None:
        context, done = self.context, len(self.context.history.done)
        if done > 1 and (usual := context.costs.next_trial(context.history.label(trial))):
            ahead = min(usual * (context.budget.n_trials - done), self._seconds_left)
            context.executor.expect(usual, ahead)

    def _interrupt(self, trial: optuna.Trial, state: TrialState) -> None:
        del self._running[trial]
        with no_warnings(), contextlib.suppress(UpdateFinishedTrialError):
            trial.set_user_attr(records.INTERRUPTED, True)
            frozen = self.study.tell(trial, state=state, skip_if_finished=True)
            self.listeners.tell(lambda listener: listener.on_end(self.study, frozen))

    def _wind_up(self, state: TrialState) -> None:
        """Keep the trials that have their scores, and stop the rest."""
        if self._running:
            self.context.executor.cancel()
        for trial, (_, future) in list(self._running.items()):
            if future.done() and future.exception() is None:
                self._finish(trial)
            else:
                self._interrupt(trial, state)
        self._update()
