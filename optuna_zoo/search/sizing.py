"""How many folds and rows the time allows, from fits on growing samples.

The size is settled before the first trial and stored, so all scores of a study come from the same rows.
"""

import math
from dataclasses import dataclass, replace

from optuna.trial import FixedTrial

from optuna_zoo.data.splits import Size
from optuna_zoo.families import BoostingFamily
from optuna_zoo.objectives import Objective
from optuna_zoo.objectives.jobs import Score
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.cost import Cost
from optuna_zoo.search.crew import Crew
from optuna_zoo.workers.jobs import Limit, OutOfTime, Unsendable

FEWEST_ROWS = 500
_TRIAL_SHARE = 0.12  # Of the time, for a trial that runs on all folds. Beyond it, folds are dropped.
_PROBE_SHARE = 0.04
_ENOUGH_VALIDATION = 1500  # Rows with which one split alone is hard to overfit.
_PROBE_ROUNDS, _USUAL_ROUNDS = 50, 150


@dataclass(frozen=True)
class Sizing:
    """Attributes:
    trial_seconds: What a usual trial should take; 0 if that is unknown.
    untuned_hangs: The untuned model did not end even on the smallest sample.
    """

    size: Size
    trial_seconds: float = 0.0
    untuned_hangs: bool = False


def choose_size(objective: Objective, crew: Crew, budget: Budget) -> Sizing:
    whole = objective.problem
    if budget.seconds == math.inf or (objective.options["cv"] is not None and not budget.covers_final_fit):
        return Sizing(whole.size)
    sizer, recipe = _Sizer(objective, crew, budget), whole.recipe
    untuned, family = Score(dict(recipe.untuned), True, whole.size), recipe.family
    probes = [(untuned, 1.0)]
    if not objective.overrides("suggest"):
        point = next(iter(recipe.first_points), objective.space.nearest({}))
        usual = Score(objective.space.suggest(FixedTrial(point)), False, whole.size)
        probes.append((usual, 1.0))
        if recipe.rounds:
            rounds = min(_PROBE_ROUNDS, recipe.max_rounds)
            usual = replace(usual, params=usual.params | {recipe.rounds: rounds})
            probes = [(usual, min(_USUAL_ROUNDS, recipe.max_rounds) / rounds)]

    cost = next(filter(None, (sizer.measure(*probe) for probe in probes)), None)
    if cost is None:
        return Sizing(whole.size, 0.0, sizer.untuned_hangs)
    size = sizer.size(cost, max(_TRIAL_SHARE, 0.6 / budget.n_trials))
    # Where time allows, make room for an untuned booster that runs far more rounds than trials do.
    slow = isinstance(family, BoostingFamily) and family.default_rounds > 2 * _USUAL_ROUNDS
    if slow and recipe.rounds and budget.seconds >= 30:
        rounds = recipe.rounds_of(recipe.model)
        brief = replace(untuned, params=untuned.params | {recipe.rounds: rounds // 5})
        if own := sizer.measure(brief, 5.0):
            other = sizer.size(own, 0.3)
            size = Size(
                min(size.n_splits, other.n_splits),
                min(size.max_rows or 0, other.max_rows or 0) or size.max_rows or other.max_rows,
            )
    return Sizing(
        size, size.n_splits * cost.seconds(size.max_rows or whole.plan.train_rows), sizer.untuned_hangs
    )


class _Sizer:
    def __init__(self, objective: Objective, crew: Crew, budget: Budget) -> None:
        self._problem, self._crew, self._budget = objective.problem, crew, budget
        self._own_cv = objective.options["cv"] is not None
        self._pooled = self._problem.scoring.mode == "pooled"
        self.untuned_hangs = False

    def measure(self, job: Score, times: float) -> Cost | None:
        """The cost of one fold at `times` the work of `job`; None if it fails or hangs."""
        budget, plan, power = self._budget, self._problem.plan, self._problem.recipe.family.fit_growth
        splits, most = len(plan.splits) if self._pooled else 1, plan.train_rows
        rows, cost, earlier = FEWEST_ROWS, None, None
        while True:
            rows = most if rows > most / 2 else rows
            job = replace(job, size=Size(splits, None if rows == most else rows))
            limit = Limit(min(budget.share(0.3), budget.trial_seconds * splits), budget.deadline(None))
            try:
                scores = self._crew.start(job, limit).result()
            except Unsendable:
                raise
            except Exception as error:  # A trial will meet the same error, and store it.
                self.untuned_hangs |= (
                    job.untuned
                    and cost is None
                    and isinstance(error, OutOfTime)
                    and not budget.trial_seconds < budget.share(0.3)
                )
                return cost
            seconds = scores.seconds / splits
            growing = seconds
            if earlier is not None:  # What did not grow between two samples is overhead.
                growing = (seconds - earlier[1]) / (1 - (earlier[0] / rows) ** power)
                growing = min(max(growing, 0.3 * seconds), seconds)
            cost = Cost(rows, times * growing, power, times * (seconds - growing), scores.prepare_rate / 4)
            earlier, rows = (rows, seconds), rows * (4 if power < 1.5 else 2)
            fits = cost.seconds(most) * len(plan.splits) < budget.share(_TRIAL_SHARE)
            if (
                earlier[0] == most
                or fits
                or cost.seconds(min(rows, most)) / times > budget.share(_PROBE_SHARE)
            ):
                return cost

    def size(self, cost: Cost, share: float) -> Size:
        """The most folds and rows with which a trial takes about `share` of the time."""
        plan, allowed = self._problem.plan, self._budget.share(share)
        most, n_splits = plan.train_rows, len(plan.splits)
        if self._own_cv:  # Sampled only when hardly a trial would end otherwise.
            if n_splits * cost.seconds(most) < self._budget.share(0.5):
                return Size(n_splits)
            allowed = max(allowed, self._budget.share(0.2))
        elif not self._pooled:
            # With one split, boosting rounds need a second fit anyway.
            two = self._problem.recipe.rounds is not None or len(plan.splits[0][1]) < _ENOUGH_VALIDATION
            n_splits = min(n_splits, max(int(allowed / cost.seconds(most)), 1 + two))
        fits = max(n_splits, 1 + bool(self._problem.recipe.rounds))
        if fits * cost.seconds(most) < min(2 * allowed, self._budget.share(0.6)):
            return Size(n_splits)
        rows = cost.rows_in(allowed / fits, 2 * FEWEST_ROWS, most)
        if not (self._own_cv or self._pooled) and fits * cost.seconds(rows) > self._budget.share(0.4):
            n_splits = 1
        return Size(n_splits, rows if rows < most else None)
