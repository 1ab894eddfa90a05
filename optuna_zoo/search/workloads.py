"""A problem in the terms that scheduling needs."""

import math

from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scheduling.workload import Workload, unchanged


def workload_of(problem: Problem, overrides: Overrides, label: str) -> Workload:
    task, candidate, entrant = problem.task, problem.candidates[label], problem.models.entrants.get(label)
    plan, trainer, space = task.plan, candidate.trainer, candidate.model_space
    # With a cost among the goals, a changed model would no longer be the trial's.
    as_tried = overrides.build or overrides.suggest or task.goals.has_costs
    return Workload(
        label,
        len(problem.final_rows),
        int(min(plan.train_rows, candidate.training_bound)),
        len(plan.splits[0][1]),
        len(plan.splits),
        test_rows=0 if plan.test_rows is None else len(plan.test_rows),
        learned_rows=candidate.learned_bound,
        width=candidate.width,
        classes=0 if task.classes is None else len(task.classes),
        growth=candidate.family.fit_growth,
        refit_fits=task.refit_fits * (2 if problem.fits_test_rows else 1),
        keeps_folds=task.options.cv is not None or task.scoring.mode == "pooled",
        own_splits=task.options.cv is not None,
        can_stop=trainer.can_stop(candidate.builder.model) and not overrides.build,
        stops_early=trainer.chooses is not None,
        adapts=trainer.adapts and not overrides.build,
        is_known=candidate.family.owns(candidate.builder.model),
        entrant=entrant,
        settings=math.inf if overrides.suggest else space.space.size,
        opening_trials=min(task.opening_trials, 1 + len(space.first_points)),
        rescale=unchanged if as_tried else candidate.rescaled,
    )
