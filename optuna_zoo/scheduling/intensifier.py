"""How much of the work a trial does: its folds and rows, from probes on growing samples.

They are settled before the first trial and stored, so all scores of a study come from the same rows.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from optuna_zoo.evaluation import Deadline, Fidelity, TrialResult
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import Cost, CostModel
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.workers.jobs import OutOfTime

# Runs a model, untuned or at its first searched setting.
Probe = Callable[[str, bool, Fidelity, Deadline], TrialResult]


class Intensifier:
    """Chooses each model's folds and rows.

    Attributes:
        hanging: The models that, untuned, did not end even on the smallest sample.
    """

    def __init__(self, budget: Budget, costs: CostModel) -> None:
        self._budget, self._policy, self._costs = budget, budget.policy, costs
        self.hanging: set[str] = set()

    def choose(self, probe: Probe) -> dict[str, Fidelity]:
        """In a list, every model must get its trials. In "auto", the first family sets the size for all."""
        workloads = list(self._costs.workloads.values())
        lead = workloads[0]
        sizes = {}
        if self._budget.is_timed and (self._budget.covers_refit or not lead.own_splits):
            probed = [lead] if lead.entrant else workloads
            # Two models can each have the usual share. Where all must open, the lead makes room for that.
            part = 1 / 2 if lead.entrant and lead.opening_trials else min(1.0, 2 / len(probed))
            sizes = {each.label: self._size(each, probe, part) for each in probed}
        folds = min((size.folds or lead.folds for size in sizes.values()), default=lead.folds)
        most = max((size.rows for size in sizes.values()), default=math.inf)
        return {
            each.label: Fidelity(sizes.get(each.label, Fidelity(most)).rows, folds, validation_rows=most)
            for each in workloads
        }

    def folds_for_blend(self, fidelities: Mapping[str, Fidelity]) -> int | None:
        """More than the default folds, if there is time: each of a blend's models then sees more rows."""
        budget, policy = self._budget, self._policy
        lead = next(iter(self._costs.workloads.values()))
        sampled = any(each.rows < math.inf for each in fidelities.values())
        slowest = max(map(self._costs.probed, self._costs.workloads)) / lead.folds
        if lead.keeps_folds or sampled or not (slowest and budget.covers_refit):
            return None
        allowed = budget.share(policy.blend_trial_share / lead.folds)
        folds = min(int(allowed / slowest), policy.most_blend_folds)
        return folds if folds >= policy.least_more_folds * lead.folds else None

    def _size(self, workload: Workload, probe: Probe, part: float) -> Fidelity:
        # A booster's untuned model has other rounds than its trials will.
        for untuned in (False, True) if workload.stops_early else (True, False):
            if cost := self._measure(workload, probe, untuned, part):
                folds = self._folds(workload, cost, part)
                return Fidelity(folds=folds) if workload.adapts else self._rows(workload, cost, part, folds)
        return Fidelity()

    def _measure(self, workload: Workload, probe: Probe, untuned: bool, part: float) -> Cost | None:
        """The cost of one fold; None if the setting fails or hangs. A trial will then store the cause."""
        budget, policy, whole = self._budget, self._policy, workload.train_rows
        timed_only = workload.can_stop or workload.adapts
        rows = whole if workload.adapts else policy.stoppable_probe_rows if timed_only else policy.fewest_rows
        deadline = Deadline(
            min(budget.share(policy.hung_probe_share), budget.trial_seconds), budget.deadline(None)
        )
        cost = None
        while True:
            rows, start = whole if 2 * rows > whole else rows, budget.clock()
            bound = math.inf if rows == whole else rows
            fidelity = Fidelity(rows, 1, policy.probe_rounds, bound)
            result = probe(workload.label, untuned, fidelity, deadline)
            if result.failure is not None:
                if untuned and cost is None and isinstance(result.failure, OutOfTime):
                    self.hanging.add(workload.label)
                return cost
            share = policy.probe_share if cost else policy.second_probe_share
            cost = self._costs.add_probe(workload.label, rows, result.seconds)
            took = min(budget.clock() - start, cost.seconds(rows) + rows * result.seconds.prepare_a_row)
            # The overhead of a short fit is noisy, so the probes go on unless a trial fits even with none.
            most = replace(cost, growing=cost.growing + cost.flat, flat=0.0).seconds(whole)
            fits = workload.folds * most < budget.share(policy.trial_share * part)
            if rows == whole or fits or policy.probe_growth * took > budget.share(share * part):
                return cost
            rows = int(rows * policy.probe_growth ** (1 / workload.growth))

    def _allowed(self, part: float) -> float:
        """The seconds that a trial should take."""
        policy = self._policy
        return self._budget.share(
            part * max(policy.trial_share, policy.counted_trials_share / self._budget.n_trials)
        )

    def _folds(self, workload: Workload, cost: Cost, part: float) -> int:
        policy, allowed = self._policy, self._allowed(part)
        if workload.keeps_folds:
            return workload.folds
        least = 1
        if not workload.adapts:  # Small folds are worth more.
            worth = math.sqrt(policy.enough_validation_rows / workload.validation_rows)
            allowed *= min(max(worth, 1 / policy.most_stretch), policy.most_stretch)
            # With one fold of that size, boosting rounds need a second fit anyway.
            enough = policy.enough_validation_rows * (2 if workload.stops_early else 1)
            least = 1 if workload.validation_rows >= enough else 2
        elif workload.validation_rows < policy.few_labels:
            allowed = max(allowed, self._budget.share(policy.few_labels_share * part))
        return min(max(int(allowed / cost.seconds(workload.train_rows)), least), workload.folds)

    def _rows(self, workload: Workload, cost: Cost, part: float, folds: int) -> Fidelity:
        policy, share, whole = self._policy, self._budget.share, workload.train_rows
        allowed, longest = self._allowed(part), share(policy.longest_trial_share)
        if workload.stops_early:
            allowed = max(allowed, share(policy.stoppable_trial_share * part))
        if workload.own_splits:
            allowed = max(allowed, share(policy.sampled_trial_share))
        else:
            longest = min(longest, policy.most_stretch * allowed)
        if folds * cost.seconds(whole) <= longest:
            return Fidelity(folds=folds)
        if workload.stops_early and self._budget.covers_refit:
            allowed = share(policy.sampled_booster_share)
        rows = cost.rows_in(allowed / folds, 2 * policy.fewest_rows, whole)
        sampled = Fidelity(rows if rows < whole else math.inf, folds)
        too_long = folds * cost.seconds(rows) > share(policy.longest_trial_share)
        return replace(sampled, folds=1) if too_long and not workload.keeps_folds else sampled
