"""What a trial stores beside its parameters and value, as user attributes."""

from dataclasses import dataclass
from typing import Any

from optuna import TrialPruned
from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_zoo.samplers.base import INTERRUPTED

FAMILY = "family"  # Which of several models the trial has. A parameter of this name chooses it.
UNTUNED = "untuned"  # True on the model as the user gave it.
PLACED = "params_are_nearest"  # True when its parameters in the study are the space's nearest point to it.
OUTSIDE = "outside_space"  # True when that model may not win. It is then stored as pruned, with its score.
FAILURE = "failure"  # Why the trial has no score, as text.
TOO_SLOW = "too_slow"  # True when it was stopped for taking longer than a trial may.
FOLD_SCORES = "fold_scores"
CHECKPOINT_SCORES = "checkpoint_scores"  # A network's, on its way through the first fold.
FIT_TIME = "fit_time"  # Mean seconds for one fit.
SCORE_TIME = "score_time"  # And for one fold's score.
SAVED_TIME = "saved_time"  # About how much longer a fit would take without its fast path.
CAPPED = "hit_max_iter"  # True when our bound on iterations stopped the solver in some fold.
ROUNDS = "rounds"  # Chosen by early stopping.
STILL_IMPROVING = "still_improving"  # True when the time or the cap ended the rounds or the training first.
CHECKPOINTS = 4  # A network's reports to a pruner are steps 0 to 3; its folds' follow.


@dataclass(frozen=True)
class Scores:
    """What scoring a setting gave.

    Attributes:
        value: None if it was dropped before the last fold; then `forecast` may say where it was heading.
        values: One for each goal of a multi-objective study.
        votes, network: Each fold's answers, and the only fold's network, if they were asked for.
        seconds: For all fits and scores, without the preparation, which takes `prepare_rate` seconds a row.
    """

    value: float | None
    forecast: float | None
    folds: list[float]
    fit_seconds: float
    score_seconds: float
    saved_seconds: float
    seconds: float
    prepare_rate: float
    rounds: int | None
    capped: bool
    still_improving: bool
    checkpoints: list[float]
    values: list[float] | None
    votes: list[Any] | None
    network: Any

    def store(self, trial: BaseTrial) -> Any:
        """The trial's value. Raises `TrialPruned` if it cannot win."""
        trial.set_user_attr(FOLD_SCORES, self.folds)
        trial.set_user_attr(FIT_TIME, self.fit_seconds)
        trial.set_user_attr(SCORE_TIME, self.score_seconds)
        if self.checkpoints:
            trial.set_user_attr(CHECKPOINT_SCORES, self.checkpoints)
        if self.saved_seconds:
            trial.set_user_attr(SAVED_TIME, self.saved_seconds)
        if self.capped:
            trial.set_user_attr(CAPPED, True)
        if self.still_improving:
            trial.set_user_attr(STILL_IMPROVING, True)
        if self.rounds is not None:
            trial.set_user_attr(ROUNDS, self.rounds)
        if self.value is not None and not trial.user_attrs.get(OUTSIDE):
            return self.value if self.values is None else tuple(self.values)
        if self.values is None and (last := self.forecast if self.value is None else self.value) is not None:
            trial.report(last, max(len(self.folds) - 1, 0) + CHECKPOINTS * bool(self.checkpoints))
        raise TrialPruned


def counts(trial: FrozenTrial) -> bool:
    """Whether the trial counts towards `n_trials`."""
    return trial.state.is_finished() and not trial.user_attrs.get(INTERRUPTED)


def failed(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.FAIL and counts(trial)


def is_of(trial: FrozenTrial, label: str) -> bool:
    """Whether the trial has the model with `label`. Where there is only one model, every trial has."""
    return bool(trial.user_attrs.get(FAMILY, label) == label)


def is_untuned(trial: FrozenTrial) -> bool:
    return bool(trial.user_attrs.get(UNTUNED))


def fold_seconds(trial: FrozenTrial) -> float:
    """What a fit and a score take; 0 if that is unknown."""
    if trial.user_attrs.get(TOO_SLOW) and trial.duration is not None:
        return trial.duration.total_seconds()
    return float(trial.user_attrs.get(FIT_TIME, 0.0) + trial.user_attrs.get(SCORE_TIME, 0.0))
