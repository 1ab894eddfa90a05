"""Sums, differences, products and ratios of the strongest numeric columns."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.encoders.probe import Probe
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_OPERATIONS = {"-": np.subtract, "+": np.add, "*": np.multiply, "/": np.divide}
_STRONGEST = 10
_MOST = 12
_MOST_A_PAIR = 2
_BINS = 16
_TAIL = 0.001  # A ratio has no bounds of its own, so this share at each end is clipped.
Term = tuple[int, str, int]


@dataclass(eq=False)
class Arithmetic(SupervisedEncoder):
    """Keeps the terms that best explain what a small boosted model leaves unexplained."""

    places: tuple[int, ...]
    needs_scaling = True

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        probe = Probe.of(cells, self.places, target)
        gains: dict[Term, float] = {}
        for a, b in combinations(probe.strongest[:_STRONGEST], 2):
            terms = [(self.places[a], sign, self.places[b]) for sign in _OPERATIONS]
            found = [
                _gain(_apply(probe.numbers[:, a], sign, probe.numbers[:, b]), probe) for sign in _OPERATIONS
            ]
            gains |= {terms[i]: found[i] for i in np.argsort(found)[-_MOST_A_PAIR:] if found[i] > 0}
        self.terms = sorted(gains, key=lambda term: -gains[term])[:_MOST]
        self.features = [
            Feature(f"{cells.name(a)} {sign} {cells.name(b)}", a, (b,)) for a, sign, b in self.terms
        ]
        block = self._unbounded(cells)
        self.bounds = np.array([np.nanquantile(column, [_TAIL, 1 - _TAIL]) for column in block.T]).reshape(
            -1, 2
        )
        return np.clip(block, *self.bounds.T)

    def transform(self, cells: Cells) -> np.ndarray:
        return np.clip(self._unbounded(cells), *self.bounds.T)

    def _unbounded(self, cells: Cells) -> np.ndarray:
        first = cells.measurements([a for a, _, _ in self.terms])
        second = cells.measurements([b for _, _, b in self.terms])
        for i, (_, sign, _) in enumerate(self.terms):
            first[:, i] = _apply(first[:, i], sign, second[:, i])
        return first


def _apply(first: np.ndarray, sign: str, second: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = _OPERATIONS[sign](first, second)
    return np.where(np.isfinite(values), values, np.nan)


def _gain(values: np.ndarray, probe: Probe) -> float:
    """How much of the probe's errors the bins of `values` explain, beyond what any bins would."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return 0.0
    bins = ordered[np.arange(1, _BINS) * len(ordered) // _BINS].searchsorted(values, "right")
    counts = np.bincount(bins)
    explained = sum(
        np.sum(np.bincount(bins, errors) ** 2 / np.maximum(counts, 1)) for errors in probe.errors.T
    )
    return float(explained / (probe.errors.var(axis=0).sum() or 1.0) - np.count_nonzero(counts) / 2)
