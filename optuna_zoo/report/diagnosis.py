"""What the scores and the trials say about the winner."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import number
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.data.target import label_codes
from optuna_zoo.evaluation.evaluator import SCORED_ROWS
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.model.replay import Replay
from optuna_zoo.objectives import records
from optuna_zoo.objectives.settings import own_name
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.tasks.base import Task, labelled_rows

_EDGE = 0.02  # Of a range, on its own scale.
_WIDE_GAP, _LITTLE_LEARNED = 0.15, 0.5  # Shares of a constant predictor's loss.
_ENOUGH_TRIALS, _MOST_TRIALS = 10, 500


def constant_scores(task: Task, splits: Sequence[Split]) -> list[float]:
    """On each fold, for a model that ignores `X`: the training rows' centre, or their class shares."""
    data, scoring, classes = task.data, task.scoring, task.classes
    if not scoring.is_stock or task.options.own_score or (classes is None and task.name != "regression"):
        return []
    folds = []
    for split in splits:
        train, valid = labelled_rows(task, split[0]), split[1]
        y, weights = data.y[train], take(data.weights, train)
        if classes is None:
            outputs = {"predict": _centre(y, weights, scoring.loss)}
        else:
            shares = np.bincount(label_codes(y, classes), weights, len(classes))
            outputs = {"predict": classes[shares.argmax()], "predict_proba": shares / shares.sum()}
        replay = Replay(
            {name: np.repeat([one], len(valid), axis=0) for name, one in outputs.items()}, classes
        )
        folds.append((replay, None, *task.validation(split)))
    try:
        with no_warnings():
            if scoring.needs_all_folds:
                return [scoring.pool([scoring.ask(*fold) for fold in folds])]
            return [scoring.score(*fold) for fold in folds]
    except (ValueError, AttributeError):  # The score is undefined for a constant, or asks for margins.
        return []


def _centre(y: np.ndarray, weights: np.ndarray | None, loss: Loss | None) -> np.ndarray:
    """The mean, or the quantile that an absolute or a pinball loss favours."""
    if loss is None or loss.name not in ("absolute", "pinball") or y.ndim > 1:
        return np.average(y, axis=0, weights=weights)
    order = np.argsort(y)
    below = np.cumsum(np.ones(len(y)) if weights is None else weights[order])
    return y[order[np.searchsorted(below, (0.5 if loss.parameter is None else loss.parameter) * below[-1])]]


def training_row(task: Task, fitted: Fitted, validation: float, constant: float) -> str:
    """The model's score on its own rows, and what that suggests if those rows are typical of all."""
    if fitted.train_score is None:
        return ""
    score = number(fitted.train_score, 5)
    rows, judged = labelled_rows(task, fitted.rows), verdict(fitted.train_score, validation, constant)
    if len(rows) <= SCORED_ROWS:
        return f"{score} on its own rows; {judged}"
    sample = task.planner.at_most(rows, SCORED_ROWS)
    # A sample may miss the few extreme rows that decide the score. A constant then scores otherwise on it.
    loss = (0.0 if constant <= 0 else 1.0) - constant
    on_sample = constant_scores(task, [(rows, sample)])
    is_typical = on_sample and abs(on_sample[0] - constant) <= _WIDE_GAP / 3 * abs(loss)
    judged = judged if is_typical else "they differ too much from the rest to tell whether it overfits"
    return f"{score} on {len(sample):,} of its own rows; {judged}"


def verdict(training: float, validation: float, constant: float) -> str:
    """Scores are best at 0 or at 1, and each is read as the share of the constant's loss that it leaves."""
    perfect = 0.0 if max(training, validation, constant) <= 0 else 1.0
    if validation <= constant or constant == perfect:
        return "on new rows it is no better than a constant"
    seen, unseen = ((perfect - score) / (perfect - constant) for score in (training, validation))
    if unseen - seen > _WIDE_GAP or (unseen - seen > _WIDE_GAP / 3 and unseen > 1.5 * seen):
        return "it overfits: that is far above its validation score, so more rows would help"
    if seen > _LITTLE_LEARNED:
        return "it underfits, or the target is noisy: richer columns or a more flexible model may help"
    return "that is near its validation score, so it neither underfits nor overfits much"


def edges(best: FrozenTrial, off: Collection[str]) -> Iterator[str]:
    """The best trial's values that lie at an end of their range. Those in `off` are nil at the low end."""
    for name, distribution in best.distributions.items() if not records.is_exact(best) else ():
        if not isinstance(distribution, FloatDistribution | IntDistribution) or name.endswith(".quantile"):
            continue
        axis, value = Axis(distribution), best.params[name]
        place = float(axis.to_unit(np.array(value, dtype=float)))
        low, high = value == axis.low or place < _EDGE, value == axis.high or place > 1 - _EDGE
        # A count of 1, a value of 0 and a share of 1 cannot go further.
        final = axis.low in (0, 1) or own_name(name) in off if low else axis.high == 1
        if (low or high) and axis.size > 3 and not final:
            span = " to ".join(number(end, 3) for end in (axis.low, axis.high))
            yield f"{own_name(name)} is at the {'low' if low else 'high'} end of {span}"


def what_mattered(trials: Sequence[FrozenTrial], best: FrozenTrial) -> str:
    shares = importances(trials, best).head(4)
    return ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.05)


def importances(trials: Sequence[FrozenTrial], best: FrozenTrial) -> pd.Series:
    """Within the winner's family, by a forest that predicts a trial's rank from its parameters.

    A dropped trial counts by where it was heading. Optuna's default measure looks at where the best trials
    crowd together, and under a sampler that mutates them they crowd in every parameter. It is empty if
    too few trials differ to tell.
    """
    family = best.user_attrs.get(records.FAMILY)
    scored = [t for t in trials if t.values and t.params and t.user_attrs.get(records.FAMILY) == family]
    scored = [t for t in scored if np.isfinite(t.values[0]) and not records.is_exact(t)][-_MOST_TRIALS:]
    if len(scored) < _ENOUGH_TRIALS or len({t.values[0] for t in scored}) < 2:
        return pd.Series(dtype=float)
    table = pd.DataFrame(
        {name: t.distributions[name].to_internal_repr(value) for name, value in t.params.items()}
        for t in scored
    )
    forest = RandomForestRegressor(40, min_samples_leaf=2, random_state=0)
    forest.fit(table.rank().to_numpy(), rankdata([trial.values[0] for trial in scored]))
    shares = pd.Series(forest.feature_importances_, table.columns).groupby(own_name).sum()
    return shares.drop(records.FAMILY, errors="ignore").sort_values(ascending=False, kind="stable")
