"""Where to cut a detector's scores, given some that are labelled. Higher scores are more normal."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics

Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # Of the truth, the flags and the weights.
USUAL_CONTAMINATION = 0.1  # For a density model, which has no rule of its own.
_CUTS = 50


def with_positive(scoring: Any, anomaly: Any) -> Any:
    """`scoring`, but where it names a metric of one class, that class is the anomalies."""
    if scoring not in ("f1", "precision", "recall", "jaccard", "average_precision"):
        return scoring
    method = "decision_function" if scoring == "average_precision" else "predict"
    return metrics.make_scorer(
        getattr(metrics, f"{scoring}_score"), response_method=method, pos_label=anomaly
    )


def f1(truth: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> float:
    return float(2 * (weights @ (truth & flagged)) / (weights @ truth + weights @ flagged))


def precision_and_recall(truth: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> float:
    """Precision times squared recall. Unlike F1, it peaks at the same cut if few anomalies have a label."""
    return float((weights @ (truth & flagged)) ** 3 / (weights @ truth) ** 2 / (weights @ flagged))


def best_cut(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, judge: Judge, presumed: bool = False
) -> float:
    """Rows below it are flagged. The best cut always lies just above an anomaly.

    If the other rows are only `presumed` normal, the next few may be anomalies too, so the cut moves on to
    the widest gap among them.
    """
    edges = np.unique(np.quantile(scores[truth], np.linspace(0, 1, 4 * _CUTS), method="nearest"))
    coarse = np.arange(len(edges))[:: -max(1, len(edges) // _CUTS)][::-1]
    best = max(coarse, key=lambda i: judge(truth, scores <= edges[i], weights))
    edge = max(edges[max(best - 3, 0) : best + 4], key=lambda cut: judge(truth, scores <= cut, weights))
    if not (scores > edge).any():
        return float(np.nextafter(edge, np.inf))
    if presumed:
        following = np.unique(scores[scores >= edge])[: 2 + int((scores <= edge).sum())]
        edge = following[np.diff(following).argmax()]
    above = scores[scores > edge].min()
    # The next anomaly may be milder than the known ones, so a wide gap is cut near its normal end.
    reach = 2 * (np.median(scores[~truth]) - above)
    return float(max((edge + above) / 2, above - reach if reach > 0 else -np.inf))
