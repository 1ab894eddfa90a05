"""Sums, differences, products and ratios of the strongest numeric columns."""

from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, permutations

import numpy as np

from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.encoders.probe import PROBED_ROWS, Probe
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_OPERATIONS = {"-": np.subtract, "+": np.add, "*": np.multiply, "/": np.divide}
_STRONGEST = 10
_MOST = 14
_MOST_DIRECT = 6
_MOST_A_PAIR = 2
_BINS = 16
_TAIL = 0.001  # A ratio has no bounds of its own, so this share at each end is clipped.
_MOST_LINEAR = 100  # Columns in the least squares that products must improve.
_CLEAR = 16.0  # A squared z-score that none of a hundred terms reaches by chance.
_EXPLAINED = 1e-6  # What is left below this share is rounding.
Term = tuple[int, str, int]


@dataclass(eq=False)
class Arithmetic(SupervisedEncoder):
    """Keeps the terms that say most beyond their own two columns, and beyond a small boosted model."""

    places: tuple[int, ...]
    needs_scaling = True

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        terms = self._choose(cells, target)
        self.terms = [(self.places[a], sign, self.places[b]) for a, sign, b in terms]
        self.features = [
            Feature(f"{cells.name(a)} {sign} {cells.name(b)}", a, (b,)) for a, sign, b in self.terms
        ]
        block = self._unbounded(cells)
        self.bounds = np.array([np.nanquantile(column, [_TAIL, 1 - _TAIL]) for column in block.T]).reshape(
            -1, 2
        )
        return np.clip(block, *self.bounds.T)

    def transform(self, cells: Cells) -> np.ndarray:
        return self._unbounded(cells).clip(*self.bounds.T)

    def _choose(self, cells: Cells, target: Target) -> list[Term]:
        return _best_terms(Probe.of(cells, self.places, target))

    def _unbounded(self, cells: Cells) -> np.ndarray:
        first = cells.measurements([a for a, _, _ in self.terms])
        second = cells.measurements([b for _, _, b in self.terms])
        with np.errstate(all="ignore"):
            for i, (_, sign, _) in enumerate(self.terms):
                _OPERATIONS[sign](first[:, i], second[:, i], out=first[:, i])
        return np.where(np.isfinite(first), first, np.nan)


class Products(Arithmetic):
    """For a linear model: the products, squares and ratios that clearly improve least squares, if any."""

    def _choose(self, cells: Cells, target: Target) -> list[Term]:
        rows = np.random.default_rng(0).permutation(len(cells))[:PROBED_ROWS]
        numbers = cells.measurements(self.places, rows)
        known = _standardised(numbers)
        centred = target.values[rows] - target.values[rows].mean(axis=0)
        strongest = np.argsort(-np.abs(known.T @ centred).sum(axis=1), kind="stable").tolist()
        known = known[:, strongest[: min(_MOST_LINEAR, len(rows) // 4)]]
        terms = [(a, "*", b) for a, b in combinations_with_replacement(strongest[:_STRONGEST], 2)]
        terms += [
            (a, "/", b) for a, b in permutations(strongest[:_STRONGEST], 2) if not (numbers[:, b] <= 0).any()
        ]
        new = _standardised(np.column_stack([_apply(numbers[:, a], s, numbers[:, b]) for a, s, b in terms]))
        inverse = np.linalg.pinv(known.T @ known, hermitian=True)
        new -= known @ (inverse @ (known.T @ new))
        errors = centred - known @ (inverse @ (known.T @ centred))
        chosen: list[Term] = []
        while len(chosen) < _MOST and errors.std() > _EXPLAINED * centred.std():
            squares = new**2
            noise = squares.T @ errors**2 + _EXPLAINED * len(rows) * errors.var()
            evidence = ((new.T @ errors) ** 2 / noise).max(axis=1)
            if evidence.max() < _CLEAR:
                break
            gains = ((new.T @ errors) ** 2).sum(axis=1) / (squares.sum(axis=0) + _EXPLAINED)
            best = int(np.argmax(np.where(evidence >= _CLEAR, gains, 0)))
            chosen.append(terms[best])
            unit = new[:, [best]] / np.linalg.norm(new[:, best])
            errors -= unit @ (unit.T @ errors)
            new -= unit @ (unit.T @ new)
        return chosen


def _standardised(block: np.ndarray) -> np.ndarray:
    """With 0 for gaps."""
    known = ~np.isnan(block)
    block = np.where(known, block, 0.0)
    block = np.where(known, block - block.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0.0)
    spread = block.std(axis=0)
    return block / np.where(spread > 0, spread, 1.0)


def _apply(first: np.ndarray, sign: str, second: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = _OPERATIONS[sign](first, second)
    return np.where(np.isfinite(values), values, np.nan)


def _best_terms(probe: Probe) -> list[Term]:
    strongest = probe.strongest[:_STRONGEST]
    alone = {i: _gains(probe.numbers[:, i], probe)[0] for i in strongest}
    direct: dict[Term, float] = {}
    left_over: dict[Term, float] = {}
    for a, b in combinations(strongest, 2):
        terms = [(a, sign, b) for sign in _OPERATIONS]
        gains = np.array(
            [_gains(_apply(probe.numbers[:, a], s, probe.numbers[:, b]), probe) for s in _OPERATIONS]
        )
        direct[terms[gains[:, 0].argmax()]] = gains[:, 0].max() - max(alone[a], alone[b])
        left_over |= {terms[i]: gains[i, 1] for i in np.argsort(gains[:, 1])[-_MOST_A_PAIR:]}
    return list(dict.fromkeys(_ranked(direct)[:_MOST_DIRECT] + _ranked(left_over)))[:_MOST]


def _ranked(gains: dict[Term, float]) -> list[Term]:
    return sorted((term for term in gains if gains[term] > 0), key=lambda term: -gains[term])


def _gains(values: np.ndarray, probe: Probe) -> list[float]:
    """How much the bins of `values` explain of the target, and of the probe's errors."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return [0.0, 0.0]
    bins = ordered[np.arange(1, _BINS) * len(ordered) // _BINS].searchsorted(values, "right")
    counts = np.bincount(bins)
    by_chance = np.count_nonzero(counts) / 2
    gains = []
    for columns in (probe.centred, probe.errors):
        explained = sum(np.sum(np.bincount(bins, each) ** 2 / np.maximum(counts, 1)) for each in columns.T)
        gains.append(explained * len(bins) / (np.vdot(columns, columns) or 1.0) - by_chance)
    return gains
