"""Row counters, known by their values, and what they say about the target.

In a table that was ever sorted by its target, a counter gives the target away. It scores well on every fold
while it knows nothing about new rows.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

Verdict = Literal["leak", "useless", "feature"]
FEWEST_ROWS = 20
_MOST_REPEATS = 0.15
_MOST_REPEATS_IN_ROW_ORDER = 0.8  # An order's number comes once for each of its few lines.
_NEARLY_ALL = 0.95
# Cohen's kappa between the classes of neighbours. Sorted labels keep this with one in twenty wrong.
_SORTED_AGREEMENT = 0.75
# The steps of a sorted sample vary by as much as their size; those of a smooth trend, by far less.
_ROUGH = 0.7
_SIGNIFICANT = 1e-3
_STRETCHES = 10
_MOST_CLASSES = 5  # The largest ones, in which a trend is looked for.


@dataclass(frozen=True)
class Evidence:
    """The rows on which a column is judged. None is a copy of another.

    Attributes:
        targets: A column of class codes or of amounts for each target. There may be none.
        others: The table's other numbers, which may hide a trend.
        index: The frame's own numbering of the rows, which outlasts a shuffle.
    """

    targets: np.ndarray
    classifies: bool
    others: np.ndarray
    index: np.ndarray

    def part(self, rows: np.ndarray) -> "Evidence":
        return replace(self, targets=self.targets[rows], others=self.others[rows], index=self.index[rows])

    def verdict(self, values: np.ndarray) -> Verdict:
        """What to make of a column of whole numbers with no gaps."""
        if len(values) < FEWEST_ROWS:
            return "feature"
        order = np.argsort(values, kind="stable")
        steps = np.diff(values[order])
        step = _counter_step(steps)
        if not self.targets.size:
            return "useless" if step == 1 else "feature"
        in_row_order = self.follows_rows(values)
        if (repeats := np.mean(steps == 0)) > _MOST_REPEATS:
            numbers_orders = in_row_order and repeats < _MOST_REPEATS_IN_ROW_ORDER
            if numbers_orders and self.classifies and self._is_sorted(order, values[order], in_row_order):
                return "leak"
            return "leak" if self._numbers_several_files(values) else "feature"
        if (step or in_row_order) and self._is_sorted(order, values[order], in_row_order):
            return "leak"
        if step != 1:  # Any other step is that of a clock or a grid.
            return "feature"
        if not self.has_trend(values):
            return "useless"
        return "leak" if self.classifies and in_row_order else "feature"  # Its labels are partly sorted.

    def follows_rows(self, values: np.ndarray) -> bool:
        return _one_way(np.diff(values)) or _one_way(np.diff(values[np.argsort(self.index, kind="stable")]))

    def has_trend(self, values: np.ndarray) -> bool:
        """Whether a target drifts or swings along the values."""
        order = np.argsort(values, kind="stable")
        amounts = list(self.targets[order].T)
        if self.classifies:
            largest = [pd.Series(codes).value_counts().index[:-1][:_MOST_CLASSES] for codes in amounts]
            amounts = [codes == code for codes, shown in zip(amounts, largest, strict=True) for code in shown]
        return any(_has_trend(each.astype(np.float64), self.others[order]) for each in amounts)

    def repeats_agree(self, values: np.ndarray) -> bool:
        """Whether rows with one value have more alike targets than chance gives."""
        order = np.argsort(values, kind="stable")
        pairs = np.flatnonzero(np.diff(values[order]) == 0)
        if len(pairs) < FEWEST_ROWS:
            return False
        for target in self.targets[order].T:
            scores = target == pd.Series(target).mode()[0] if self.classifies else pd.Series(target).rank()
            scores = np.asarray(scores, dtype=np.float64)
            products = (scores[pairs] - scores.mean()) * (scores[pairs + 1] - scores.mean())
            if special.ndtr(-products.sum() / (np.linalg.norm(products) or 1)) < _SIGNIFICANT:
                return True
        return False

    def _is_sorted(self, order: np.ndarray, counter: np.ndarray, in_row_order: bool) -> bool:
        if not self.classifies:
            return any(_amounts_are_sorted(counter, amounts) for amounts in self.targets[order].T)
        classes = self.targets[order].T
        return any(_classes_are_sorted(c) and (in_row_order or not _changes_gradually(c)) for c in classes)

    def _numbers_several_files(self, values: np.ndarray) -> bool:
        """Whether the values count the rows of joined files, each of which is sorted or holds one class."""
        rows = np.arange(len(values))
        if np.mean(np.diff(values) == 1) >= _NEARLY_ALL and self._is_sorted(rows, rows, in_row_order=True):
            return True
        by_class = (np.diff(values[np.lexsort((values, codes))]) for codes in self.targets.T)
        return self.classifies and any(_counter_step(steps[steps >= 0]) == 1 for steps in by_class)


def _counter_step(steps: np.ndarray) -> float | None:
    """The step by which sorted values count, if they do. A sample of a counter counts too.

    Measurements repeat at least once for every two that lie one step apart. A counter hardly ever does.
    """
    if not steps.any():
        return None
    step = steps[steps > 0].min()
    repeats, neighbours = np.sum(steps == 0), np.sum(steps == step)
    is_unlikely = special.bdtr(repeats, repeats + neighbours, 1 / 3) < _SIGNIFICANT
    return float(step) if is_unlikely and repeats < neighbours / 4 else None


def _one_way(steps: np.ndarray) -> bool:
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _NEARLY_ALL)


def _classes_are_sorted(codes: np.ndarray) -> bool:
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    return bool(np.mean(codes[1:] == codes[:-1]) - by_chance >= _SORTED_AGREEMENT * (1 - by_chance) > 0)


def _changes_gradually(codes: np.ndarray) -> bool:
    """Whether the classes mingle around their borders only, as along a rank. Wrong labels lie anywhere."""
    changes = np.flatnonzero(codes[1:] != codes[:-1])
    if len(changes) < 2 * len(np.unique(codes)):
        return False
    counts = np.bincount(changes * _STRETCHES // len(codes), minlength=_STRETCHES)
    crowding = np.sum((counts - counts.mean()) ** 2) / counts.mean() / 2  # A wrong label makes two changes.
    return bool(special.chdtrc(_STRETCHES - 1, crowding) < 10 * _SIGNIFICANT)


def _amounts_are_sorted(counter: np.ndarray, amounts: np.ndarray) -> bool:
    moves = np.diff(counter) > 0
    slopes = np.diff(amounts)[moves] / np.diff(counter)[moves]
    if not slopes.any() or not _one_way(slopes):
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
