"""What the scores and the trials say about the winner."""

from collections.abc import Iterator, Sequence

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from optuna_zoo._quiet import no_optuna_logs, no_warnings
from optuna_zoo._text import number
from optuna_zoo.data.table import take
from optuna_zoo.data.target import label_codes
from optuna_zoo.estimators.replay import Replay
from optuna_zoo.objectives import Objective, records
from optuna_zoo.samplers.axis import Axis

_EDGE = 0.02  # Of a range, on its own scale.
_WIDE_GAP, _LITTLE_LEARNED = 0.15, 0.5  # Shares of a constant predictor's loss.
_ENOUGH_TRIALS, _MOST_TRIALS = 10, 500


def constant_scores(objective: Objective) -> list[float]:
    """On each fold, for a model that ignores `X`: the training rows' mean, or their shares of the classes."""
    exam, data = objective.exam, objective.exam.data
    scoring, classes = exam.scoring, exam.classes
    if (
        not scoring.is_stock
        or objective.overrides("score")
        or (classes is None and exam.task != "regression")
    ):
        return []
    folds = []
    for train, valid in objective.splits:
        train = train if data.known is None or exam.task == "anomaly" else train[data.known[train]]
        y, weights = data.y[train], take(data.weights, train)
        if classes is None:
            outputs = {"predict": np.average(y, axis=0, weights=weights)}
        else:
            shares = np.bincount(label_codes(y, classes), weights, len(classes))
            outputs = {"predict": classes[shares.argmax()], "predict_proba": shares / shares.sum()}
        replay = Replay(
            {name: np.repeat([one], len(valid), axis=0) for name, one in outputs.items()}, classes
        )
        folds.append((replay, None, data.y[valid], take(data.weights, valid)))
    try:
        with no_warnings():
            if scoring.mode == "pooled":
                return [scoring.pool([scoring.ask(*fold) for fold in folds])]
            return [scoring.score(*fold) for fold in folds]
    except (ValueError, AttributeError):  # The score is undefined for a constant, or asks for margins.
        return []


def verdict(training: float, validation: float, constant: float) -> str:
    """Scores are best at 0 or at 1, and each is read as the share of the constant's loss that it leaves."""
    perfect = 0.0 if max(training, validation, constant) <= 0 else 1.0
    if validation <= constant or constant == perfect:
        return "on new rows it is no better than a constant"
    seen, unseen = ((perfect - score) / (perfect - constant) for score in (training, validation))
    if unseen - seen > _WIDE_GAP:
        return "it overfits: that is far above its validation score, so more rows would help"
    if seen > _LITTLE_LEARNED:
        return "it underfits, or the target is noisy: richer columns or a more flexible model may help"
    return "that is near its validation score, so it neither underfits nor overfits much"


def own_name(name: str) -> str:
    """A study's parameter without the branches that lead to it."""
    parts = name.removesuffix(".quantile").split(".")
    return parts[-2] if parts[-1].isdigit() and len(parts) > 1 else parts[-1]


def edges(best: FrozenTrial) -> Iterator[str]:
    """The best trial's values that lie at an end of their range."""
    for name, distribution in best.distributions.items() if not records.is_untuned(best) else ():
        if not isinstance(distribution, FloatDistribution | IntDistribution) or name.endswith(".quantile"):
            continue
        axis, value = Axis(distribution), best.params[name]
        place = float(axis.to_unit(np.array(value, dtype=float)))
        low, high = value == axis.low or place < _EDGE, value == axis.high or place > 1 - _EDGE
        # A count of 1, a value of 0 and a share of 1 cannot go further.
        final = axis.low in (0, 1) if low else axis.high == 1
        if (low or high) and axis.size > 3 and not final:
            span = " to ".join(number(end, 3) for end in (axis.low, axis.high))
            yield f"{own_name(name)} is at the {'low' if low else 'high'} end of {span}"


def what_mattered(trials: Sequence[FrozenTrial], best: FrozenTrial, sign: int) -> str:
    """By Optuna's importances, within the winner's family. A dropped trial counts by where it was heading."""
    family = best.user_attrs.get(records.FAMILY)
    scored = [t for t in trials if t.values and t.params and t.user_attrs.get(records.FAMILY) == family]
    scored = [t for t in scored if np.isfinite(t.values[0]) and not records.is_untuned(t)][-_MOST_TRIALS:]
    if len(scored) < _ENOUGH_TRIALS or len({t.values[0] for t in scored}) < 2:
        return "too few trials differ to tell"
    with no_optuna_logs(), no_warnings():
        study = optuna.create_study(direction="maximize")
        for trial in scored:
            value, params, distributions = sign * trial.values[0], trial.params, trial.distributions
            study.add_trial(
                optuna.trial.create_trial(value=value, params=params, distributions=distributions)
            )
        importances = optuna.importance.get_param_importances(study)
    shares: dict[str, float] = {}
    for name, share in importances.items():
        if name != records.FAMILY or family is None:
            shares[own_name(name)] = shares.get(own_name(name), 0.0) + share
    total = sum(shares.values()) or 1.0
    ranked = sorted(shares.items(), key=lambda item: -item[1])[:4]
    return ", ".join(f"{name} {share / total:.0%}" for name, share in ranked if share / total >= 0.05)
