"""The final fit: on every row if the time allows, and stronger than a trial's if there is time to spare."""

import math
from dataclasses import dataclass, replace

from optuna.trial import FrozenTrial

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.objectives import records
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import Cost, CostModel


@dataclass(frozen=True)
class Attempt:
    """One fit. `changes` are to the trial's parameters; a fit that takes up its time has `seconds`."""

    rows: int
    changes: Params
    seconds: float = math.inf


class RefitPlanner:
    """For one trial, whose model has `params`. `first` and `after` give the attempts, one at a time.

    Args:
        extends: The trial's own model is there to be trained further.

    Attributes:
        seconds: What the trial's own settings would take on every row.
    """

    def __init__(
        self,
        budget: Budget,
        costs: CostModel,
        label: str,
        trial: FrozenTrial,
        params: ReadOnlyParams,
        extends: bool = False,
    ) -> None:
        self._budget, self._policy, self._workload = budget, budget.policy, costs.workloads[label]
        self._trial, self._params, self._extends = trial, params, extends
        self._cost = costs.refit(label, records.seconds_of(trial), trial.number)
        self._is_sampled_booster = costs.is_sampled_booster(label)
        self._most, self._had, self._end = self._workload.rows, 0, budget.end
        self.seconds = self._cost.seconds(self._workload.rows)
        if extends:
            self.seconds = min(self.seconds, budget.share(self._policy.extension_share))

    def _rescaled(self, seconds: float) -> tuple[Params, float]:
        """The changes that bring the fit nearest to `seconds`, and how many times the cost they are."""
        workload = self._workload
        fixed = self._cost.a_row * workload.rows
        times = (seconds - fixed) / max(self.seconds - fixed, math.ulp(1))
        # A larger model than the trial's might break its constraints.
        if (records.is_exact(self._trial) or self._trial.constraints) and times >= 1:
            return {}, 1.0
        return workload.rescale(self._params, times, self._further(workload.rows))

    def _further(self, rows: int) -> float:
        """How many times the trial's rounds times rate a booster needs on `rows`."""
        further = (rows / self._cost.rows) ** self._policy.further_power
        if self._trial.user_attrs.get(records.STILL_IMPROVING):
            further *= self._policy.unfinished_further
        return min(further, self._policy.most_further)

    def _times_needed(self, rows: int) -> float:
        """How many times the trial's rounds a booster needs on `rows`, at its highest rate."""
        return self._further(rows) * self._rescaled(0)[1]

    def reserve(self, searched: bool) -> float:
        """The seconds of a timeout to keep for this fit; fewer until a few trials have `searched`."""
        policy, total = self._policy, self._budget.seconds
        if self.seconds > policy.longest_refit_share * total:
            searched |= self._workload.stops_early  # A booster's first trials are sound already.
            return (policy.partial_refit_share if searched else policy.early_refit_share) * total
        ample = policy.stronger_refit_share * total
        stronger = min(ample, self.seconds * self._rescaled(ample)[1])
        return min(policy.longest_refit_share * total, max(policy.refit_margin * self.seconds, stronger))

    def first(self, can_kill: bool, part: float = 1.0, hurry: bool = False) -> Attempt:
        """The first attempt at the final fit.

        Args:
            can_kill: A fit that overruns is lost, rather than cut short or waited for.
            part: This fit's part of the time, among a blend's.
            hurry: After Ctrl-C.
        """
        budget, policy, total = self._budget, self._policy, self._workload.rows
        if hurry:
            self._end = min(self._end, budget.clock() + policy.after_ctrl_c_seconds)
        left = self._end - budget.clock()
        spare = part * min(
            budget.left, left, math.inf if budget.covers_refit else budget.share(policy.untimed_refit_share)
        )
        if self._workload.adapts:
            timed = budget.covers_refit or self._extends or hurry
            has_more = budget.is_timed and spare > self.seconds and not (self._extends or hurry)
            longer = self._rescaled(spare / policy.refit_margin)[0] if has_more else {}
            return Attempt(total, longer, max(spare, 0) if timed else math.inf)
        changes: Params = {}
        times = 1.0
        if policy.refit_margin * self.seconds > left:
            changes, times = self._rescaled(left / policy.refit_margin)
        elif budget.is_timed and not hurry and (spare > self.seconds or self._is_sampled_booster):
            changes, times = self._rescaled(max(spare, self.seconds))
        cost = self._cost = replace(self._cost, growing=self._cost.growing * times)
        sure = self._workload.can_stop or (
            self._workload.is_known and policy.sure_times * cost.seconds(total) < left
        )
        if can_kill and budget.covers_refit and not (sure or hurry):
            brief = cost.rows_in(policy.brief_refit_share * min(left, budget.seconds), self._least, total)
            brief = min(brief, int(policy.brief_rows_share * total))
            if policy.sure_times * cost.seconds(brief) < left:
                return Attempt(brief, changes)
        rows = self._affordable()
        if not (changes and self._workload.stops_early and budget.covers_refit) or hurry:
            return Attempt(rows, changes)
        if cost.rows < rows < total:
            rounds = times * self._trial.user_attrs.get(records.ROUNDS, 1)
            self._cost = replace(cost, growing=cost.growing * min(1.0, policy.enough_rounds / rounds))
            return self._at_highest_rate(self._affordable(), max(budget.left, left / policy.refit_margin))
        if self._is_sampled_booster and times < self._times_needed(rows):
            return self._at_highest_rate(rows, max(spare, cost.seconds(rows)))
        return Attempt(rows, changes)

    def _at_highest_rate(self, rows: int, seconds: float) -> Attempt:
        """A booster gets all the rounds that `rows` need, and runs as many of them as `seconds` allow.

        That uses the time, however rough a forecast from a sample is. A further final fit keeps its part.
        """
        changes = self._workload.rescale(self._params, self._times_needed(rows), self._further(rows))[0]
        return Attempt(rows, changes, seconds / self._workload.refit_fits)

    def after(self, attempt: Attempt, seconds: float | None) -> Attempt | None:
        """The next attempt, if one is worth it, after one that took `seconds`; None if that one failed."""
        total, cost, margin = self._workload.rows, self._cost, self._policy.refit_margin
        if seconds is None:
            self._most = attempt.rows // 2
            if self._most < self._least // 2:
                return None
        else:
            self._had = attempt.rows
            # A smaller fit than the trial's is mostly overhead, and counts only if it was far slower.
            if attempt.rows >= cost.rows or seconds > self._policy.sure_times * cost.seconds(attempt.rows):
                self._cost = Cost(attempt.rows, seconds, cost.power, most=cost.most)
        rows = self._affordable()
        worth_it = rows > self._had and (rows == total or rows > margin * self._had)
        return replace(attempt, rows=rows) if worth_it else None

    @property
    def _least(self) -> int:
        return min(self._workload.rows, self._policy.fewest_rows)

    def _affordable(self) -> int:
        left, most = self._end - self._budget.clock(), self._most
        if (
            self._cost.seconds(most)
            * (1 if self._workload.can_stop else math.sqrt(self._policy.refit_margin))
            < left
        ):
            return most
        return self._cost.rows_in(left / self._policy.refit_margin, min(self._least, most), most)
