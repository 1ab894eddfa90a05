"""What a trial stores beside its parameters and value, as user attributes."""

from collections.abc import Mapping

from optuna.trial import BaseTrial, FrozenTrial, TrialState

from optuna_zoo.evaluation import Seconds, TrialResult
from optuna_zoo.problem.problem import FAMILY
from optuna_zoo.samplers.base import INTERRUPTED

__all__ = ["FAMILY", "INTERRUPTED"]

SETTING = "setting"  # Every value that the trial gave its model and its preparation, by their own names.
UNTUNED = "untuned"  # True on the model as the user gave it.
ENQUEUED = "enqueued"  # True on a setting that the user asked for.
PLACED = "params_are_nearest"  # True when its parameters in the study are the space's nearest point to it.
OUTSIDE = "outside_space"  # True when it may not win. It is then stored as pruned, with its score.
FAILURE = "failure"  # Why the trial has no score, as text.
TOO_SLOW = "too_slow"  # True when it was stopped for taking longer than a trial may.
FOLD_SCORES = "fold_scores"  # The main score on each fold.
REPORTED = "reported_scores"  # For each score that is not optimised, its value on each fold.
TRAIN_SCORES = "train_scores"  # For each score, its value on each fold's training rows.
THRESHOLD = "threshold"  # The best cut on the trial's out-of-fold answers.
TIME_SPREADS = "time_spreads"  # The standard deviations of the next two.
FIT_TIME = "fit_time"  # Mean seconds for one fit.
SCORE_TIME = "score_time"  # And for one fold's score.
SAVED_TIME = "saved_time"  # About how much longer the model's own fit would take.
CAPPED = "hit_max_iter"  # True when our bound on iterations stopped the solver in some fold.
FOOTPRINT = "footprint"  # For each of the `limits`, the forecast for the trial's deployed model.
ROUNDS = "rounds"  # Chosen by early stopping.
STILL_IMPROVING = "still_improving"  # True when the time or the cap ended the rounds or the training first.


def write(trial: BaseTrial, result: TrialResult) -> None:
    seconds = result.seconds
    trial.set_user_attr(FOLD_SCORES, result.fold_scores)
    trial.set_user_attr(FIT_TIME, seconds.fit)
    trial.set_user_attr(SCORE_TIME, seconds.score)
    if result.threshold is not None:
        trial.set_user_attr(THRESHOLD, result.threshold)
    optional = {
        TRAIN_SCORES: result.train_scores,
        TIME_SPREADS: list(result.spreads) if any(result.spreads) else None,
        REPORTED: result.reported,
        SAVED_TIME: seconds.plain_fit - seconds.fit,
        FOOTPRINT: result.footprint,
        CAPPED: result.capped,
        STILL_IMPROVING: result.unfinished,
        ROUNDS: next(iter(result.chosen.values()), None),
    }
    for name, value in optional.items():
        if value:
            trial.set_user_attr(name, value)


def seconds_of(trial: FrozenTrial) -> Seconds:
    """Zero where they are unknown."""
    fit, score, saved = (trial.user_attrs.get(name, 0.0) for name in (FIT_TIME, SCORE_TIME, SAVED_TIME))
    return Seconds(fit, score, fit + saved)


def footprint_of(trial: FrozenTrial, limits: Mapping[str, float]) -> Mapping[str, float]:
    """A trial that was not measured, such as one that the user added, counts as being at the limits."""
    return dict(trial.user_attrs.get(FOOTPRINT, limits))


def fold_seconds(trial: FrozenTrial) -> float:
    """What a fit and a score take."""
    return float(trial.user_attrs.get(FIT_TIME, 0.0) + trial.user_attrs.get(SCORE_TIME, 0.0))


def counts(trial: FrozenTrial) -> bool:
    """Whether the trial counts towards `n_trials`."""
    return trial.state.is_finished() and not trial.user_attrs.get(INTERRUPTED)


def failed(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.FAIL and counts(trial)


def broken_constraints(trial: FrozenTrial) -> dict[str, float]:
    """By name, those of `trial.set_constraint` that are above zero. A feasible trial has none."""
    return {name: value for name, value in trial.constraints.items() if not value <= 0}


def is_of(trial: FrozenTrial, label: str) -> bool:
    """Whether the trial has the model with `label`. Where there is only one model, every trial has."""
    return bool(trial.user_attrs.get(FAMILY, label) == label)


def is_untuned(trial: BaseTrial) -> bool:
    return bool(trial.user_attrs.get(UNTUNED))


def is_exact(trial: BaseTrial) -> bool:
    """Whether its setting was given rather than drawn."""
    return is_untuned(trial) or bool(trial.user_attrs.get(ENQUEUED))
