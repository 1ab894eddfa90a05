"""All that scheduling knows about a model and its rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.evaluation import Fidelity
from optuna_zoo.families import Entrant
from optuna_zoo.objectives import Objective

Rescale = Callable[[ReadOnlyParams, float, float], tuple[Params, float]]


def unchanged(params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
    return {}, 1.0


@dataclass(frozen=True)
class Workload:
    """The size of the work, and how a model copes with a deadline.

    Attributes:
        rows: Those of the final fit. `train_rows`, `validation_rows` and `folds` are the whole plan's.
        learned_rows: The model learns from a sample of at most this many.
        width: The values in a row.
        classes: How many there are; 0 for other tasks.
        growth: A fit's time grows with this power of the rows.
        refit_fits: The final fit costs this many fits.
        keeps_folds: No fold may be dropped. `own_splits`: they are the user's, and are sampled only in need.
        can_stop: A fit ends by its deadline.
        stops_early: A fit chooses its rounds.
        adapts: A fit takes any time that it is given.
        is_known: The model is one of a family's own, whose cost can be foreseen.
        entrant: What "auto" knows of it. `settings` and `parameters` count those of its space.
        opening_trials: Among several models, it gets these before any is favoured.
        rescale: As `Trainer.rescaled`.
    """

    label: str
    rows: int
    train_rows: int
    validation_rows: int
    folds: int
    test_rows: int = 0
    learned_rows: float = math.inf
    width: float = 20.0
    classes: int = 0
    growth: float = 1.0
    refit_fits: float = 1.0
    keeps_folds: bool = False
    own_splits: bool = False
    can_stop: bool = False
    stops_early: bool = False
    adapts: bool = False
    is_known: bool = True
    entrant: Entrant | None = None
    settings: float = math.inf
    parameters: int = 1
    opening_trials: int = 0
    rescale: Rescale = unchanged

    @classmethod
    def of(cls, objective: Objective, label: str) -> "Workload":
        task, candidate = objective.problem.task, objective.problem.candidates[label]
        plan, trainer, space = task.plan, candidate.trainer, candidate.model_space
        entrant = objective.problem.models.entrants.get(label)
        own_build = objective.overrides("build")
        # With a cost among the goals, a changed model would no longer be the trial's.
        as_tried = own_build or objective.overrides("suggest") or task.goals.has_costs
        return cls(
            label,
            len(task.final_rows),
            int(min(plan.train_rows, task.training_bound(candidate.spec))),
            len(plan.splits[0][1]),
            len(plan.splits),
            test_rows=0 if plan.test_rows is None else len(plan.test_rows),
            learned_rows=task.learned_bound(candidate.spec),
            width=candidate.width,
            classes=0 if task.classes is None else len(task.classes),
            growth=candidate.family.fit_growth,
            refit_fits=task.refit_fits * (2 if task.fits_test_rows else 1),
            keeps_folds=task.options.cv is not None or task.scoring.mode == "pooled",
            own_splits=task.options.cv is not None,
            can_stop=trainer.can_stop(candidate.builder.model) and not own_build,
            stops_early=trainer.chooses is not None,
            adapts=trainer.adapts and not own_build,
            is_known=candidate.family.owns(candidate.builder.model),
            entrant=entrant,
            settings=math.inf if objective.overrides("suggest") else space.space.size,
            parameters=len(space.searched),
            opening_trials=min(task.opening_trials, 1 + len(space.first_points)),
            rescale=unchanged if as_tried else candidate.rescaled,
        )

    def rows_at(self, fidelity: Fidelity) -> tuple[float, float]:
        """A fold's training and validation rows."""
        train = min(self.train_rows, fidelity.rows, fidelity.validation_rows)
        return train, min(self.validation_rows, fidelity.validation_rows)
