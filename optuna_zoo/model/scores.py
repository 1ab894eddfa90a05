"""What a deployed model's `score` measures, and on which rows."""

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score

from optuna_zoo._types import Estimator, Table, Target, TargetCoder, Vector
from optuna_zoo.data.dataset import as_target, as_weights, plainest, split_target
from optuna_zoo.data.gaps import ANOMALY, FEWEST_NORMALS, NORMAL, UNKNOWN, labelled
from optuna_zoo.data.relevance import Relevance
from optuna_zoo.data.survival import SurvivalTarget
from optuna_zoo.data.table import indexable, take
from optuna_zoo.data.target import as_numbers, label_codes, matched
from optuna_zoo.model.concordance import concordance
from optuna_zoo.model.query_scores import query_score


def scored_rows(
    target: TargetCoder, X: Table, y: Target, sample_weight: Vector | None
) -> tuple[Table, np.ndarray, np.ndarray | None]:
    """Return the rows that have a label. A missing label is an error unless `target` allows gaps."""
    X, y = split_target(indexable(X), y)
    gaps = target.allows_gaps
    y, weights = as_target(y, X, allow_gaps=gaps), as_weights(sample_weight, X)
    if target.task == "anomaly":
        codes = (coder := clone(target)).fit_transform(y)
        if UNKNOWN in codes and (codes == NORMAL).sum() < FEWEST_NORMALS:  # Unknown rows stand in for them.
            return X, coder.inverse_transform(codes == ANOMALY), weights
    if gaps and not (known := labelled(y, getattr(target, "unlabeled", None))).all():
        rows = np.flatnonzero(known)
        return take(X, rows), plainest(y[rows]), take(weights, rows)
    if isinstance(target, SurvivalTarget):
        outcomes = target.transform(y)
        y = y if y.ndim == 1 else np.column_stack([outcomes["time"], outcomes["event"]])
    return X, y, weights


def plain_score(
    estimator: Estimator,
    X: Table,
    y: np.ndarray,
    sample_weight: np.ndarray | None = None,
    groups: Vector | None = None,
) -> float:
    """The task's usual score. With several targets, a row is right if every label is."""
    predicted, weights = estimator.predict(X), sample_weight
    target = getattr(estimator, "target", None)
    if isinstance(target, Relevance):
        return query_score(y, predicted, target.score, groups, weights)
    if isinstance(target, SurvivalTarget):
        return concordance(y, predicted, weights)
    if not is_classifier(estimator):
        return float(r2_score(as_numbers(y), predicted, sample_weight=weights))
    if y.ndim == 2:
        return float(np.average((predicted == y).all(axis=1), weights=weights))
    classes = estimator.classes_
    codes = label_codes(matched(y, classes), classes), label_codes(predicted, classes)
    return float(accuracy_score(*codes, sample_weight=weights))
