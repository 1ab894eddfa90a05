"""How far the truth tends to lie below and above a prediction, learned from out-of-fold errors.

A curve gives the usual error for each size of prediction. A small forest then stretches it on either side,
by the columns and the prediction. Each leaf holds a low and a high quantile of the errors in it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optuna_zoo._types import Table
from optuna_zoo.data import dates
from optuna_zoo.data.column import Column
from optuna_zoo.data.reading import Cells, read
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.spellings import Vocabulary

_MOST_KNOTS = 8
_KNOT_ROWS = 60
_TREES = 24
_TREE_SHARE = 1 / 3  # Of the rows, for one tree. The others are calibrated by that tree.
_MOST_TREE_ROWS = 1500
_LEAF_ROWS = 20
_MOST_LEAVES = 20
_LEAF_QUANTILE = 0.07
_MOST_INPUTS = 16
_SCREENED_ROWS = 2000
_MOST_LEVELS = 24  # Of one column's categories, each with at least `_LEVEL_ROWS`.
_LEVEL_ROWS = 30
_LEAST_REACH = 0.02  # As a share of the usual error, so that no interval has a width of zero.
_HUGE = 1e30  # Within the range of 32-bit floats. A gap is read as minus this.


@dataclass(frozen=True)
class Curve:
    """The mean size of the errors at some predictions. Beyond those, it keeps rising if it was rising."""

    knots: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, predicted: np.ndarray, errors: np.ndarray) -> Self:
        n_knots = min(max(len(errors) // _KNOT_ROWS, 1), _MOST_KNOTS)
        edges = np.quantile(predicted, np.linspace(0, 1, n_knots + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        knots, sizes = (np.bincount(bins, each) / np.bincount(bins) for each in (predicted, np.abs(errors)))
        return cls(knots, sizes + (_LEAST_REACH * sizes.mean() or 1.0))

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        knots, sizes = self.knots, self.sizes
        usual = np.interp(predicted, knots, sizes)
        for end, inner in ((0, 2), (-1, -3)) if len(knots) > 2 else ():
            beyond = (predicted - knots[end]) / (knots[end] - knots[inner])
            usual += max(sizes[end] - sizes[inner], 0) * beyond.clip(0)
        return usual


@dataclass(frozen=True)
class Inputs:
    """The numbers that the forest takes from the user's columns.

    Attributes:
        schema: It lists only the columns that are read.
        levels: For each column of categories, those that get a flag.
        kept: The places of the numbers that are used, among all that those columns give.
    """

    schema: Schema
    levels: dict[int, Vocabulary]
    kept: np.ndarray

    @classmethod
    def fit(cls, schema: Schema, X: Table, sizes: np.ndarray) -> tuple[Self, np.ndarray]:
        """Keep the inputs that go most with the `sizes` of the errors, and return their values too."""
        cells, used = read(schema, X, remembers=False), schema.of_kind("number", "date", "category", "text")
        levels = {column.place: _common_levels(cells, column) for column in schema.of_kind("category")}
        blocks = _blocks(cells, used, levels)
        values = np.hstack(blocks)
        sources = np.repeat(np.arange(len(used)), [block.shape[1] for block in blocks])
        is_kept = np.isin(np.arange(len(sources)), _most_related(values, sizes))
        needed = np.unique(sources[is_kept])
        columns = tuple(used[i] for i in needed)
        levels = {column.place: levels[column.place] for column in columns if column.place in levels}
        kept = np.flatnonzero(is_kept[np.isin(sources, needed)])
        return cls(replace(schema, columns=columns), levels, kept), values[:, is_kept]

    def __call__(self, X: Table) -> np.ndarray:
        cells = read(self.schema, X, remembers=False)
        return np.hstack(_blocks(cells, list(self.schema.columns), self.levels))[:, self.kept]


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in flat arrays, which are small to store and need no library to read.

    Attributes:
        children: A leaf is its own child on both sides.
        reach: How far the errors of a leaf go below zero, and above.
    """

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    reach: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, errors: np.ndarray, units: np.ndarray) -> tuple[Self, np.ndarray]:
        """Also return each row's reach by the trees that saw no row of its unit."""
        from scipy.stats import rankdata
        from sklearn.tree import DecisionTreeRegressor

        rng, sizes = np.random.default_rng(0), (rankdata(np.abs(errors)) / len(errors)) ** 2
        units = np.unique(units, return_inverse=True)[1]
        parts, roots = [], [0]
        total, n_trees = np.zeros((len(errors), 2)), np.zeros((len(errors), 1))
        turns = round(1 / _TREE_SHARE)
        for seed in range(_TREES):
            if seed % turns == 0:
                turn = rng.permutation(units.max() + 1)[units] % turns
            inside = turn == seed % turns
            rows = rng.permutation(np.flatnonzero(inside))[:_MOST_TREE_ROWS]
            model = DecisionTreeRegressor(
                min_samples_leaf=_LEAF_ROWS, max_leaf_nodes=_MOST_LEAVES, max_features=0.34, random_state=seed
            )
            leaves = model.fit(values[rows], sizes[rows], check_input=False).apply(values, check_input=False)
            tree = model.tree_
            reach = _leaf_reach(leaves[inside], errors[inside], tree.node_count)
            total[~inside] += reach[leaves[~inside]]
            n_trees[~inside] += 1
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children < 0, np.arange(tree.node_count)[:, None], children) + roots[-1]
            parts.append((tree.feature.clip(0), tree.threshold, children, reach))
            roots.append(roots[-1] + tree.node_count)
        columns, thresholds, children, reach = map(np.concatenate, zip(*parts, strict=True))
        forest = cls(
            np.array(roots[:-1], np.int16),
            columns.astype(np.int8),
            thresholds.astype(np.float32),
            children.astype(np.int16),
            reach.clip(-1e4, 1e4).astype(np.float16),
        )
        return forest, _above_zero(total / n_trees)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        nodes, rows = np.tile(self.roots, (len(values), 1)), np.arange(len(values))[:, None]
        while True:
            goes_right = values[rows, self.columns[nodes]] > self.thresholds[nodes]
            nodes, before = self.children[nodes, goes_right.view(np.int8)], nodes
            if np.array_equal(nodes, before):
                return _above_zero(self.reach[nodes].mean(axis=1, dtype=np.float64))


@dataclass(frozen=True)
class Spread:
    """Gives each row two lengths in the target's unit: how far its error may go below zero, and above."""

    curve: Curve
    inputs: Inputs | None = None
    forest: Forest | None = None

    @classmethod
    def fit(
        cls, schema: Schema | None, X: Table, predicted: np.ndarray, errors: np.ndarray, units: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also return the lengths for these rows, from trees that saw no row with the same code in `units`.

        The forest is left out unless it makes better intervals than the curve alone.
        """
        plain = cls(Curve.of(predicted, errors))
        usual = plain(X, predicted)
        if len(errors) * _TREE_SHARE < 2 * _LEAF_ROWS or len(np.unique(units)) * _TREE_SHARE < 1:
            return plain, usual
        scaled, inputs, values = errors / usual[:, 0], None, None
        if schema is not None and schema.used_places:
            inputs, values = Inputs.fit(schema, X, np.abs(scaled))
        forest, reach = Forest.fit(plain._with_prediction(values, predicted), scaled, units)
        if _interval_score(errors, usual * reach) >= _interval_score(errors, usual):
            return plain, usual
        return cls(plain.curve, inputs if inputs and len(inputs.kept) else None, forest), usual * reach

    def __call__(self, X: Table, predicted: np.ndarray) -> np.ndarray:
        usual = np.repeat(self.curve(predicted)[:, None], 2, axis=1)
        if self.forest is None:
            return usual
        values = None if self.inputs is None else self.inputs(X)
        return usual * self.forest(self._with_prediction(values, predicted))

    def _with_prediction(self, values: np.ndarray | None, predicted: np.ndarray) -> np.ndarray:
        """The prediction comes several times, so that a split is more often offered it."""
        values = np.empty((len(predicted), 0)) if values is None else values
        standard = (predicted - self.curve.knots.mean()) / self.curve.sizes.mean()
        repeated = np.repeat(standard[:, None], max(values.shape[1] // 5, 1), axis=1)
        return np.ascontiguousarray(np.hstack([repeated, values]).clip(-_HUGE, _HUGE), np.float32)


def in_lengths(errors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return each error as a multiple of the length on its own side."""
    return errors / np.where(errors < 0, lengths[:, 0], lengths[:, 1])


def from_lengths(multiples: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The inverse of `in_lengths`, with a column for each of `multiples`."""
    return multiples * lengths[:, (multiples >= 0).astype(int)]


def _interval_score(errors: np.ndarray, lengths: np.ndarray) -> float:
    """Return the mean width of 90% intervals, plus 20 times the mean distance by which they miss."""
    low, high = from_lengths(np.quantile(in_lengths(errors, lengths), [0.05, 0.95]), lengths).T
    return float(np.mean(high - low + 20 * np.maximum(low - errors, errors - high).clip(0)))


def _above_zero(reach: np.ndarray) -> np.ndarray:
    return reach.clip(0) + _LEAST_REACH


def _leaf_reach(leaves: np.ndarray, errors: np.ndarray, n_nodes: int) -> np.ndarray:
    counts = np.bincount(leaves, minlength=n_nodes)[:, None]
    within = (np.array([_LEAF_QUANTILE, 1 - _LEAF_QUANTILE]) * (counts + 1) - 1).clip(0, counts - 1)
    places = np.cumsum(counts)[:, None] - counts + within
    return np.interp(places, np.arange(len(errors)), errors[np.lexsort((errors, leaves))]) * [-1, 1]


def _common_levels(cells: Cells, column: Column) -> Vocabulary:
    known = Vocabulary.of(cells.strings[column.place])
    common = np.argsort(-known.counts, kind="stable")[:_MOST_LEVELS]
    common = common[known.counts[common] >= _LEVEL_ROWS]
    return Vocabulary([known.names[i] for i in common], known.counts[common], known.n_gaps)


def _blocks(cells: Cells, columns: list[Column], levels: dict[int, Vocabulary]) -> list[np.ndarray]:
    """Return a matrix for each column: its number, its date's parts, flags, or its text's length."""
    numbers, blocks = iter(cells.numbers.T), []
    for column in columns:
        if column.kind == "number":
            block = next(numbers)[:, None]
        elif column.kind == "date":
            block = np.column_stack(list(dates.split(cells.times[column.place]).values()))
        elif column.kind == "category":
            known = levels[column.place]
            block = known.codes(cells.strings[column.place])[:, None] == np.arange(-1, len(known))
        else:
            texts, codes = cells.distinct_strings(column.place)
            block = np.array(list(map(len, texts)))[codes, None]
        blocks.append(np.fmax(block, -_HUGE, dtype=np.float64).clip(max=_HUGE).astype(np.float32))
    return blocks


def _most_related(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the places of the inputs whose rank, or distance from their median, goes most with `sizes`."""
    from scipy.stats import rankdata

    varied = np.flatnonzero(np.ptp(values, axis=0))
    if len(varied) <= _MOST_INPUTS:
        return varied
    rows = np.random.default_rng(0).permutation(len(sizes))[:_SCREENED_ROWS]
    ranks, target = (
        rankdata(each[rows], axis=0) - (len(rows) + 1) / 2 for each in (values[:, varied], sizes)
    )
    strength = [np.abs(target @ each) / (each.std(axis=0) + 1e-9) for each in (ranks, np.abs(ranks))]
    return varied[np.argsort(-np.maximum(*strength), kind="stable")[:_MOST_INPUTS]]
