"""What a trial stores beside its parameters and value, as user attributes."""

from optuna.trial import FrozenTrial, TrialState

UNTUNED = "untuned"  # True on the model as the user gave it.
PLACED = "params_are_nearest"  # True when its parameters in the study are the space's nearest point to it.
OUTSIDE = "outside_space"  # True when that model may not win. It is then stored as pruned, with its score.
INTERRUPTED = "interrupted"  # True when time or Ctrl-C ended the trial, which then does not count.
FAILURE = "failure"  # The exception, as text.
FOLD_SCORES = "fold_scores"
FIT_TIME = "fit_time"  # Mean seconds for one fit.
CAPPED = "hit_max_iter"  # True when our bound on iterations stopped the solver in some fold.
ROUNDS = "rounds"  # Chosen by early stopping.


def counts(trial: FrozenTrial) -> bool:
    """Whether the trial counts towards `n_trials`."""
    return trial.state.is_finished() and not trial.user_attrs.get(INTERRUPTED)


def failed(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.FAIL and counts(trial)


def is_untuned(trial: FrozenTrial) -> bool:
    return bool(trial.user_attrs.get(UNTUNED))
