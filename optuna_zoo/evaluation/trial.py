"""The four values that carry a trial."""

import enum
import math
from dataclasses import dataclass, field

import numpy as np

from optuna_zoo._types import Params
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.workers.jobs import Limit


@dataclass(frozen=True)
class Config:
    """What to fit.

    Attributes:
        family: The candidate's label.
        model: The model's parameters, by its own names.
        preparation: The preparation's. With none, it is the plain one.
        exact: The values were given rather than drawn, as those of the untuned model are.
    """

    family: str
    model: Params
    preparation: Params = field(default_factory=dict)
    exact: bool = False

    @property
    def params(self) -> Params:
        return self.model | self.preparation


@dataclass(frozen=True)
class Fidelity:
    """How much of the work to do. Infinity and None stand for all of it.

    Attributes:
        rows: The most rows to train on.
        folds: How many of the splits, from the first.
        rounds: The fit is only timed, on about this many rounds, and gets no score.
        validation_rows: The most rows to validate on. All models of a study have the same.
    """

    rows: float = math.inf
    folds: int | None = None
    rounds: int | None = None
    validation_rows: float = math.inf


@dataclass(frozen=True)
class Deadline(Limit):
    """When a job is stopped. `shortens` and `usable` are for the fits' `Timer`."""

    shortens: bool = False
    usable: float = 1.0


class Keep(enum.Flag):
    """What a result holds beside scores and times."""

    NOTHING = 0
    PREDICTIONS = enum.auto()
    MODELS = enum.auto()


@dataclass(frozen=True)
class TrialSpec:
    config: Config
    fidelity: Fidelity = field(default_factory=Fidelity)
    deadline: Deadline = field(default_factory=Deadline)
    keep: Keep = Keep.NOTHING
    threads: int = 1


@dataclass(frozen=True)
class Seconds:
    """Means over the folds.

    Attributes:
        plain_fit: What the model's own `fit` would take, with no fast path and no rounds to spare.
        prepare_a_row: What preparing a row took, when it was last done.
    """

    fit: float = 0.0
    score: float = 0.0
    plain_fit: float = 0.0
    prepare_a_row: float = 0.0


@dataclass(frozen=True)
class TrialResult:
    """What the evaluation of a trial gave.

    Attributes:
        values: One for each goal. Empty if the trial failed, was pruned or was only timed.
        fold_scores: The main score on each fold, as far as the trial got.
        reported: For each other score or cost, its value on each fold; or its one value, if folds are pooled.
        train_scores: For each score, its value on each fold's training rows, if those were asked for.
        spreads: The standard deviations over folds of the seconds to fit and to score.
        threshold: The best cut on all out-of-fold answers, if the cut is tuned.
        chosen: The parameters that training settled, such as a booster's rounds.
        unfinished: The time or a cap ended the training while the model was still improving.
        capped: Our bound on iterations stopped the solver.
        oof_predictions: Each fold's answers about its validation rows, if they were to be kept.
        fold_models: Each fold's model, if they were to be kept and can be deployed; they hold `model_bytes`.
        footprint: The deployed model's forecast figures, for each of the `limits`.
        constraints: The largest value over the folds of each of the objective's own.
    """

    values: tuple[float, ...] = ()
    fold_scores: list[float] = field(default_factory=list)
    seconds: Seconds = field(default_factory=Seconds)
    reported: dict[str, list[float]] = field(default_factory=dict)
    train_scores: dict[str, list[float]] = field(default_factory=dict)
    spreads: tuple[float, float] = (0.0, 0.0)
    threshold: float | None = None
    chosen: Params = field(default_factory=dict)
    unfinished: bool = False
    capped: bool = False
    oof_predictions: list[np.ndarray] = field(default_factory=list)
    fold_models: list[PreparedModel] = field(default_factory=list)
    model_bytes: int = 0
    footprint: dict[str, float] = field(default_factory=dict)
    constraints: dict[str, float] = field(default_factory=dict)
    failure: Exception | None = None
