"""The final fit: on every row if the time allows, and stronger than a trial's if there is time to spare."""

import contextlib
import math
import time
from dataclasses import dataclass, replace
from typing import Any

from optuna.trial import FrozenTrial

from optuna_zoo.estimators.prepared_detector import SCORED_ROWS
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.jobs import Fit, Fitted, Pace
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.cost import Cost
from optuna_zoo.search.crew import Crew
from optuna_zoo.search.sizing import FEWEST_ROWS
from optuna_zoo.workers.jobs import Limit, OutOfTime, WorkerDied

_SPARE_TIME = 0.4  # Of a timeout, for a final fit that is stronger than the trial's.
_BRIEF_SHARE = 0.15
_AFTER_CTRL_C = 5.0


@dataclass(frozen=True)
class Final:
    """`changes` are the parameters that differ from the trial's. `shortfall` says why rows were left out."""

    fitted: Fitted
    changes: dict[str, Any]
    shortfall: str | None
    resumed: bool = False


class FinalFit:
    """The plan for one trial's final fit.

    Args:
        prepare_rate: The preparation's seconds for a row.
        network: The trial's own, to go on from.
    """

    def __init__(
        self,
        objective: Objective,
        budget: Budget,
        trial: FrozenTrial,
        prepare_rate: float,
        network: Any = None,
    ) -> None:
        objective = objective.at(trial.user_attrs)
        self._objective, self._budget, self._trial, self._network = objective, budget, trial, network
        plan, family = objective.problem.plan, objective.problem.recipe.family
        self._rows, self._part, self._tests = len(plan.rows), 1.0, True
        self._final: Final | None = None
        self.interrupted = False
        fit, score = (trial.user_attrs.get(name, 0.0) for name in (records.FIT_TIME, records.SCORE_TIME))
        saved = trial.user_attrs.get(records.SAVED_TIME, 0.0)
        fit, score = fit + saved, score + 0.1 * saved
        test = 0.0 if plan.test_rows is None else score * len(plan.test_rows) / len(plan.splits[0][1])
        self._cost = Cost(plan.train_rows, fit, family.fit_growth, test, prepare_rate)
        if objective.exam.task == "anomaly":  # The threshold takes a second fit, and scores a sample.
            scored = 2 * min(self._rows, 2 * SCORED_ROWS) / len(plan.splits[0][1])
            self._cost = replace(self._cost, growing=2 * fit, flat=test + scored * score)
            self._cost = replace(self._cost, most=family.max_rows or math.inf)
        elif family.max_rows:  # Such a model compares a new row with its training rows.
            self._cost = replace(self._cost, flat=0.0, a_row=prepare_rate + test / plan.train_rows)
        elif network is not None:
            self._cost = replace(self._cost, growing=min(fit / 4, 0.1 * budget.seconds))

    def as_member(self, part: float) -> "FinalFit":
        """For a blend, in which it may have this `part` of the spare time."""
        self._part, self._tests = part, False
        return self

    @property
    def seconds(self) -> float:
        return self._cost.seconds(self._rows)

    def _rescaled(self, seconds: float) -> tuple[dict[str, Any], float]:
        """The changes that bring the fit nearest to `seconds`, and how many times the cost they are."""
        objective, trial = self._objective, self._trial
        fixed = self._cost.a_row * self._rows
        times = (seconds - fixed) / max(self.seconds - fixed, 1e-3)
        if (
            objective.overrides("suggest")
            or objective.overrides("build")
            or objective.exam.goals.has_costs  # They would no longer be the trial's.
            or (records.is_untuned(trial) and times >= 1)
        ):
            return {}, 1.0
        # More rows bear more rounds before they overfit.
        further = (self._rows / objective.problem.plan.train_rows) ** 0.4
        further *= 1.5 if trial.user_attrs.get(records.STILL_IMPROVING) else 1
        return objective.problem.recipe.rescaled(objective.params_of(trial), times, min(further, 3))

    def reserve(self, searched: bool) -> float:
        """The seconds of a timeout to keep for this fit; fewer until a few trials have `searched`."""
        total = self._budget.seconds
        if self.seconds > 0.75 * total:  # It cannot be whole anyway, and should not cost the whole search.
            return (0.55 if searched else 0.3) * total
        wanted = min(_SPARE_TIME * total, 1.1 * self.seconds * self._rescaled(_SPARE_TIME * total)[1])
        return min(0.75 * total, max(1.25 * self.seconds, wanted))

    def _time_rounds(self, crew: Crew, left: float) -> None:
        """A booster's first rounds on all rows tell its cost far better than the trial's folds do."""
        problem, params = self._objective.problem, self._objective.params_of(self._trial)
        setup = 2 * self._cost.a_row * self._rows
        if not problem.recipe.can_stop(problem.recipe.model) or self.seconds < left / 12 or setup > left / 10:
            return
        job = Pace(params, records.is_untuned(self._trial), problem.size)
        with contextlib.suppress(OutOfTime, WorkerDied):
            before, a_round = crew.start(job, Limit(left / 4)).result()
            rounds = params.get(problem.recipe.rounds_name) or problem.recipe.rounds_of(problem.recipe.model)
            self._cost = Cost(self._rows, a_round * rounds, 1.0, self._cost.flat, before / self._rows)

    def run(self, crew: Crew, interrupted: bool) -> Final:
        """After Ctrl-C, a second one raises."""
        crew.prepare_final_fit()
        try:
            return self._fit_in(crew, self._budget.end, ambitious=not interrupted)
        except KeyboardInterrupt:
            if interrupted:
                raise
        crew.cancel()
        self.interrupted = True
        final = self._final or self._fit_in(crew, self._budget.end, ambitious=False, hurry=_AFTER_CTRL_C)
        return replace(final, shortfall=final.shortfall and "Ctrl-C stopped a larger fit")

    @property
    def _spare(self) -> float:
        budget = self._budget
        return self._part * (
            budget.seconds - budget.elapsed if budget.covers_final_fit else budget.seconds / 4
        )

    def _train(self, crew: Crew, end: float, hurry: float) -> Final:
        """A network keeps every row and fits itself into the time. With none, the trial's own is kept."""
        objective, trial = self._objective, self._trial
        timed = self._budget.covers_final_fit or self._network is not None
        seconds = min(hurry, max(self._spare, 0.3) if timed else math.inf)
        job = Fit(objective.params_of(trial), records.is_untuned(trial), objective.problem.size)
        job = replace(job, tests=self._tests, diagnoses=True, seconds=seconds, network=self._network)
        fitted = None
        with contextlib.suppress(OutOfTime):
            fitted = crew.start(job, Limit(deadline=end)).result() if seconds else None
        if fitted is None and self._network is None:
            raise self._too_late
        fitted = fitted or replace(job, seconds=0.0)(objective, math.inf, None)
        if len(fitted.rows) < self._rows:
            return Final(fitted, {}, "it is the trial's own network")
        return Final(fitted, {}, None, resumed=self._network is not None)

    @property
    def _too_late(self) -> Exception:
        seconds = self._budget.seconds
        return RuntimeError(f"The best model could not be fitted within timeout={seconds:g}. Raise timeout.")

    def _fit_in(self, crew: Crew, end: float, ambitious: bool, hurry: float = math.inf) -> Final:
        """`hurry` is the seconds to aim for, when that is less than there are until `end`."""
        objective, budget, total = self._objective, self._budget, self._rows
        params, least = objective.params_of(self._trial), min(total, FEWEST_ROWS)
        recipe = objective.problem.recipe
        if recipe.keeps_time(recipe.model) and not objective.overrides("build"):
            return self._train(crew, end, hurry if ambitious or self._network is None else 0.0)
        ambitious = ambitious and budget.seconds < math.inf
        if ambitious and not objective.overrides("build"):
            self._time_rounds(crew, min(end - time.monotonic(), budget.seconds / 2))
        cost, left = self._cost, min(end - time.monotonic(), hurry)
        spare = self._spare
        changes: dict[str, Any] = {}
        times = 1.0
        if 1.25 * self.seconds > left:
            changes, times = self._rescaled(left / 1.3)
        elif ambitious and spare > 1.2 * self.seconds:
            changes, times = self._rescaled(0.95 * spare)
        cost = replace(cost, growing=cost.growing * times, flat=cost.flat * times)
        job = Fit(
            params | changes,
            records.is_untuned(self._trial),
            objective.problem.size,
            tests=self._tests,
            diagnoses=True,
        )

        most, shortfall = total, "the timeout allowed no more"
        # A fit that has to be killed leaves nothing, so a brief one comes first.
        rows = min(cost.rows_in(_BRIEF_SHARE * min(left, budget.seconds), least, total), int(0.8 * total))
        sure = recipe.is_plain(recipe.model) and cost.seconds(total) < left / 3
        if (
            not crew.can_kill(objective.problem.label)
            or end == math.inf
            or hurry < math.inf
            or sure
            or cost.seconds(rows) > 0.3 * left
        ):
            rows = self._affordable(cost, left, least, most)
        while True:
            try:
                fitted = crew.start(replace(job, n_rows=rows), Limit(deadline=end)).result()
            except OutOfTime:
                break
            except Exception as error:
                most, shortfall = rows // 2, f"a fit on {rows:,} rows failed with {error!r}"
                if self._final is None and (
                    most < least // 2 or not isinstance(error, WorkerDied | MemoryError)
                ):
                    raise
            else:
                self._final = Final(fitted, changes, shortfall if rows < total else None)
                if rows >= cost.rows or fitted.seconds > 2 * cost.seconds(rows) > 0.4:
                    cost = Cost(rows, fitted.seconds, cost.power, most=cost.most)
            rows = self._affordable(cost, min(end - time.monotonic(), hurry), min(least, most), most)
            if self._final is not None:
                had = len(self._final.fitted.rows)
                if had == total or hurry < math.inf or (rows < total and rows <= 1.1 * had):
                    break
        if self._final is None:
            raise self._too_late
        return replace(self._final, shortfall=self._final.shortfall and shortfall)

    @staticmethod
    def _affordable(cost: Cost, left: float, least: int, most: int) -> int:
        return most if 1.1 * cost.seconds(most) < left else cost.rows_in(left / 1.35, least, most)
