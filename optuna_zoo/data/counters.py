"""Row counters, known by their values, and whether one is worth keeping.

In a table that was ever sorted by its target, a counter gives the target away, and scores well on every
fold while it knows nothing about new rows.
"""

import numpy as np
import pandas as pd
from scipy import special

_FEWEST_ROWS = 20
_MOST_REPEATS = 0.15
# The share of sorted values that are one step from the next. Whole measurements with so few repeats lie
# too far apart to reach these: they give about 0.2, and more only by chance in a small table.
_EVEN_STEPS = 0.5
_EVEN_STEPS_IN_FEW_ROWS = 0.75
_EVEN_STEPS_IN_ROW_ORDER = 0.3
_MANY_ROWS = 100
_NEARLY_ALL = 0.95
# Cohen's kappa between the classes of neighbours. Sorted labels keep this with one in twenty wrong.
_SORTED_AGREEMENT = 0.75
# The steps of a sorted sample vary by as much as their size; those of a smooth trend, by far less.
_ROUGH = 0.7
_SIGNIFICANT = 1e-3
_STRETCHES = 10


def counter_step(values: np.ndarray, ordered: np.ndarray) -> float | None:
    """The step by which a column counts, if it does. `ordered` holds its values sorted, without gaps."""
    if len(ordered) < max(_FEWEST_ROWS, len(values) / 2) or ordered[0] % 1 or ordered[-1] % 1:
        return None
    steps = np.diff(ordered)
    if np.mean(steps == 0) > _MOST_REPEATS or (steps % 1).any():
        return None
    step = steps[steps > 0].min()
    needed = _EVEN_STEPS if len(ordered) >= _MANY_ROWS else _EVEN_STEPS_IN_FEW_ROWS
    if _in_row_order(values):
        needed = min(needed, _EVEN_STEPS_IN_ROW_ORDER) if len(ordered) >= _MANY_ROWS else _EVEN_STEPS
    return float(step) if np.mean(steps == step) >= needed else None


def is_feature(
    values: np.ndarray, step: float, y: np.ndarray | None, task: str | None, others: np.ndarray
) -> bool:
    """Whether a counter stays. `others` holds the table's other numbers, which may hide a trend."""
    if y is None or task not in ("classification", "regression"):
        return step != 1
    rows = np.flatnonzero(~np.isnan(values) & pd.notna(y).reshape(len(y), -1).all(axis=1))
    rows = rows[np.argsort(values[rows], kind="stable")]
    if len(rows) < _FEWEST_ROWS:
        return step != 1
    targets = y[rows].reshape(len(rows), -1).T
    if task == "classification":
        classes = [pd.factorize(target)[0] for target in targets]
        if any(map(_classes_are_sorted, classes)):
            return False
        if step == 1 and _in_row_order(values):  # Partly sorted labels would pass for a trend.
            return False
        amounts = [codes == np.bincount(codes).argmax() for codes in classes]
    else:
        amounts = list(targets.astype(np.float64))
        if any(_amounts_are_sorted(values[rows], target) for target in amounts):
            return False
    # A step other than 1 is that of a clock or a grid, which stays unless it gives the target away.
    return step != 1 or any(_has_trend(target.astype(np.float64), others[rows]) for target in amounts)


def _in_row_order(values: np.ndarray) -> bool:
    return _one_way(np.diff(values[~np.isnan(values)]))


def _one_way(steps: np.ndarray) -> bool:
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _NEARLY_ALL)


def _classes_are_sorted(codes: np.ndarray) -> bool:
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    return bool(np.mean(codes[1:] == codes[:-1]) - by_chance >= _SORTED_AGREEMENT * (1 - by_chance))


def _amounts_are_sorted(counter: np.ndarray, amounts: np.ndarray) -> bool:
    moves = np.diff(counter) > 0
    slopes = np.diff(amounts)[moves] / np.diff(counter)[moves]
    if not _one_way(slopes):
        return False
    sizes = np.abs(slopes[1:]) + np.abs(slopes[:-1])
    changes = np.divide(2 * np.abs(np.diff(slopes)), sizes, out=np.ones(len(sizes)), where=sizes > 0)
    return bool(changes.mean() > _ROUGH)


def _has_trend(amounts: np.ndarray, others: np.ndarray) -> bool:
    """Whether the level drifts or swings along the rows, with or without what `others` explain."""
    n_rows = len(amounts)
    known = pd.DataFrame(others[:, : n_rows // 10])
    known = ((known - known.mean()) / known.std()).fillna(0.0).to_numpy()
    centred = amounts - amounts.mean()
    stretch = np.arange(n_rows) * _STRETCHES // n_rows
    line = np.linspace(-1, 1, n_rows)
    for rest in (centred, centred - known @ np.linalg.lstsq(known, centred, rcond=None)[0]):
        if rest.std() <= 1e-9 * centred.std():
            continue
        ranks = pd.Series(rest).rank().to_numpy()
        ranks = (ranks - ranks.mean()) / ranks.std()
        drift = (ranks @ line) ** 2 / (line @ line)
        swing = np.sum(np.bincount(stretch, ranks) ** 2 / np.bincount(stretch))
        if min(special.chdtrc(1, drift), special.chdtrc(_STRETCHES - 1, swing)) < _SIGNIFICANT:
            return True
    return False
