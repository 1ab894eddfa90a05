"""A model that costs one pass over the rows, for a search whose time was too short for its own to learn."""

import math

from sklearn.linear_model import Ridge

from optuna_zoo.estimators.class_means import ClassMeansClassifier
from optuna_zoo.families import DataProfile, Family
from optuna_zoo.objectives import Objective, records
from optuna_zoo.problem.task import Task
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.search.context import Context
from optuna_zoo.space import Space


class Fallback(Family):
    name = "fallback"
    estimators = {"classification": ClassMeansClassifier, "regression": Ridge}
    cheap_work, fit_growth = math.inf, 1.0

    def space(self, data: DataProfile) -> Space:
        return Space()


def is_starved(context: Context) -> bool:
    """Whether the clock left a supervised search of our families with no model, or one barely begun."""
    objective, best, budget = context.objective, context.history.best, context.budget
    problem = objective.problem
    if isinstance(problem.lead.family, Fallback):
        return False
    ours = all(
        each.family.owns(each.builder.model) and each.preparation.schema
        for each in problem.candidates.values()
    )
    own_steps = any(map(objective.overrides, ("suggest", "build", "score", "__call__")))
    if (
        not (budget.is_timed and ours and type(problem.task) is Task)
        or own_steps
        or problem.task.goals.several
    ):
        return False
    if best is None:
        return len(context.history.done) < budget.n_trials or any(
            records.TOO_SLOW in t.user_attrs for t in context.history.done
        )
    begun = best.user_attrs.get(records.ROUNDS, math.inf) < budget.policy.few_rounds
    return begun and bool(best.user_attrs.get(records.STILL_IMPROVING))


def fallback_for(objective: Objective, budget: Budget) -> tuple[Objective, Budget]:
    """The same task for the fallback, and what is left of the time."""
    task = objective.problem.task
    other = objective.for_search(task.seed, None, task.options.default_folds, Fallback())
    policy = budget.policy
    left = (budget.end - budget.clock() - policy.overrun_seconds) / (1 + policy.overrun_share)
    return other, Budget(1, max(left, policy.fallback_seconds) if budget.covers_refit else None)


def is_far_better(score: float, than: float) -> bool:
    """Whether it leaves under half the loss. Scores are best at 0 or at 1."""
    perfect = 0.0 if max(score, than) <= 0 else 1.0
    return perfect - score < (perfect - than) / 2
