"""Which rows train, which validate, and which are set aside for the test."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection as ms

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import count
from optuna_zoo._types import CV, Splits, Table
from optuna_zoo.data.copies import ties
from optuna_zoo.data.inner import beyond_gap
from optuna_zoo.data.table import take

Split = tuple[np.ndarray, np.ndarray]
_RESAMPLES = 10
# Forward folds validate on this last part of the rows. On less history, a model is unlike the final one.
_FORWARD_SHARE = 0.5
SAMPLED = ", each sampled down to"
_GAP_TOO_LONG = "gap leaves a split with no rows to train on. Shorten it, or validate on fewer rows."
_CV_FORMS = "a number of folds, a hold-out fraction, 'bootstrap', a splitter or (train, test) index pairs"


@dataclass(frozen=True)
class Plan:
    """Every index is a position in the user's `X`.

    Attributes:
        rows: The rows that the search and the final fit may use.
        ordered: Every split validates on rows that come after its training rows, in time or in the table.
    """

    splits: list[Split]
    rows: np.ndarray
    test_rows: np.ndarray | None
    ordered: bool
    description: str

    @property
    def train_rows(self) -> int:
        return max(len(train) for train, _ in self.splits)


@dataclass(frozen=True)
class Planner:
    """Draws the splits and the test rows.

    Attributes:
        strata: Class codes, or zeros for regression.
        unscored: Rows with no label. They train in every split, and never validate.
        untrained: Rows that no model learns from. In our own splits, they validate every time.
        scarce: Rows that a sample keeps before any others.
        default_folds: Takes the place of the number that the rows would call for.
        most_folds: A bound on the default number of folds.
        clock: Each row's time in units of the gap. Rows within a gap of the later side do not train.
        copies: The first row that each row is a copy of. Copies stay on one side, under any `cv`.
        order: Each row's rank in time.
        splits_by_strata: A splitter of the user's gets `strata` in place of `y`, which it could not stratify.
    """

    strata: np.ndarray
    groups: np.ndarray | None
    seed: int
    unscored: np.ndarray | None = None
    untrained: np.ndarray | None = None
    scarce: np.ndarray | None = None
    default_folds: int | None = None
    most_folds: float = math.inf
    clock: np.ndarray | None = None
    copies: np.ndarray | None = None
    order: np.ndarray | None = None
    splits_by_strata: bool = False

    @cached_property
    def _ties(self) -> np.ndarray | None:
        return ties(self.groups, self.copies)

    def plan(self, cv: CV, test_size: float | None, X: Table, y: np.ndarray, max_rows: int | None) -> Plan:
        """`max_rows` bounds each side of the default folds."""
        if isinstance(cv, ms.PredefinedSplit):
            cv = list(cv.split())
        pairs = _from_pairs(cv, len(y)) if isinstance(cv, Iterable) and not isinstance(cv, str) else None
        plan = self._plan(cv if pairs is None else pairs, test_size, X, y)
        if self.unscored is not None:
            plan = self._with_unscored(plan, np.flatnonzero(self.unscored), pairs)
        if cv is None and max_rows is not None and plan.train_rows > max_rows:
            description = f"{plan.description}{SAMPLED} {max_rows:,} training rows"
            plan = replace(plan, splits=self._sampled(plan.splits, max_rows), description=description)
        return plan

    def _with_unscored(self, plan: Plan, unscored: np.ndarray, pairs: list[Split] | None) -> Plan:
        """They join each training side, unless the user's own pairs place them, or groups or time forbid."""
        test_rows = plan.rows[:0] if plan.test_rows is None else plan.test_rows

        def joined(train: np.ndarray, held: np.ndarray, rows: np.ndarray, in_order: bool) -> np.ndarray:
            if self._ties is not None:
                rows = rows[~np.isin(self._ties[rows], self._ties[held])]
            if in_order:
                rows = rows[when[rows] <= when[train].max()]
            return np.sort(np.append(train, rows))

        when = np.arange(len(self.strata)) if self.order is None else self.order
        # One pair's order may be chance.
        in_order = self.order is not None or (plan.ordered and len(pairs or ()) != 1)
        allowed = [unscored] * len(plan.splits)
        if pairs and np.isin(unscored, np.concatenate([side for pair in pairs for side in pair])).any():
            allowed = [np.intersect1d(train, unscored) for train, _ in pairs]
        splits = [
            (joined(train, np.append(valid, test_rows), rows, in_order), valid)
            for (train, valid), rows in zip(plan.splits, allowed, strict=True)
        ]
        rows = joined(plan.rows, test_rows, unscored, plan.ordered and len(test_rows) > 0)
        return replace(plan, rows=rows, splits=splits)

    def _plan(self, cv: CV, test_size: float | None, X: Table, y: np.ndarray) -> Plan:
        rows = np.arange(len(y)) if self.unscored is None else np.flatnonzero(~self.unscored)
        if self.order is not None and not self.order.any():
            raise ValueError("time is the same in every row, so there is no later row to validate on.")
        given = None
        if hasattr(cv, "split") and not isinstance(cv, str):
            given = self._from_splitter(cv, rows, X, y)
        elif isinstance(cv, list):
            given = cv
        if given is not None and self.order is not None:
            given = self._forward_only(given)
        ordered = self.order is not None or (
            given is not None and all(train.max() < valid.min() for train, valid in given)
        )

        test_rows = None
        if test_size is not None:
            rows, test_rows = self.hold_out(rows, _fraction(test_size, len(rows)), ordered)
            if not len(rows):
                raise ValueError(_GAP_TOO_LONG)
            test_rows = self._unseen(rows, test_rows, by_groups=given is None)
            if not len(test_rows):
                raise ValueError(f"test_size leaves no rows to test on. {self._advice}")
        if given is None and self.untrained is not None:
            splits, description = self._own(cv, rows[~self.untrained[rows]])
            splits = [(train, np.union1d(valid, rows[self.untrained[rows]])) for train, valid in splits]
            description += ", each with every known anomaly"
        elif given is None:
            splits, description = self._own(cv, rows)
        elif hasattr(cv, "split"):
            splits = given if test_rows is None else self._from_splitter(cv, rows, X, y)
            splits = self._apart(splits if self.order is None else self._forward_only(splits), rows, ordered)
            description = f"{count(len(splits), 'split')} from {type(cv).__name__}"
        else:
            splits = [(train[np.isin(train, rows)], valid[np.isin(valid, rows)]) for train, valid in given]
            splits = self._apart(splits, rows, ordered)
            description = f"{count(len(splits), 'given split')}"
        if self.clock is not None:
            splits = [(beyond_gap(self.clock, train, valid), valid) for train, valid in splits]
            description += ", after a gap"
            if not all(len(train) for train, _ in splits):
                raise ValueError(_GAP_TOO_LONG)
        if not all(len(train) and len(valid) for train, valid in splits):
            raise ValueError(
                "A split has no training or no validation rows. Use fewer folds or a smaller test_size."
            )
        return Plan(splits, rows, test_rows, ordered, description)

    @property
    def _advice(self) -> str:
        if self.copies is not None:
            return "Rows must be new to the model, but they are copies of training rows. Drop the copies."
        if self.groups is not None and self.order is not None:
            return "With both time and groups, only later rows of new groups count. Leave groups out."
        return "There are too few groups or times."

    def _unseen(self, train: np.ndarray, valid: np.ndarray, by_groups: bool) -> np.ndarray:
        """`valid`, less the rows that have a copy in `train`, or their group."""
        for codes in (self.copies, self.groups if by_groups else None):
            if codes is not None:
                valid = valid[~np.isin(codes[valid], codes[train])]
        return valid

    def _purged(self, splits: list[Split], by_groups: bool) -> list[Split]:
        if self._ties is None:
            return splits
        splits = [(train, self._unseen(train, valid, by_groups)) for train, valid in splits]
        if not (splits := [(train, valid) for train, valid in splits if len(valid)]):
            raise ValueError(f"No split has rows left to validate on. {self._advice}")
        return splits

    def _apart(self, splits: list[Split], rows: np.ndarray, ordered: bool) -> list[Split]:
        """The user's splits, with no copies on two sides. All copies go where one of them was put."""
        if self.copies is None:
            return splits
        if not ordered and self.groups is None:
            used = np.intersect1d(rows, np.concatenate([side for split in splits for side in split]))
            used = np.random.default_rng(self.seed).permutation(used)
            _, first, inverse = np.unique(self.copies[used], return_index=True, return_inverse=True)
            leader = used[first[inverse]]

            def followed(side: np.ndarray) -> np.ndarray:
                return np.sort(np.repeat(used, np.bincount(side, minlength=len(self.strata))[leader]))

            crossed = any(len(self._unseen(train, valid, False)) < len(valid) for train, valid in splits)
            splits = [(followed(train), followed(valid)) for train, valid in splits] if crossed else splits
        return self._purged(splits, by_groups=False)

    def _forward_only(self, splits: list[Split]) -> list[Split]:
        """The user's splits under `time`. Rows at the time where the two sides meet all train."""
        order = self.order
        assert order is not None
        if any(order[train].max() > order[valid].min() for train, valid in splits):
            raise ValueError(
                "With time, cv must validate on later rows than it trains on. "
                "Pass a number of folds, a hold-out fraction or TimeSeriesSplit."
            )
        moved = []
        for train, valid in splits:
            later = order[valid] > order[train].max()
            if later.any():
                moved.append((np.sort(np.append(train, valid[~later])), np.sort(valid[later])))
        if not moved:
            raise ValueError(f"No split has rows left to validate on. {self._advice}")
        return moved

    def _forward(self, rows: np.ndarray, k: int, share: float) -> list[Split]:
        """`k` stretches of about equal size from the last `share` of `rows`, each after all earlier rows."""
        assert self.order is not None
        _, when, sizes = np.unique(self.order[rows], return_inverse=True, return_counts=True)
        if len(sizes) <= k:
            raise ValueError(
                f"time has {count(len(sizes), 'distinct value')} to search on, and validating on "
                f"{count(k, 'later part')} needs {k + 1}. Lower cv or test_size."
            )
        wanted = len(rows) * np.linspace(1 - share, 1, k + 1)[:-1]
        starts = np.abs(np.cumsum(sizes)[:-1, None] - wanted).argmin(axis=0) + 1
        steps = np.arange(k)  # Each stretch gets a time of its own.
        starts = np.maximum.accumulate(np.minimum(starts - steps, len(sizes) - k).clip(1)) + steps
        stretch = np.searchsorted(starts, when, side="right")
        return [(rows[stretch < i], rows[stretch == i]) for i in range(1, k + 1)]

    def hold_out(self, rows: np.ndarray, fraction: float, ordered: bool = False) -> Split:
        """The last rows when they are in time order, else whole groups, else a stratified sample."""
        kept = int(np.clip(round(len(rows) * (1 - fraction)), 1, len(rows) - 1))
        if self.order is not None:
            train, held = (
                self._forward(rows, 1, fraction)[0] if np.ptp(self.order[rows]) else (rows, rows[:0])
            )
            return beyond_gap(self.clock, train, held), held
        if ordered:
            rows = np.sort(rows)
            held = np.arange(len(rows)) >= kept
        elif self.groups is None:
            held = ~self._with_copies(rows, self._sample(self._originals(rows), 1 - fraction))
        else:
            assert self._ties is not None
            groups = np.random.default_rng(self.seed).permutation(np.unique(self._ties[rows]))
            before = np.cumsum(np.bincount(self._ties[rows])[groups])[:-1]
            cut = np.abs(before - kept).argmin() + 1 if len(before) else 1
            held = np.isin(self._ties[rows], groups[cut:])
        return rows[~held], rows[held]

    def _originals(self, rows: np.ndarray) -> np.ndarray:
        """One row from each set of copies among `rows`."""
        if self.copies is None:
            return np.flatnonzero(np.bincount(rows))  # As `np.unique`, which is far slower on many rows.
        return rows[np.unique(self.copies[rows], return_index=True)[1]]

    def _with_copies(self, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Which of `rows` are `chosen`, or copies of those."""
        return (
            np.isin(rows, chosen) if self.copies is None else np.isin(self.copies[rows], self.copies[chosen])
        )

    def _sample(self, rows: np.ndarray, fraction: float, first: np.ndarray | None = None) -> np.ndarray:
        """A stratified sample that holds every class. Rows marked in `first` may fill up to half of it."""
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        strata = self.strata[shuffled]
        depth = np.empty(len(rows))
        for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
            depth[strata == stratum] = np.append(0, np.arange(1, size) + 0.5) / size
        size = max(min(round(len(rows) * fraction), len(rows) - 1), int((depth == 0).sum()))
        if first is not None and (marked := first[shuffled]).any():
            depth[marked] *= min(1.0, fraction * max(marked.sum() / (size / 2), 0.01))
        return np.sort(shuffled[np.argsort(depth, kind="stable")[:size]])

    def _own(self, cv: CV, rows: np.ndarray) -> tuple[list[Split], str]:
        if self.groups is not None and len(np.unique(self.groups[rows])) < 2:
            raise ValueError("groups has only one group to search on; validation needs at least two.")
        how = "stratified" if np.ptp(self.strata[rows]) else "shuffled"
        if self.order is not None:
            how = "forward"
        elif self.groups is not None:
            how = "group-aware"
        if cv is None:
            wanted = self.default_folds or (5 if len(rows) <= 10_000 else 3 if len(rows) <= 100_000 else 0.2)
            folds = min(wanted, self.most_folds, self._units(rows))
            return self._own(0.2 if self.order is not None and folds < 2 else folds, rows)
        if isinstance(cv, str) and cv == "bootstrap":
            if self.order is not None:
                raise ValueError("cv='bootstrap' cannot validate forward in time. Pass a number of folds.")
            splits = self._purged(self._bootstrap(rows), by_groups=False)
            return splits, f"{_RESAMPLES} bootstrap samples, scored out of bag"
        if isinstance(cv, Integral) and int(cv) >= 2:
            splits = self._purged(self._folds(rows, int(cv)), by_groups=True)
            return splits, f"{len(splits)} {how} folds"
        if isinstance(cv, Real) and 0 < float(cv) < 1:
            splits = self._purged([self.hold_out(rows, float(cv))], by_groups=True)
            return splits, f"a {how} hold-out of {float(cv):.0%}"
        raise ValueError(f"cv={cv!r} is not valid. Pass {_CV_FORMS}.")

    def _sampled(self, splits: list[Split], most: int) -> list[Split]:
        return [(self.at_most(train, most), self.at_most(valid, most)) for train, valid in splits]

    def at_most(self, rows: np.ndarray, most: float) -> np.ndarray:
        return rows if len(rows) <= most else self._sample(rows, most / len(rows), self.scarce)

    def _splittable(self, rows: np.ndarray) -> np.ndarray:
        """A class's only row stays in training: no model could predict it from the others."""
        if self.groups is not None:
            return rows
        rows = self._originals(rows)
        alone = np.bincount(self.strata[rows])[self.strata[rows]] == 1
        return rows if (~alone).sum() < 2 else rows[~alone]

    def _units(self, rows: np.ndarray) -> int:
        """The most folds that `rows` allow."""
        if self.order is not None:
            return len(np.unique(self.order[rows])) - 1
        if self.groups is None:
            return len(self._splittable(rows))
        return len(np.unique(take(self._ties, rows)))

    def _folds(self, rows: np.ndarray, k: int) -> list[Split]:
        if self.order is not None:
            return self._forward(rows, k, _FORWARD_SHARE)
        if k > self._units(rows):
            units = count(self._units(rows), "row" if self.groups is None else "group")
            raise ValueError(f"cv={k} asks for more folds than the {units} allow. Lower cv.")
        pool = self._splittable(rows)
        strata, groups = self.strata[pool], None if self.groups is None else take(self._ties, pool)
        kinds = [ms.StratifiedKFold, ms.KFold] if groups is None else [ms.StratifiedGroupKFold, ms.GroupKFold]
        if not strata.any() or np.bincount(strata).max() < k:
            kinds = kinds[1:]
        for kind in kinds:
            with no_warnings():  # About rare classes.
                held = [
                    pool[v]
                    for _, v in kind(k, shuffle=True, random_state=self.seed).split(pool, strata, groups)
                ]
            if all(map(len, held)):  # Stratifying a few groups can leave a fold empty.
                break
        if self.groups is None:
            held = [rows[self._with_copies(rows, valid)] for valid in held]
        return [(np.setdiff1d(rows, valid), valid) for valid in held]

    def _bootstrap(self, rows: np.ndarray) -> list[Split]:
        rng = np.random.default_rng(self.seed)
        unit = np.unique(rows if self._ties is None else self._ties[rows], return_inverse=True)[1]
        size = unit.max() + 1
        splits: list[Split] = []
        while len(splits) < _RESAMPLES:
            draws = np.bincount(rng.integers(size, size=size), minlength=size)[unit]
            if not draws.all():
                splits.append((np.repeat(rows, draws), rows[draws == 0]))
        return splits

    def _from_splitter(self, splitter: Any, rows: np.ndarray, X: Table, y: np.ndarray) -> list[Split]:
        if self.order is not None:
            rows = rows[np.argsort(self.order[rows], kind="stable")]
        splitter, y = copy.deepcopy(splitter), self.strata if self.splits_by_strata else y
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = self.seed  # Else it would draw on NumPy's global state.
        with no_warnings():  # The summary covers rare classes and ignored groups.
            pairs = _from_pairs(splitter.split(take(X, rows), y[rows], take(self.groups, rows)), len(rows))
        return [(rows[train], rows[valid]) for train, valid in pairs]


def _fraction(test_size: float | None, rows: int) -> float:
    if isinstance(test_size, Integral) and not isinstance(test_size, bool) and 0 < int(test_size) < rows - 1:
        return int(test_size) / rows
    if isinstance(test_size, Real) and 0 < float(test_size) < 1:
        return float(test_size)
    raise ValueError(
        f"test_size={test_size!r} must be a fraction between 0 and 1, or fewer than the {rows} rows."
    )


def _from_pairs(pairs: Splits, rows: int) -> list[Split]:
    splits = []
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"cv must be {_CV_FORMS}.")
        train, valid = (np.flatnonzero(side) if side.dtype == bool else side for side in map(np.array, pair))
        for side in (train, valid):
            if (
                side.ndim != 1
                or not len(side)
                or side.dtype.kind not in "iu"
                or side.min() < 0
                or side.max() >= rows
            ):
                raise ValueError(f"Each side of a cv split must hold row positions from 0 to {rows - 1}.")
        if np.isin(valid, train).any():
            raise ValueError("A cv split validates on rows that it also trains on. Keep the two sides apart.")
        splits.append((train, valid))
    if not splits:
        raise ValueError("cv holds no splits. If it is a generator, it was already used: pass a list.")
    return splits
