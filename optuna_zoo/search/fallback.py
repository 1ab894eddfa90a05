"""A model that costs one pass over the rows, for a search whose time was too short for its own to learn."""

import math
from dataclasses import replace

from sklearn.linear_model import Ridge

from optuna_zoo import families
from optuna_zoo.estimators.linear.class_means import ClassMeansClassifier
from optuna_zoo.families import DataProfile, Family
from optuna_zoo.objectives import records
from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.search.context import Context
from optuna_zoo.space import Space
from optuna_zoo.tasks.classification import Classification
from optuna_zoo.tasks.regression import Regression


class Fallback(Family):
    name = "fallback"
    estimators = {"classification": ClassMeansClassifier, "regression": Ridge}
    cheap_work, fit_growth = math.inf, 1.0

    def space(self, data: DataProfile) -> Space:
        return Space()


def needs_fallback(context: Context, overrides: Overrides) -> bool:
    """Whether the clock left a search with no score at all, and the fallback may stand in."""
    history, budget = context.history, context.budget
    if not budget.is_timed or any(trial.values for trials in history.by_model.values() for trial in trials):
        return False
    too_slow = any(records.TOO_SLOW in trial.user_attrs for trial in history.done)
    return (too_slow or len(history.done) < budget.n_trials) and _is_left_to_us(context.problem, overrides)


def _is_left_to_us(problem: Problem, overrides: Overrides) -> bool:
    """Whether it is plain classification or regression, with models that the user has set nothing on."""
    task = problem.task
    is_plain = type(task) in (Classification, Regression) and not (task.goals.several or task.data.fit_params)
    if not is_plain or overrides.steps or overrides.call:
        return False
    return all(each.preparation.schema for each in problem.candidates.values()) and all(
        type(spec.family).__module__.startswith(families.__name__)
        and spec.family.owns(spec.model)
        and not (spec.entry_nodes if spec.by_name else spec.given)
        for spec in problem.models.specs.values()
    )


def fallback_budget(budget: Budget) -> Budget:
    """One brief trial, so that most of the time that is left goes to the final fit."""
    share = budget.policy.fallback_trial_share
    policy = replace(budget.policy, trial_share=share, counted_trials_share=share)
    seconds = max(budget.left, policy.fallback_seconds) if budget.covers_refit else None
    return Budget(1, seconds, policy=policy)
