"""Finds a gap that parts a few rows from the tail of a detector's scores. Higher scores are more normal."""

import numpy as np
from scipy import stats

from optuna_zoo.estimators.common.normality import centre_and_spread

TAIL_SHARE = 0.005  # Flagged where no group stands apart. On new clean rows that stays under 2%.
_MOST_SHARE = 0.07  # A larger group is taken for a kind of normal row.
_CHEAP_SHARE = 0.012  # Flagging this many by mistake does little harm, so a likely gap is enough.
_LIKELY, _CERTAIN = 0.1, 5e-4  # The chance of such a gap in a smooth tail.
_GAP_SPANS = (1, 4)  # In rows, since a few may stray into a gap.
_TAIL_ROWS = 60  # The rows after a gap, which tell how fast the tail thins out.
_LEAST_WIDTH = 1.5  # Of a gap, in units of that tail's mean length.
_USUAL_SHARE, _LARGE_GROUP_WIDTH = 0.02, 4.0  # Clean tables hold larger groups too, behind narrower gaps.
_LINEAR_SPREADS = 3.0  # Beyond these, scores are compared on a log scale, where a heavy tail is smooth too.
INTO_GAP, _MOST_INTO_GAP = 0.3, 0.5  # The next outlier may be milder, so the cut keeps near the normal end.


def standout_cut(scores: np.ndarray, share: float = TAIL_SHARE) -> float:
    """Rows below it are flagged: a group that a gap parts from the tail, or else the lowest `share`."""
    apart, cut = _gap(scores)
    return cut if apart.mean() > share else max(cut, float(np.quantile(scores[~apart], share)))


def stands_apart(scores: np.ndarray) -> np.ndarray:
    """Which rows a gap parts from the tail of the others."""
    return _gap(scores)[0]


def _gap(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows beyond the innermost gap, and a cut in that gap."""
    centre, spread = centre_and_spread(scores)
    unit = _LINEAR_SPREADS * spread
    anomaly_scores = np.arcsinh((centre - np.sort(scores)) / unit)
    size = max(_rows_before_gap(anomaly_scores, span) for span in _GAP_SPANS)
    if not size:
        return np.zeros(len(scores), dtype=bool), -np.inf
    step = min(INTO_GAP * (anomaly_scores[size - 1] - anomaly_scores[size]), _MOST_INTO_GAP)
    cut = float(centre - unit * np.sinh(anomaly_scores[size] + step))
    return scores < cut, cut


def _rows_before_gap(anomaly_scores: np.ndarray, span: int) -> int:
    """Return how many of the descending `anomaly_scores` come before a significant gap, or 0.

    In an exponential tail, a row's rank times its step to the next row has the same exponential
    distribution at every rank. So the ratio of two means of these follows an F distribution.
    """
    rows = len(anomaly_scores)
    tail = min(_TAIL_ROWS, rows // 3)
    ends = np.arange(span, int(_MOST_SHARE * rows) + 1)
    steps = -np.diff(anomaly_scores)
    ranked = np.append(0, np.cumsum(np.arange(1, rows) * steps))
    inside = (ranked[ends] - ranked[ends - span]) / span
    after = (ranked[ends + tail] - ranked[ends]) / tail
    chance = np.where(ends <= _CHEAP_SHARE * rows, _LIKELY, _CERTAIN)
    unlikely = inside > after * stats.f.isf(chance, 2 * span, 2 * tail)
    for end in ends[unlikely][::-1]:
        length = np.mean(anomaly_scores[end : end + tail] - anomaly_scores[end + tail])
        width = _LEAST_WIDTH if end - span < _USUAL_SHARE * rows else _LARGE_GROUP_WIDTH
        if anomaly_scores[end - span] - anomaly_scores[end] > width * length:
            return int(end - span + steps[end - span : end].argmax() + 1)
    return 0
