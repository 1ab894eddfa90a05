"""Whether another trial starts, and how long it may take."""

import math
from collections.abc import Callable

from optuna.trial import FrozenTrial

from optuna_zoo._text import count
from optuna_zoo.evaluation import Deadline, Seconds
from optuna_zoo.objectives import records
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.refit_planner import RefitPlanner


class Scheduler:
    """Decides whether a trial starts, and its time limit.

    Args:
        refit: Plans a trial's final fit. It gives None if there is to be none.
        blends: The best trials are to be blended.
        hanging: The models whose untuned trial is not worth any time.

    Attributes:
        late: How many trials in a row ran into the deadline.
        is_spent: No trial that is worth having would end in time.
    """

    def __init__(
        self,
        budget: Budget,
        costs: CostModel,
        history: History,
        refit: Callable[[FrozenTrial], RefitPlanner | None],
        blends: bool = False,
        hanging: frozenset[str] = frozenset(),
    ) -> None:
        self._budget, self._policy, self._costs, self._history = budget, budget.policy, costs, history
        self._refit, self._blends, self._hanging = refit, blends, hanging
        self._planned: tuple[int, RefitPlanner | None] | None = None
        self.late, self.is_spent = 0, False

    @property
    def _searched(self) -> bool:
        return len(self._history.done) >= self._policy.early_trials

    def _best_refit(self, best: FrozenTrial) -> RefitPlanner | None:
        if self._planned is None or self._planned[0] != best.number:
            self._planned = best.number, self._refit(best)
        return self._planned[1]

    @property
    def deadline(self) -> float:
        """When the last trial must end. It moves with the best trial, since the final fit's time does."""
        budget, policy, best = self._budget, self._policy, self._history.best
        if best is None or not budget.covers_refit:
            return budget.deadline(None)
        planner = self._best_refit(best)
        seconds = planner.reserve(self._searched) if planner else 0.0
        if self._blends:
            members = min(policy.blend_refits * seconds, policy.blend_refit_share * budget.seconds)
            seconds = max(seconds, members) + policy.selection_share * budget.seconds
        return budget.deadline(seconds)

    @property
    def time_limit(self) -> str:
        return f"the time limit of {self._budget.seconds:g} s"

    def reached_target(self) -> str | None:
        best, target = self._history.best, self._budget.target_score
        if best is None or target is None or self._history.merit(best)[0] < self._history.signs[0] * target:
            return None
        return f"reaching target_score={target:g}"

    def reason_to_start_none(self) -> str | None:
        history, budget = self._history, self._budget
        if len(history.done) + len(history.running) >= budget.n_trials:
            return f"the limit of {count(int(budget.n_trials), 'trial')}"
        if budget.patience < math.inf and history.since_best + len(history.running) >= budget.patience:
            return f"patience={budget.patience}"
        if not budget.trials_are_asked_for and history.exhausted:
            return "trying every setting"
        if not budget.is_timed:
            return None
        recent = (seconds for label in self._costs.workloads for seconds in self._costs.recent(label))
        quickest = min(recent, default=0.0) if self._searched else 0.0
        is_late = self.late >= self._policy.late_trials or budget.clock() + quickest > self.deadline
        return self.time_limit if is_late or self.is_spent else None

    def deadline_for(self, label: str, untuned: bool) -> Deadline:
        budget, usable = self._budget, self._policy.usable_share
        if budget.trial_seconds < math.inf or not budget.is_timed:
            return Deadline(budget.trial_seconds, self.deadline, usable=usable)
        if untuned and label in self._hanging:
            return Deadline(0.0, self.deadline, True, usable)
        # The preparation is not the setting's fault, and a new worker has to do it all.
        seconds = min(self._allowance(label, untuned), self._still_fittable(label)) + self._costs.preparing(
            label
        )
        return Deadline(seconds, self.deadline, True, usable)

    def _allowance(self, label: str, untuned: bool) -> float:
        budget, policy, history, costs = self._budget, self._policy, self._history, self._costs
        even = (budget.seconds - budget.elapsed) / max(1, budget.n_trials - len(history.done))
        workload = costs.workloads[label]
        auto = workload.entrant is not None
        if costs.is_sampled_booster(label) and budget.covers_refit and not untuned:
            return policy.most_stretch * max(costs.probed(label), budget.share(policy.sampled_booster_share))
        # A later family of "auto" has no probe. If its fit cannot be cut short, too little time wastes it.
        is_all_or_nothing = auto and not (workload.stops_early or workload.adapts or costs.recent(label))
        forecast = costs.next_trial(label) if is_all_or_nothing else costs.probed(label)
        needed = max(policy.most_stretch * even, policy.forecast_times * forecast)
        least = min(needed, budget.share(policy.greatest_allowance_share))
        if untuned and budget.seconds >= policy.long_seconds and not (auto and history.best):
            share = policy.untuned_share / (1 if auto else len(costs.workloads))
            return max(least, budget.share(max(share, policy.sampled_trial_share)))
        if history.best is None:
            first = budget.share(policy.first_allowance_share)
            # A booster loses less by fewer rounds than by a final fit that has no time.
            return first if workload.stops_early and not untuned else max(least, first)
        usual = max(policy.usual_times * costs.next_trial(label), budget.share(policy.least_allowance_share))
        best = costs.of_trial(history.label(history.best), records.seconds_of(history.best))
        return max(least, min(usual, budget.share(policy.most_allowance_share)), policy.most_stretch * best)

    def _still_fittable(self, label: str) -> float:
        """A costlier winner is no use unless it can be fitted on every row, where the best so far can."""
        budget, best = self._budget, self._history.best
        planner = self._best_refit(best) if best and budget.covers_refit else None
        if best is None or planner is None or planner.seconds > budget.share(self._policy.early_refit_share):
            return math.inf
        workload, folds = self._costs.workloads[label], self._costs.folds(label)
        if self._costs.is_sampled(label) and (workload.stops_early or label != self._history.label(best)):
            return math.inf  # Another model, or more rounds, may be worth a final fit on a sample.
        refit = self._policy.refit_margin * self._costs.refit(label, Seconds(plain_fit=1.0)).growth_to(
            workload.rows
        )
        return math.inf if workload.adapts else (budget.end - budget.clock()) * folds / (folds + refit)
