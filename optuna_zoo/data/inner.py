"""Splits inside a model's training rows: for target means, calibration, thresholds and early stopping."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from optuna_zoo.data.table import take

_ONE_GAP = 1 - 1e-9  # Rounding must not push rows that are exactly a gap apart inside it.


def beyond_gap(clock: np.ndarray | None, train: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """`train`, less the rows within a gap of the stretch `valid`. `clock` is each row's time, in gaps."""
    if clock is None or not len(valid):
        return train
    before, after = clock[valid].min() - clock[train], clock[train] - clock[valid].max()
    return train[np.maximum(before, after) >= _ONE_GAP]


@dataclass(frozen=True)
class InnerSplitter:
    """What ties training rows together. Each attribute has one value a row, or is None.

    Attributes:
        groups: Rows with one code stay on one side: the user's groups, and copies of a row.
        order: Each row's rank in time. Splits then validate forward, and keep equal ranks on one side.
        queries: The user's groups as they were given, within which a ranker orders the rows.
        clock: Each row's time in units of the gap, if there is one. Training rows stay a gap from the others.
    """

    groups: np.ndarray | None = None
    order: np.ndarray | None = None
    queries: np.ndarray | None = None
    clock: np.ndarray | None = None

    @property
    def independent(self) -> bool:
        """Whether any random part of the rows may validate."""
        return self.groups is None and self.order is None

    def part(self, rows: np.ndarray) -> "InnerSplitter":
        """For `rows`, of which any that come twice, as in a bootstrap sample, are copies."""
        repeats = self.groups is None and len(rows) > 0 and np.bincount(rows).max() > 1
        groups = rows if repeats else take(self.groups, rows)
        return InnerSplitter(groups, take(self.order, rows), take(self.queries, rows), take(self.clock, rows))

    def hold_out(self, n_rows: int, fraction: float) -> np.ndarray:
        """The positions of about `fraction` of the rows: the latest, or whole groups. There may be none."""
        if self.order is not None:
            held = np.flatnonzero(self.order > np.quantile(self.order, 1 - fraction, method="lower"))
            return held if len(self.rest(n_rows, held)) else held[:0]
        units = np.arange(n_rows) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        turn = np.random.default_rng(0).permutation(units.max() + 1)[units]
        taken = np.cumsum(np.bincount(turn))[:-1]
        return np.flatnonzero(turn <= (np.abs(taken - fraction * n_rows).argmin() if len(taken) else -1))

    def rest(self, n_rows: int, held: np.ndarray) -> np.ndarray:
        """The positions that may train while `held` validate."""
        return beyond_gap(self.clock, np.setdiff1d(np.arange(n_rows), held), held)

    def partition(self, n_rows: int, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """As `folds`, but every row validates once. In time order, a fold is then an unbroken stretch."""
        if self.order is None:
            return self.folds(n_rows, k)
        stretch = np.searchsorted(np.quantile(self.order, np.linspace(0, 1, k + 1)[1:-1]), self.order)
        folds = [(self.rest(n_rows, valid), valid) for _, valid in InnerSplitter(stretch).folds(n_rows, k)]
        return folds if all(len(train) for train, _ in folds) else []

    def folds(self, n_rows: int, k: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Up to `k` pairs of training and validation positions. In time order, the first rows are in none."""
        rows = np.arange(n_rows)
        if self.order is not None:
            edges = np.unique(np.quantile(self.order, np.linspace(0, 1, k + 2)[1:-1], method="higher"))
            block = np.searchsorted(edges[edges > self.order.min()], self.order, side="right")
            folds = ((rows[block < i], rows[block == i]) for i in range(1, block.max() + 1))
            apart = ((beyond_gap(self.clock, train, valid), valid) for train, valid in folds)
            return [(train, valid) for train, valid in apart if len(train)]
        k = min(k, n_rows if self.groups is None else len(np.unique(self.groups)))
        if k < 2:
            return []
        if self.groups is None:
            return list(KFold(k, shuffle=True, random_state=0).split(rows))
        return list(GroupKFold(k, shuffle=True, random_state=0).split(rows, groups=self.groups))
