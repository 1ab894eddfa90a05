"""A detector's scores for its own training rows, each from a fit that left the row out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optuna_zoo.data.gaps import ANOMALY
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.splits import Split
from optuna_zoo.estimators.common.normality import centre_and_spread
from optuna_zoo.model.anomaly.detector import SCORED_ROWS

Score = Callable[[np.ndarray], np.ndarray]  # From row positions to their scores.

_SCORED_ANOMALIES = 75  # As many as it takes to place a cut well.
# A fold scores this many rows, divided by the share of known anomalies, up to a bound.
_ROWS_A_SHARE, _MOST_SCORED = 20, 10_000
_COMMON_ROWS = 300
_FEWEST_ROWS = 4  # No detector is fitted on fewer.
_FOLDS = 3
# With few known anomalies, a learner holds out only a fifth. Under time order, every stretch gets a turn.
_FEW_ANOMALIES, _FOLDS_WITH_FEW = 30, 5
_MOST_STRETCH = 2.0  # The largest ratio of two fits' spreads. A larger one means that a spread is near 0.


class HeldOut(NamedTuple):
    """Training rows with scores from fits that did not see them.

    Attributes:
        weights: How many training rows each of these stands for.
    """

    rows: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


def held_out_scores(
    fit: Callable[[np.ndarray], Score],
    final: Score,
    codes: np.ndarray,
    inner: InnerSplitter,
    order: np.ndarray,
    *,
    learns: bool,
) -> HeldOut:
    """Scores on the scale of `final`, the detector of all rows. Groups, copies and time order are respected.

    Args:
        fit: Fits the same detector on some rows, which come shuffled as in `order`.
        learns: It learns from known anomalies too.
    """
    anomalous = codes == ANOMALY
    scores = np.full(len(codes), np.nan)
    labelled = anomalous.any()
    room = SCORED_ROWS
    if labelled:  # The rarer the anomalies, the more rows it takes to see how many score like them.
        room = int(np.clip(_ROWS_A_SHARE / anomalous.mean(), SCORED_ROWS // 2, _MOST_SCORED))
    for train, held in _folds(anomalous, inner, order, learns)[::-1]:  # In time, the latest first.
        train, held = order[np.isin(order, train)], order[np.isin(order, held)]
        common = train[~anomalous[train]][:_COMMON_ROWS]
        if len(common) < _FEWEST_ROWS or (learns and labelled and not anomalous[train].any()):
            continue
        held = np.append(held[~anomalous[held]][:room], held[anomalous[held]][:SCORED_ROWS])
        score = fit(train)
        scores[held] = _rescaled(score(held), score(common), final(common))
        done = ~np.isnan(scores)
        if (done & anomalous).sum() >= _SCORED_ANOMALIES or (not labelled and done.sum() >= room):
            break
    # Where no fold could score a side, as in a tiny table, the final detector does.
    for side in (anomalous, ~anomalous):
        if side.any() and np.isnan(scores[side]).all():
            rows = order[side[order]][:SCORED_ROWS]
            scores[rows] = final(rows)
    rows = np.flatnonzero(~np.isnan(scores))
    sides = anomalous[rows].astype(int)
    return HeldOut(rows, scores[rows], np.bincount(anomalous)[sides] / np.bincount(sides)[sides])


def inner_fits(known_anomalies: int, *, learns: bool) -> float:
    """About how many fits on all rows `held_out_scores` costs."""
    k = _FOLDS_WITH_FEW if learns and 0 < known_anomalies < _FEW_ANOMALIES else _FOLDS
    return min(k, math.ceil(k * _SCORED_ANOMALIES / max(known_anomalies, 1))) * (k - 1) / k


def _folds(anomalous: np.ndarray, inner: InnerSplitter, order: np.ndarray, learns: bool) -> list[Split]:
    few = learns and 0 < anomalous.sum() < _FEW_ANOMALIES
    k = _FOLDS_WITH_FEW if few else _FOLDS
    if inner.order is not None:
        return inner.partition(len(order), k) if few else inner.folds(len(order), k)
    # Groups are dealt out in turn, those with a known anomaly first, so that every fold gets its share.
    units = np.arange(len(order)) if inner.groups is None else np.unique(inner.groups, return_inverse=True)[1]
    shuffled = order[order <= units.max()]
    dealt = shuffled[np.argsort(np.bincount(units, anomalous)[shuffled] == 0, kind="stable")]
    folds = (np.argsort(dealt) % k)[units]
    return [(np.flatnonzero(folds != each), np.flatnonzero(folds == each)) for each in np.unique(folds)]


def _rescaled(scores: np.ndarray, theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """`theirs` and `ours` are two detectors' scores for rows that both have learned from."""
    (centre, spread), (our_centre, our_spread) = centre_and_spread(theirs), centre_and_spread(ours)
    return our_centre + (scores - centre) * np.clip(our_spread / spread, 1 / _MOST_STRETCH, _MOST_STRETCH)
