"""The first trials: the untuned model, the user's own settings, and the family's."""

from collections.abc import Sequence

import optuna
from optuna.trial import FrozenTrial

from optuna_zoo._types import Params
from optuna_zoo.evaluation import Config
from optuna_zoo.objectives import Objective, records


def enqueue_opening(
    objective: Objective, study: optuna.Study, given: Sequence[Config], labels: Sequence[str]
) -> None:
    """What the study has not had: the untuned models of `labels`, and the `given` settings."""
    for label in labels:
        if not _has_untuned(objective, _trials_of(study, label)):
            objective.trials.enqueue_untuned(study, label)
    for config in given:
        if not objective.trials.has_had(config, _trials_of(study, config.family)):
            objective.trials.enqueue(study, config)


def enqueue_first_trial(objective: Objective, study: optuna.Study, label: str) -> bool:
    """A family's next first trial, if one is left."""
    drawn = sum(not records.is_exact(trial) for trial in _trials_of(study, label))
    points = _first_points(objective, label)[drawn:]
    if points:
        study.enqueue_trial(points[0], objective.problem.naming(label))
    return bool(points)


def enqueue_next(objective: Objective, study: optuna.Study, label: str, untuned: bool) -> None:
    """A model's `untuned` trial, else its next first trial, else its name for the sampler to complete."""
    if untuned and not _has_untuned(objective, _trials_of(study, label)):
        objective.trials.enqueue_untuned(study, label)
    elif not enqueue_first_trial(objective, study, label):
        study.enqueue_trial(objective.trials.stored_point(label, {}), objective.problem.naming(label))


def _trials_of(study: optuna.Study, label: str) -> list[FrozenTrial]:
    trials = study.get_trials(deepcopy=False)
    return [t for t in trials if records.is_of(t, label) and not t.user_attrs.get(records.INTERRUPTED)]


def _has_untuned(objective: Objective, trials: list[FrozenTrial]) -> bool:
    return any(map(objective.trials.is_todays_untuned, filter(records.is_untuned, trials)))


def _first_points(objective: Objective, label: str) -> list[Params]:
    """Those that differ from each other, and from the untuned model."""
    candidate = objective.problem.candidates[label]
    allowed = candidate.model_space.allows(candidate.untuned.params)
    seen = [candidate.untuned.point] if allowed and not candidate.trainer.chooses else []
    points = []
    for point in candidate.model_space.first_points:
        if point not in seen:
            seen.append(point)
            points.append(objective.trials.stored_point(label, point))
    return points
