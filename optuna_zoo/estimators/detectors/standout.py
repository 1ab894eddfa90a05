"""Where to cut a detector's scores with no labels. Higher scores are more normal."""

import numpy as np
from scipy import stats

from optuna_zoo.estimators.detectors import KNNDistanceDetector
from optuna_zoo.estimators.detectors.base import rarer_values
from optuna_zoo.estimators.detectors.normality import centre_and_spread

TAIL_SHARE = 0.005  # Flagged where no group stands apart. On new clean rows that stays under 2%.
_MOST_SHARE = 0.07  # A larger group is taken for a kind of normal row.
_CHEAP_SHARE = 0.012  # Flagging this many by mistake does little harm, so a likely gap is enough.
_LIKELY, _CERTAIN = 0.1, 5e-4  # The chance of such a gap in a smooth tail.
_GAP_SPANS = (1, 4)  # In rows, since a few may stray into a gap.
_TAIL_ROWS = 60  # The rows after a gap, which tell how fast the tail thins out.
_LEAST_WIDTH = 1.5  # Of a gap, in units of that tail's mean length.
_LINEAR_SPREADS = 3.0  # Beyond these, scores are compared on a log scale, where a heavy tail is smooth too.
_INTO_GAP, _MOST_INTO_GAP = 0.3, 0.5  # The next outlier may be milder, so the cut keeps near the normal end.
_SPARE_SHARE = 0.008  # Of the other rows, the most that are flagged in order to reach suspects.
_WITNESS_NEIGHBOURS, _WITNESS_SUPPORT = 5, 0.85
_FAR_SPREADS = 3.5  # In a normal column, 4.5 standard deviations.
_ALERT_SHARE = 0.02  # A category in more of the rows is too common to raise an alert for each.


def standout_cut(scores: np.ndarray, share: float = TAIL_SHARE) -> float:
    """Rows below it are flagged: a group that a gap parts from the tail, or else the lowest `share`."""
    apart, cut = _gap(scores)
    return cut if apart.mean() > share else max(cut, float(np.quantile(scores[~apart], share)))


def witnessed_cut(scores: np.ndarray, X: np.ndarray) -> float:
    """`standout_cut`, corrected by a look at the prepared rows `X`.

    A gap that only parts off a small category does not count. And scores that level off, as a forest's do,
    leave no gap, so the cut moves on to reach the rows that stand apart, as a whole or in one column.
    """
    witness = KNNDistanceDetector(_WITNESS_NEIGHBOURS, support_fraction=_WITNESS_SUPPORT, random_state=0)
    suspects = stands_apart(witness.fit_scores_only(X).score_samples(X))
    suspects |= _apart_in_a_column(X)
    flags = rarer_values(X)
    suspects &= ~_in_small_category(suspects, flags)
    cut, others = standout_cut(scores), scores[~suspects]
    if _in_small_category(scores < cut, flags).any():
        cut = float(np.quantile(others, TAIL_SHARE))
    reachable = scores[suspects & (scores < np.quantile(others, _SPARE_SHARE))]
    if not len(reachable):
        return cut
    mildest = reachable.max()
    return max(cut, float(mildest + (1 - _INTO_GAP) * (others[others > mildest].min() - mildest)))


def _apart_in_a_column(X: np.ndarray) -> np.ndarray:
    """The few rows beyond a gap far out in a column. In a score, another's long tail may hide that gap."""
    apart = np.zeros(X.shape[0], dtype=bool)
    for side in (X, -X):
        least, low, centre = np.quantile(side, [0, 0.1, 0.5], axis=0)
        far = centre - _FAR_SPREADS * (centre - low)
        for column in np.flatnonzero((least < far) & (far < centre)):
            beyond = side[:, column] < far[column]
            if stands_apart(side[:, column])[beyond].all():  # Else the column has a long tail of its own.
                apart |= beyond
    return apart if apart.mean() <= _ALERT_SHARE else np.zeros_like(apart)


def _in_small_category(group: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """The rows of any category that is too common to be an anomaly, yet lies mostly in `group`."""
    sizes = flags.sum(axis=0)
    small = (sizes > _ALERT_SHARE * len(flags)) & (flags[group].sum(axis=0) > sizes / 2)
    return flags[:, small].sum(axis=1) > 0


def stands_apart(scores: np.ndarray) -> np.ndarray:
    """Which rows a gap parts from the tail of the others."""
    return _gap(scores)[0]


def _gap(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows beyond the innermost gap, and a cut in that gap."""
    centre, spread = centre_and_spread(scores)
    unit = _LINEAR_SPREADS * spread
    oddness = np.arcsinh((centre - np.sort(scores)) / unit)
    size = max(_rows_before_gap(oddness, span) for span in _GAP_SPANS)
    if not size:
        return np.zeros(len(scores), dtype=bool), -np.inf
    step = min(_INTO_GAP * (oddness[size - 1] - oddness[size]), _MOST_INTO_GAP)
    cut = float(centre - unit * np.sinh(oddness[size] + step))
    return scores < cut, cut


def _rows_before_gap(oddness: np.ndarray, span: int) -> int:
    """`oddness` falls. In an exponential tail, a row's rank times its step to the next row has the same
    exponential distribution at every rank, so the ratio of two means of these follows an F distribution.
    """
    rows = len(oddness)
    tail = min(_TAIL_ROWS, rows // 3)
    ends = np.arange(span, int(_MOST_SHARE * rows) + 1)
    steps = -np.diff(oddness)
    ranked = np.append(0, np.cumsum(np.arange(1, rows) * steps))
    inside = (ranked[ends] - ranked[ends - span]) / span
    after = (ranked[ends + tail] - ranked[ends]) / tail
    chance = np.where(ends <= _CHEAP_SHARE * rows, _LIKELY, _CERTAIN)
    unlikely = inside > after * stats.f.isf(chance, 2 * span, 2 * tail)
    for end in ends[unlikely][::-1]:
        length = np.mean(oddness[end : end + tail] - oddness[end + tail])
        if oddness[end - span] - oddness[end] > _LEAST_WIDTH * length:
            return int(end - span + steps[end - span : end].argmax() + 1)
    return 0
