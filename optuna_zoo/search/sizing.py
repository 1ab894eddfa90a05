"""How many folds and rows the time allows, from fits on growing samples.

The size is settled before the first trial and stored, so all scores of a study come from the same rows.
"""

import math
import time
from dataclasses import dataclass, replace

from optuna.trial import FixedTrial

from optuna_zoo.data.splits import Size
from optuna_zoo.objectives import Objective
from optuna_zoo.objectives.jobs import Pace, Score
from optuna_zoo.objectives.records import FAMILY
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.cost import Cost
from optuna_zoo.search.crew import Crew
from optuna_zoo.workers.jobs import Limit, OutOfTime, Unsendable

FEWEST_ROWS = 500
_TRIAL_SHARE = 0.12  # Of the time, for a trial that runs on all folds. Beyond it, folds are dropped.
_PROBE_SHARE = 0.04
_ENOUGH_VALIDATION = 1500  # Rows with which one split alone is hard to overfit.
_FEW_LABELS = 100  # On fewer, one split cannot tell trials apart, so more folds come before more trials.
_USUAL_ROUNDS = 130
_PREPARE_SHARE = 0.4  # Folds are prepared once, so a trial is charged only this much of that.


@dataclass(frozen=True)
class Sizing:
    """Attributes:
    trial_seconds: What a usual trial should take; 0 if that is unknown.
    untuned_hangs: The untuned model did not end even on the smallest sample.
    prepare_rate: The seconds to prepare a row.
    """

    size: Size
    trial_seconds: float = 0.0
    untuned_hangs: bool = False
    prepare_rate: float = 0.0


def choose_size(objective: Objective, crew: Crew, budget: Budget) -> Sizing:
    """In a list, every model must get its trials. In "auto", the first family sets the size for all."""
    if budget.seconds == math.inf or (objective.options["cv"] is not None and not budget.covers_final_fit):
        return Sizing(objective.problem.size)
    if len(objective.problems) == 1 or objective.lineup.entrants:
        return _size_for(objective, crew, budget, 0.5 if objective.exam.task == "anomaly" else 1.0)
    part = min(1.0, 2 / len(objective.problems))
    each = {
        label: _size_for(objective.at({FAMILY: label}), crew, budget, part) for label in objective.problems
    }
    bounds = {label: sizing.size.max_rows for label, sizing in each.items() if sizing.size.max_rows}
    most = max(bounds.values()) if len(bounds) == len(each) else None
    n_splits = min(sizing.size.n_splits for sizing in each.values())
    return Sizing(
        Size(n_splits, most, tuple((label, rows) for label, rows in bounds.items() if rows != most)),
        max(sizing.trial_seconds * n_splits / sizing.size.n_splits for sizing in each.values()),
        prepare_rate=max(sizing.prepare_rate for sizing in each.values()),
    )


def _size_for(objective: Objective, crew: Crew, budget: Budget, part: float) -> Sizing:
    """For one model, whose trials may take this `part` of their usual time."""
    whole, recipe = objective.problem, objective.problem.recipe
    sizer = _Sizer(objective, crew, budget, part)
    settings = [(objective.untuned, True)]
    if recipe.keeps_time(recipe.model):
        return sizer.for_network(Pace(*settings[0], whole.size, n_rows=whole.plan.train_rows))
    if not objective.overrides("suggest"):
        point = next(iter(recipe.first_points), recipe.space.nearest({}))
        settings.append((objective.named(recipe.space.suggest(FixedTrial(point))), False))
    by_rounds = (
        recipe.rounds is not None and recipe.can_stop(recipe.model) and not objective.overrides("build")
    )
    if by_rounds:
        cost = sizer.measure(Pace(*settings[-1], whole.size), min(_USUAL_ROUNDS, recipe.max_rounds))
    else:
        cost = next(filter(None, (sizer.measure(Score(*setting, whole.size)) for setting in settings)), None)
    if cost is None:
        return Sizing(whole.size, 0.0, sizer.untuned_hangs)

    size = sizer.size(cost, max(_TRIAL_SHARE, 0.6 / budget.n_trials))
    # Where time allows, make room for an untuned booster that runs far more rounds than trials do.
    rounds = recipe.rounds_of(recipe.model) if by_rounds and budget.seconds >= 30 else 0
    if rounds > 2 * _USUAL_ROUNDS and (own := sizer.measure(Pace(*settings[0], whole.size), rounds)):
        other = sizer.size(own, 0.2)
        # Its score is not worth most of the rows, nor any of them where other models keep theirs.
        least = whole.plan.train_rows / (1 if objective.lineup.is_choice else 3)
        if other.max_rows is None or other.max_rows >= least:
            rows = min(filter(None, (size.max_rows, other.max_rows)), default=None)
            size = Size(min(size.n_splits, other.n_splits), rows)
    seconds = size.n_splits * cost.seconds(size.max_rows or whole.plan.train_rows)
    return Sizing(size, seconds, sizer.untuned_hangs, cost.a_row / _PREPARE_SHARE)


class _Sizer:
    def __init__(self, objective: Objective, crew: Crew, budget: Budget, part: float) -> None:
        self._problem, self._crew, self._budget, self._part = objective.problem, crew, budget, part
        self._own_cv = objective.options["cv"] is not None
        self._pooled = self._problem.scoring.mode == "pooled"
        self.untuned_hangs = False

    def for_network(self, job: Pace) -> Sizing:
        """It keeps its rows, and trains for as long as it may. Long fits get one split."""
        budget, n_splits = self._budget, len(self._problem.plan.splits)
        try:
            seconds = self._crew.start(job, Limit(deadline=budget.deadline(None))).result()[1]
        except Unsendable:
            raise
        except Exception:  # A trial will meet the same error, and store it.
            return Sizing(self._problem.size)
        if not (self._own_cv or self._pooled):
            share = self._part * max(_TRIAL_SHARE, 0.6 / budget.n_trials)
            if len(self._problem.plan.splits[0][1]) < _FEW_LABELS:
                share = max(share, 0.45 * self._part)
            n_splits = min(max(int(budget.share(share) / seconds), 1), n_splits)
        return Sizing(Size(n_splits), n_splits * seconds)

    def measure(self, job: Score | Pace, rounds: int = 0) -> Cost | None:
        """The cost of one fold; None if the setting fails or hangs."""
        budget, plan, power = self._budget, self._problem.plan, self._problem.recipe.family.fit_growth
        rows, cost, earlier = FEWEST_ROWS * (8 if rounds else 1), None, None
        while True:
            rows, start = plan.train_rows if rows > plan.train_rows / 2 else rows, time.monotonic()
            try:
                seconds, a_row = self._time(job, rows, rounds)
            except Unsendable:
                raise
            except Exception as error:  # A trial will meet the same error, and store it.
                hung = isinstance(error, OutOfTime) and budget.trial_seconds == math.inf
                self.untuned_hangs |= hung and job.untuned and cost is None
                return cost
            growing = seconds
            if earlier is not None:  # What did not grow between two samples is overhead.
                growing = (seconds - earlier[1]) / (1 - (earlier[0] / rows) ** power)
                growing = min(max(growing, 0.3 * seconds), seconds)
            cost, step = Cost(rows, growing, power, seconds - growing, a_row), 4 if power < 1.5 else 2
            next_probe = (
                (time.monotonic() - start) * step
                if rounds
                else cost.seconds(min(rows * step, plan.train_rows))
            )
            fits = cost.seconds(plan.train_rows) * len(plan.splits) < budget.share(_TRIAL_SHARE * self._part)
            # One small sample overstates a model with much overhead, so a second is worth more time.
            if (
                rows == plan.train_rows
                or fits
                or next_probe > budget.share(_PROBE_SHARE * self._part) * (1 if earlier else 3)
            ):
                return cost
            earlier, rows = (rows, seconds), rows * step

    def _time(self, job: Score | Pace, rows: int, rounds: int) -> tuple[float, float]:
        """A fold's seconds on `rows`, and those of preparing a row, spread over a few trials."""
        budget, plan = self._budget, self._problem.plan
        splits = len(plan.splits) if self._pooled else 1
        limit = Limit(min(budget.share(0.3), budget.trial_seconds * splits), budget.deadline(None))
        if isinstance(job, Pace):
            before, a_round = self._crew.start(replace(job, n_rows=rows), limit).result()
            return 1.3 * a_round * rounds + min(
                before / 2, 20 * a_round
            ), 0.0  # Validating adds about a third.
        size = Size(splits, None if rows == plan.train_rows else rows)
        scores = self._crew.start(replace(job, size=size), limit).result()
        return scores.seconds / splits, scores.prepare_rate * _PREPARE_SHARE

    def size(self, cost: Cost, share: float) -> Size:
        """The most folds and rows with which a trial takes about `share` of the time."""
        plan, allowed = self._problem.plan, self._budget.share(share * self._part)
        most, n_splits = plan.train_rows, len(plan.splits)
        if self._own_cv:  # Sampled only when hardly a trial would end otherwise.
            if n_splits * cost.seconds(most) < self._budget.share(0.5):
                return Size(n_splits)
            allowed = max(allowed, self._budget.share(0.2))
        elif not self._pooled:
            # Small folds are worth more. With one fold, boosting rounds need a second fit anyway.
            validation = len(plan.splits[0][1])
            worth = allowed * min(max((_ENOUGH_VALIDATION / validation) ** 0.5, 0.5), 2)
            two = self._problem.recipe.rounds is not None or validation < _ENOUGH_VALIDATION
            n_splits = min(n_splits, max(int(worth / cost.seconds(most)), 1 + two))
        fits = max(n_splits, 1 + bool(self._problem.recipe.rounds))
        if self._problem.recipe.rounds:  # Fewer rounds mislead less than fewer rows.
            allowed = max(allowed, self._budget.share(0.22 * self._part))
        if fits * cost.seconds(most) <= min(2 * allowed, self._budget.share(0.6)):
            return Size(n_splits)
        rows = cost.rows_in(allowed / fits, 2 * FEWEST_ROWS, most)
        if not (self._own_cv or self._pooled) and fits * cost.seconds(rows) > self._budget.share(0.4):
            n_splits = 1
        return Size(n_splits, rows if rows < most else None)
