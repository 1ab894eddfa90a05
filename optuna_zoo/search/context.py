"""What the stages of one search share."""

import contextlib
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import n_rows
from optuna_zoo.evaluation import Config, Deadline, Evaluator, Keep, TrialResult, TrialSpec
from optuna_zoo.evaluation.answers import AnswerScorer
from optuna_zoo.evaluation.fold_store import FoldStore, Standing
from optuna_zoo.model.output.base import Folds
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.objectives import records
from optuna_zoo.objectives.trials import Trials
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.refit_planner import RefitPlanner
from optuna_zoo.search.executor import Executor


@dataclass(frozen=True)
class Context:
    problem: Problem
    evaluator: Evaluator
    trials: Trials
    budget: Budget
    executor: Executor
    costs: CostModel
    history: History
    store: FoldStore
    blends: bool

    @property
    def splits(self) -> list[Split]:
        return self.evaluator.cache.widest(self.costs.fidelities)

    def out_of_fold(self, answers: list[np.ndarray]) -> Folds:
        """Each fold's answers beside its validation rows."""
        return [(valid, own) for (_, valid), own in zip(self.splits, answers, strict=False)]

    def answer_scorer(self) -> AnswerScorer:
        return AnswerScorer(self.problem.task, self.evaluator.score, self.splits)

    def spec(self, config: Config, deadline: Deadline) -> TrialSpec:
        label, keep = config.family, Keep.PREDICTIONS
        if self.averages_folds(label) or self._extends(label) or self.problem.task.options.limits:
            keep |= Keep.MODELS
        return TrialSpec(config, self.costs.fidelities[label], deadline, keep)

    def averages_folds(self, label: str) -> bool:
        """Whether a blend takes this model's fold models as they are: together they saw every row."""
        task, fidelity = self.problem.task, self.costs.fidelities[label]
        more_rows = len(self.problem.final_rows) > len(task.plan.rows)
        if not self.blends or task.data.known is not None or task.plan.ordered or more_rows:
            return False
        if task.options.limits:  # One refitted model takes far less room than those of all folds.
            return False
        seen = np.zeros(n_rows(task.data.X), dtype=bool)
        for train, _ in self.evaluator.cache.splits(fidelity):
            seen[train] = True
        return bool(seen[task.plan.rows].all())

    def _extends(self, label: str) -> bool:
        """After a single split, a model that adapts to the time may be trained further."""
        return self.costs.workloads[label].adapts and self.costs.folds(label) == 1 and self.budget.is_timed

    def keep(self, trial: FrozenTrial, result: TrialResult) -> None:
        """What a result has that the study does not."""
        label = self.history.label(trial)
        if result.seconds.prepare_a_row:
            self.costs.add_preparation(label, trial.number, result.seconds.prepare_a_row)
        if records.is_untuned(trial):
            self.store.untuned[trial.number] = result.oof_predictions
        if self.history.can_win(trial):
            self.store.add(trial.number, Standing(label, self.history.merit(trial)), result)

    def evaluate_again(self, trial: FrozenTrial, deadline: Deadline) -> TrialResult | None:
        """A trial of an earlier run or another process left no answers here. None if it fails now."""
        with contextlib.suppress(Exception):
            config = self.trials.config_of(trial)
            result = self.executor.evaluate(self.spec(config, deadline)).result()
            self.keep(trial, result)
            return result
        return None

    def extendable(self, trial: FrozenTrial) -> PreparedModel | None:
        """The trial's own network, unless there is time to train one on every row, which does better."""
        label = self.history.label(trial)
        if not (self._extends(label) and self.store.has_models(trial.number)):
            return None
        anew = self.costs.refit(label, records.seconds_of(trial), trial.number)
        if anew.seconds(self.costs.workloads[label].rows) < self.budget.share(self.budget.policy.anew_share):
            return None
        model = self.store.results[trial.number].fold_models[0]
        return model if self.problem.candidates[label].trainer.can_extend(model) else None

    def has_fold_models(self, trial: FrozenTrial) -> bool:
        return self.store.has_models(trial.number) and self.averages_folds(self.history.label(trial))

    def planner(self, trial: FrozenTrial) -> RefitPlanner:
        config = self.trials.config_of(trial)
        extends = self.extendable(trial) is not None
        return RefitPlanner(self.budget, self.costs, config.family, trial, config.model, extends)
