"""Which of several models gets the next trial: the one with the most promise for the time it has had.

It reads only the history, so a resumed or shared search goes on in the same way.
"""

import math
from typing import NamedTuple

from optuna.trial import FrozenTrial

from optuna_zoo.objectives import records
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.workload import Workload

_LIKELY = 0.5  # From this prior, a family of "auto" gets its opening trials.


class Claim(NamedTuple):
    """A model's claim on the next trial. The greatest wins."""

    has_more: bool
    fits: bool
    opens: bool
    promise_a_second: float


class FamilySelector:
    def __init__(self, budget: Budget, costs: CostModel, history: History) -> None:
        self._budget, self._policy, self._costs = budget, budget.policy, costs
        self._history = history

    def choose(self, seconds_left: float) -> str | None:
        """None if the time left suits only families of "auto" that are out of the race."""
        workloads = list(self._costs.workloads.values())
        lead = workloads[0]
        named = [each for each in workloads if not each.entrant and not self._count(each)]
        if named and self._count(lead):  # A model that the user named does not wait for those of "auto".
            return named[0].label
        if lead.entrant and self._budget.is_timed:
            # On a sample, the search is brief, and rivals would take the time that tunes the likely winner.
            due = self._policy.lead_trials * (2 if self._costs.is_sampled_booster(lead.label) else 1)
            due = 1 if self._is_heavy(lead) else due
            if self._count(lead) < due and not lead.opening_trials:
                return lead.label
        elif untried := [each for each in workloads if not self._count(each)]:
            return untried[0].label
        claims = {each.label: self._claim(each, seconds_left) for each in workloads}
        label = max(claims, key=claims.__getitem__)
        return None if self._is_futile(self._costs.workloads[label], claims) else label

    def _is_futile(self, workload: Workload, claims: dict[str, Claim]) -> bool:
        if not (self._is_challenger(workload) and self._count(workload) >= self._policy.early_trials):
            return False
        waiting = any(claim.has_more and not claim.fits for claim in claims.values())
        return waiting and self._promise(workload) < self._policy.futile_promise

    def affords_untuned(self, label: str) -> bool:
        """Whether a model's untuned trial is due. In "auto", a costly one waits until its family leads."""
        workload, history = self._costs.workloads[label], self._history
        if not (self._is_challenger(workload) or self._is_heavy(workload)):
            return True
        leads = history.best is not None and history.label(history.best) == label
        if leads and self._count(workload) >= self._policy.untuned_after_trials:
            return True
        seconds = self._costs.next_trial(label) * (workload.entrant.untuned if workload.entrant else 1)
        return seconds < self._budget.share(self._policy.cheap_untuned_share)

    def _is_heavy(self, workload: Workload) -> bool:
        """The first family of "auto", if many classes make its untuned trial displace a rival's."""
        is_slow = self._costs.probed(workload.label) > self._budget.share(self._policy.cheap_untuned_share)
        return _is_learned(workload) and workload.classes >= self._policy.many_classes and is_slow

    def _is_challenger(self, workload: Workload) -> bool:
        """A later family of "auto", against the clock. Untuned, it says little about what it can do."""
        is_lead = workload.label == next(iter(self._costs.workloads))
        return _is_learned(workload) and self._budget.is_timed and not is_lead

    def _telling(self, workload: Workload, trials: list[FrozenTrial]) -> list[FrozenTrial]:
        skips_untuned = self._is_challenger(workload)
        own = (trial for trial in trials if self._history.label(trial) == workload.label)
        return [trial for trial in own if not (skips_untuned and records.is_untuned(trial))]

    def _count(self, workload: Workload) -> int:
        history = self._history
        return len(self._telling(workload, history.by_model[workload.label] + history.running))

    def _claim(self, workload: Workload, seconds_left: float) -> Claim:
        policy, count = self._policy, self._count(workload)
        spent, next_cost = self._charges(workload)
        has_more = self._history.has_untried(workload.label)
        fits = next_cost < seconds_left * (1 if count else policy.new_family_share)
        opens = count < workload.opening_trials and _prior(workload) >= _LIKELY
        return Claim(has_more, fits, opens, self._promise(workload) / (spent + next_cost))

    def _charges(self, workload: Workload) -> tuple[float, float]:
        """What its trials have cost, and what the next will. With no clock, trials are counted."""
        budget, policy, count = self._budget, self._policy, self._count(workload)
        if not budget.is_timed:
            return count, 1.0
        least = max(policy.least_trial_seconds, policy.least_trial_part * budget.seconds / budget.n_trials)
        spent = [max(seconds, least) for seconds in self._costs.spent(workload.label)]
        next_cost = max(self._costs.next_trial(workload.label), least)
        return sum(spent) + next_cost * max(count - len(spent), 0), next_cost

    def _promise(self, workload: Workload) -> float:
        policy, history, count = self._policy, self._history, self._count(workload)
        trials = self._telling(workload, history.by_model[workload.label])
        best = max((history.merit(t)[0] for t in trials if t.number in history.complete), default=-math.inf)
        if history.best is None or best == -math.inf:
            untried = 1.0 if self._is_challenger(workload) else policy.untried_promise
            return _prior(workload) * untried * policy.failure_discount**count
        top = history.merit(history.best)[0]
        loss = 1 - top if 0 < top <= 1 else abs(top)  # Scores are best at 0 or at 1.
        hope = math.exp(-(top - best) / max(loss, math.ulp(1)) * math.sqrt(count) / policy.reach)
        floor = policy.least_auto_promise if workload.entrant else policy.least_promise
        if len(history.signs) > 1:
            floor = policy.least_trade_off_promise
        return max(hope, floor) * (1 if best == top else _prior(workload))


def _is_learned(workload: Workload) -> bool:
    """A family of "auto" that is judged by its learned first trials. Detectors have opening ones instead."""
    return bool(workload.entrant) and not workload.opening_trials


def _prior(workload: Workload) -> float:
    entrant = workload.entrant
    return entrant.prior * min(1.0, entrant.best_rows / workload.train_rows) if entrant else 1.0
