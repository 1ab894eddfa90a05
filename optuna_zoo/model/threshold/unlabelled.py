"""A threshold with no labels: a gap in the scores, checked against the rows themselves."""

import numpy as np

from optuna_zoo.estimators.detectors.base import rarer_values
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.estimators.detectors.standout import INTO_GAP, TAIL_SHARE, standout_cut, stands_apart

_SPARE_SHARE = 0.008  # The largest share of the other rows that may be flagged to reach the suspects.
_REFERENCE_NEIGHBOURS, _REFERENCE_SUPPORT = 5, 0.85
_FAR_SPREADS = 3.5  # In a normal column, 4.5 standard deviations.
_ALERT_SHARE = 0.02  # A category in more of the rows is too common to raise an alert for each.


def cross_checked_cut(scores: np.ndarray, X: np.ndarray) -> float:
    """Return `standout_cut`, corrected by a nearest-neighbour detector on the prepared rows `X`.

    A gap that only parts off a small category does not count. And scores that level off, as a forest's do,
    leave no gap, so the cut moves on to reach the rows that stand apart, as a whole or in one column.
    """
    reference = KNNDistanceDetector(
        _REFERENCE_NEIGHBOURS, support_fraction=_REFERENCE_SUPPORT, random_state=0
    )
    suspects = stands_apart(reference.fit_scores_only(X).score_samples(X))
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
    return max(cut, float(mildest + (1 - INTO_GAP) * (others[others > mildest].min() - mildest)))


def _apart_in_a_column(X: np.ndarray) -> np.ndarray:
    """Mark the few rows beyond a gap far out in one column, which other columns may hide in a score."""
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
