"""Carries out the attempts that a `RefitPlanner` asks for."""

from dataclasses import replace

from optuna.trial import FrozenTrial

from optuna_zoo.evaluation import Deadline, Fidelity, TrialSpec
from optuna_zoo.evaluation.refit import Fitted, Refit
from optuna_zoo.report.outcome import Final
from optuna_zoo.scheduling.refit_planner import Attempt
from optuna_zoo.search.context import Context
from optuna_zoo.workers.jobs import OutOfTime, WorkerDied


class FinalFit:
    """Fits the models that a search returns.

    Attributes:
        interrupted: Ctrl-C has been pressed. A second one raises.
    """

    def __init__(self, context: Context, interrupted: bool, for_the_test: bool = False) -> None:
        self._for_the_test = for_the_test
        self._context, self.interrupted = context, interrupted
        self._final: Final | None = None

    def run(self, trial: FrozenTrial, part: float = 1.0) -> Final:
        """In a blend, the fit may have this `part` of the time."""
        self._final = None
        try:
            return self._attempts(trial, part)
        except KeyboardInterrupt:
            if self.interrupted:
                raise
        self._context.executor.cancel()
        self.interrupted = True
        final = self._final or self._attempts(trial, part)
        return replace(final, shortfall=final.shortfall and "Ctrl-C stopped a larger fit")

    def _attempts(self, trial: FrozenTrial, part: float) -> Final:
        context, label = self._context, self._context.history.label(trial)
        planner, total = context.planner(trial), context.costs.workloads[label].rows
        start = None
        if (network := context.extendable(trial)) is not None:
            start = Fitted(network, context.evaluator.cache.split(context.costs.fidelities[label], 0)[0])
            self._final = Final(start, {}, "it is the trial's own network")
        attempt: Attempt | None = planner.first(context.executor.can_kill(label), part, self.interrupted)
        shortfall = "the timeout allowed no more"
        while attempt is not None and not (start and self.interrupted):
            try:
                fitted = self._fit(trial, attempt, start)
            except OutOfTime:
                break
            except Exception as error:
                shortfall = f"a fit on {attempt.rows:,} rows failed with {error!r}"
                attempt = planner.after(attempt, None)
                if self._final is None and not (attempt and isinstance(error, WorkerDied | MemoryError)):
                    raise
            else:
                self._final = Final(fitted, attempt.changes, shortfall if len(fitted.rows) < total else None)
                attempt = None if self.interrupted else planner.after(attempt, fitted.seconds)
        if self._final is None:
            seconds = context.budget.seconds
            raise RuntimeError(
                f"The best model could not be fitted within timeout={seconds:g}. Raise timeout."
            )
        if start is not None and self._final.shortfall:
            shortfall = "it is the trial's own network"
        return replace(self._final, shortfall=self._final.shortfall and shortfall)

    def _fit(self, trial: FrozenTrial, attempt: Attempt, start: Fitted | None) -> Fitted:
        budget, config = self._context.budget, self._context.trials.config_of(trial)
        spec = TrialSpec(
            replace(config, model=config.model | attempt.changes),
            Fidelity(attempt.rows),
            Deadline(deadline=budget.end),
        )
        # A fit that can be cut short ends a little sooner, to be sent back before its worker is killed.
        seconds = min(attempt.seconds, budget.end - budget.policy.handing_over_seconds - budget.clock())
        return self._context.executor.run_alone(Refit(seconds, start, self._for_the_test), spec)
