"""Splits and samples that never cut a query in two."""

from dataclasses import dataclass

import numpy as np

from optuna_zoo._types import CV, Table
from optuna_zoo.data.inner import beyond_gap
from optuna_zoo.data.splits import Plan, Planner, Split


@dataclass(frozen=True)
class QueryPlanner(Planner):
    """`groups` holds the queries, and `scarce` the rows of those that count in a score."""

    @property
    def _queries(self) -> np.ndarray:
        assert self.groups is not None
        return self.groups

    def plan(self, cv: CV, test_size: float | None, X: Table, y: np.ndarray, max_rows: int | None) -> Plan:
        plan = super().plan(cv, test_size, X, y, max_rows)
        sizes = np.bincount(self._queries)
        for side in (side for split in plan.splits for side in split):
            taken = np.bincount(self._queries[np.unique(side)], minlength=len(sizes))
            if ((taken > 0) & (taken < sizes)).any():
                raise ValueError(
                    "cv cuts a query in two, and ranking needs whole queries. Pass a number of folds, or a "
                    "splitter that goes by groups, such as GroupKFold."
                )
        return plan

    def hold_out(self, rows: np.ndarray, fraction: float, ordered: bool = False) -> Split:
        _, last = super().hold_out(rows, fraction, ordered)
        held = np.isin(self._queries[rows], self._queries[last])
        return beyond_gap(self.clock, rows[~held], rows[held]), rows[held]

    def at_most(self, rows: np.ndarray, most: float) -> np.ndarray:
        """Whole queries of about `most` rows in all. The first is one that counts, whatever its size."""
        if len(rows) <= most:
            return rows
        assert self.scarce is not None
        queries = self._queries[rows]
        drawn = np.random.default_rng(self.seed).permutation(np.unique(queries))
        drawn = np.roll(drawn, -np.isin(drawn, queries[self.scarce[rows]]).argmax())
        fitting = np.searchsorted(np.cumsum(np.bincount(queries)[drawn]), most, side="right")
        return rows[np.isin(queries, drawn[: max(fitting, 1)])]
