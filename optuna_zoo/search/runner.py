"""Runs a study's trials within a budget."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import count
from optuna_zoo.objectives import Objective, records
from optuna_zoo.report.progress import Progress
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.storage import store_record

Callback = Callable[[optuna.Study, FrozenTrial], None]
# The share of the time that the untuned model may take before default folds are dropped.
_UNTUNED_SHARE = 0.35


class Runner:
    def __init__(
        self, objective: Objective, study: optuna.Study, record: dict[str, Any], budget: Budget
    ) -> None:
        self._objective, self._study, self._record, self._budget = objective, study, record, budget
        self._done, self._quickest = 0, math.inf
        self._best: FrozenTrial | None = None
        self._tried: set[str] = set()
        for trial in study.get_trials(deepcopy=False):
            self._note(trial)
        self.resumed = self._done

    def run(self, callbacks: Sequence[Callback], with_first_trials: bool, verbose: int) -> str:
        """Returns what ended the search."""
        if reason := self._reason_to_stop():
            return reason
        self._enqueue(with_first_trials)
        objective, budget = self._objective, self._budget
        can_drop_folds = objective.options["cv"] is None and objective.problem.scoring.mode != "pooled"
        if can_drop_folds and self._record["n_splits"] is None:
            objective.limits.fold_budget = _UNTUNED_SHARE * budget.seconds

        def run_trial(trial: optuna.Trial) -> float:
            with no_warnings():
                return objective(trial)

        def after_trial(study: optuna.Study, trial: FrozenTrial) -> None:
            nonlocal reason
            self._note(trial)
            if self._record["n_splits"] is None and trial.value is not None:
                self._record["n_splits"], objective.limits.fold_budget = len(objective.splits), None
                store_record(study, self._record)
            progress.show(self._done, None if self._best is None else self._best.value)
            if reason := self._reason_to_stop():
                study.stop()

        with Progress(budget.n_trials, budget.seconds, budget.start, shown=verbose > 0) as progress:
            try:
                self._study.optimize(run_trial, callbacks=[after_trial, *callbacks])
            except KeyboardInterrupt:
                if self._best is None:
                    raise
                return "Ctrl-C"
        return reason or "the sampler or a callback"

    def _enqueue(self, with_first_trials: bool) -> None:
        study, objective = self._study, self._objective
        trials = study.get_trials(deepcopy=False)
        if any(
            records.is_untuned(t) and (records.counts(t) or t.state == TrialState.WAITING) for t in trials
        ):
            return
        objective.enqueue_untuned(study)
        if with_first_trials and not objective.overrides("suggest"):
            recipe = objective.problem.recipe
            points = [recipe.untuned_point] if recipe.untuned_allowed else []
            for point in recipe.first_points:
                if point not in points and len(study.get_trials(deepcopy=False)) < self._budget.n_trials:
                    points.append(point)
                    study.enqueue_trial(point)

    def _note(self, trial: FrozenTrial) -> None:
        if not records.counts(trial):
            return
        self._done += 1
        recipe = self._objective.problem.recipe
        # With early stopping, the untuned model's point has yet to be tried with its own count of rounds.
        if not records.is_untuned(trial) or (not trial.user_attrs.get(records.OUTSIDE) and not recipe.rounds):
            self._tried.add(repr(sorted(trial.params.items())))
        if trial.state == TrialState.COMPLETE:
            assert trial.value is not None and trial.duration is not None
            self._quickest = min(self._quickest, trial.duration.total_seconds())
            if self._best is None or trial.value > self._best.values[0]:
                self._best = trial

    @property
    def _exhausted(self) -> bool:
        return len(self._tried) >= self._objective.space.size and not self._objective.overrides("suggest")

    @property
    def tried_everything_and_found_one(self) -> bool:
        """Then the untuned model is a real winner, even if every other setting failed."""
        return self._exhausted and self._best is not None

    def _reason_to_stop(self) -> str | None:
        """Also moves the deadline, since the final fit depends on the best trial."""
        budget, objective = self._budget, self._objective
        if self._best is not None and self._best.values[0] >= budget.target_score:
            return f"reaching target_score={budget.target_score:g}"
        if self._done >= budget.n_trials:
            return f"the limit of {count(int(budget.n_trials), 'trial')}"
        if self._exhausted and not budget.trials_are_asked_for:
            return "trying every setting"
        time_limit = f"the time limit of {budget.seconds:g} s"
        if self._best is None:
            # One trial that may win always gets to finish: without it there is no model to return.
            return time_limit if self._done > 2 and budget.elapsed > budget.seconds else None
        objective.limits.deadline = budget.deadline(self._final_fit_seconds(self._best))
        # A first trial's time says little about the next one's.
        needed = self._quickest if self._done > 2 else 0
        return time_limit if time.monotonic() + needed > objective.limits.deadline else None

    def _final_fit_seconds(self, best: FrozenTrial) -> float:
        problem = self._objective.problem
        growth = len(problem.plan.rows) / max(len(train) for train, _ in problem.plan.splits)
        return float(best.user_attrs.get(records.FIT_TIME, 0.0) * growth**problem.request.family.fit_growth)
