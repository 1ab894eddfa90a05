"""A threshold from known anomalies."""

from collections.abc import Callable, Hashable

import numpy as np
from scipy import special
from sklearn import metrics

from optuna_zoo._types import ScorerLike
from optuna_zoo.data.gaps import ANOMALY, NORMAL
from optuna_zoo.estimators.detectors.standout import standout_cut, stands_apart

Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # Scores (truth, flags, weights).
_CUTS, _FINE = 50, 4
_MOST_OF_THEM = 0.8  # A group that stands apart is flagged if it holds this share of the known anomalies.
_MOST_FLAGGED, _MOST_ANOMALIES = 0.6, 0.4  # Shares of the rows.
_TRUSTED_RECALL = 0.6  # A lower recall rests on too few of the known anomalies to divide by.
# The recall is smoothed by a kernel on the probit scale, of width `_SMOOTHING * labels**_SMOOTHING_DECAY`.
_SMOOTHING, _SMOOTHING_DECAY = 0.45, -0.3
_TINY = 1e-9


def with_positive(scoring: ScorerLike, anomaly: Hashable) -> ScorerLike:
    """`scoring`, but where it names a metric of one class, that class is the anomalies."""
    if scoring not in ("f1", "precision", "recall", "jaccard", "average_precision"):
        return scoring
    method = "decision_function" if scoring == "average_precision" else "predict"
    return metrics.make_scorer(
        getattr(metrics, f"{scoring}_score"), response_method=method, pos_label=anomaly
    )


def f1(truth: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> float:
    return float(2 * (weights @ (truth & flagged)) / (weights @ truth + weights @ flagged))


def best_cut(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, judge: Judge) -> float:
    """Return the best cut when every row has a label. It always lies just above an anomaly."""
    edges = np.unique(np.quantile(scores[truth], np.linspace(0, 1, _FINE * _CUTS), method="nearest"))
    edge = edges[_best_of(len(edges), lambda i: judge(truth, scores <= edges[i], weights))]
    return _just_above(edge, scores, np.median(scores[~truth]))


def cut_among_unknown(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, judge: Judge) -> float:
    """The best cut if rows with no label hide more anomalies, which score as the known ones do.

    The known anomalies tell the recall of any cut. The share of rows that it flags, over that recall, is at
    least the share of anomalies, and close to it where few normal rows are flagged. Those two give the
    hits and false alarms for `judge`.
    """
    apart = stands_apart(scores)
    if apart[codes == ANOMALY].mean() >= _MOST_OF_THEM and not (codes[apart] == NORMAL).any():
        return standout_cut(scores, share=0)
    order = np.argsort(scores, kind="stable")
    scores, codes, weights = scores[order], codes[order], weights[order] / weights.sum()
    known = codes == ANOMALY
    flagged = np.cumsum(weights)
    least, most = np.cumsum(weights * known), np.cumsum(weights * (codes != NORMAL))
    # Cuts lie between unequal scores, closer together near the top.
    ends = np.flatnonzero(np.diff(scores, append=np.inf))
    ends = ends[: max(1, np.searchsorted(flagged[ends], _MOST_FLAGGED))]
    ends = ends[np.unique(np.geomspace(1, len(ends), _FINE * _CUTS).round().astype(int)) - 1]
    recall = _smooth_recall(flagged[ends], (flagged - weights / 2)[known], weights[known])
    usable = recall >= min(_TRUSTED_RECALL, recall[-1])
    estimate = (flagged[ends] / np.maximum(recall, _TINY))[usable].min()
    share = max(min(estimate, _MOST_ANOMALIES, most[-1]), least[-1])

    def worth(i: int) -> float:
        hits = min(share * recall[i], most[ends[i]])
        alarms = flagged[ends[i]] - hits
        cells = np.maximum([hits, alarms, share - hits, 1 - share - alarms], 0)
        return judge(np.array([True, False, True, False]), np.array([True, True, False, False]), cells)

    return _just_above(scores[ends[_best_of(len(ends), worth)]], scores, np.median(scores))


def _smooth_recall(flagged: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the recall at each `flagged` share of the rows. `places` are the anomalies' ranks, as shares."""
    width = _SMOOTHING * len(places) ** _SMOOTHING_DECAY
    cuts = special.ndtri(np.minimum(flagged, 1 - _TINY))
    return special.ndtr((cuts[:, None] - special.ndtri(places)) / width) @ weights / weights.sum()


def _best_of(size: int, worth: Callable[[int], float]) -> int:
    """Find the best place on a coarse grid and then near it, since a metric takes milliseconds a call."""
    stride = max(1, size // _CUTS)
    best = max(range((size - 1) % stride, size, stride), key=worth)
    return max(range(max(best - stride + 1, 0), min(best + stride, size)), key=worth)


def _just_above(edge: float, scores: np.ndarray, normal: float) -> float:
    """A cut in the gap above `edge`. The next anomaly may be milder, so a wide gap is cut near its top."""
    if not (scores > edge).any():
        return float(np.nextafter(edge, np.inf))
    above = scores[scores > edge].min()
    reach = 2 * (normal - above)
    return float(max((edge + above) / 2, above - reach if reach > 0 else -np.inf))
