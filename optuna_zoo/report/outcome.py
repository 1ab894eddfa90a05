"""What a search gave."""

from dataclasses import dataclass

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from optuna_zoo._types import Estimator, Params
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.objectives import Objective
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.problem.task import OutOfFold
from optuna_zoo.scheduling.budget import Budget


@dataclass(frozen=True)
class Final:
    """The model that a trial leads to, as it was fitted in the end.

    Attributes:
        changes: The parameters that differ from the trial's.
        shortfall: Why rows were left out.
        of_a_fold: It is one of the trial's own models, which a blend averages.
    """

    fitted: Fitted
    changes: Params
    shortfall: str | None
    of_a_fold: bool = False


@dataclass(frozen=True)
class Blended:
    """`shares` holds each trial and its weight. `score` and `answers` are on the folds that chose them."""

    estimator: Estimator
    shares: list[tuple[FrozenTrial, float]]
    score: float | None
    answers: list[np.ndarray]
    models: int


@dataclass(frozen=True)
class Outcome:
    """All that a report says about a search.

    Attributes:
        eligible: The complete trials that are within the space and keep their constraints.
        oof: The best trial's.
        final: The best trial's model. None with `refit=False`.
        command: Opens the stored study in the dashboard.
    """

    objective: Objective
    study: optuna.Study
    eligible: list[FrozenTrial]
    best: FrozenTrial
    oof: OutOfFold
    final: Final | None
    blended: Blended | None
    ended_by: str
    search_seconds: float
    budget: Budget
    command: str | None
    notes: list[str]
    test_score: float | None = None
    test_scores: dict[str, float] | None = None

    @property
    def candidate(self) -> Candidate:
        return self.objective.problem.candidate_of(self.best.user_attrs)

    @property
    def estimator(self) -> Estimator | None:
        """The model to deploy."""
        if self.blended is not None:
            return self.blended.estimator
        return None if self.final is None else self.final.fitted.estimator

    @property
    def changes(self) -> Params:
        """The parameters in which the best trial's model differs from that trial."""
        return {} if self.final is None else self.final.changes | self.final.fitted.cut
