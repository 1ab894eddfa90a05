"""What a search gave."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.splits import Split
from optuna_zoo.evaluation import Config
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.model.output.base import Folds
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.problem.problem import Problem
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
        config_of, estimator_of: A trial's setting, and its unfitted model.
        train_rows: For each model, the most rows that a fold trained on.
        validation_rows: The bound on a fold's validation rows, or infinity.
        eligible: The complete trials that are within the space and keep their constraints.
        oof: The best trial's.
        final: The best trial's model. None with `refit=False`.
        command: Opens the stored study in the dashboard.
        untuned_answers: By trial, the out-of-fold answers of the untuned models that this run tried.
        is_exhausted: Every setting of the space was tried.
        is_shared: The study is in a storage that others can read.
        is_seeded: The user gave the seed.
    """

    problem: Problem
    overrides: Overrides
    config_of: Callable[[FrozenTrial], Config]
    estimator_of: Callable[[FrozenTrial], PreparedModel]
    splits: list[Split]
    train_rows: dict[str, int]
    validation_rows: float
    study: optuna.Study
    eligible: list[FrozenTrial]
    best: FrozenTrial
    oof: Folds
    ended_by: str
    search_seconds: float
    budget: Budget
    command: str | None
    notes: list[str]
    untuned_answers: dict[int, list[np.ndarray]] = field(default_factory=dict)
    is_exhausted: bool = False
    is_shared: bool = False
    is_seeded: bool = True
    final: Final | None = None
    blended: Blended | None = None
    test_score: float | None = None
    test_scores: dict[str, float] | None = None

    @property
    def candidate(self) -> Candidate:
        return self.problem.candidate_of(self.best.user_attrs)

    @property
    def estimator(self) -> Estimator | None:
        """The model to deploy."""
        if self.blended is not None:
            return self.blended.estimator
        return None if self.final is None else self.final.fitted.estimator

    @property
    def final_rows(self) -> np.ndarray:
        """The rows that the deployed model has seen."""
        assert self.final is not None
        return self.problem.final_rows if self.final.of_a_fold else self.final.fitted.rows

    @property
    def changes(self) -> Params:
        """The parameters in which the best trial's model differs from that trial."""
        return {} if self.final is None else self.final.changes | self.final.fitted.cut
