"""Numbers: as they are, and filled and scaled for a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from optuna_zoo._migration import Stored
from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.kinds import has_long_tail
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_LARGEST = float(np.finfo(np.float64).max)
# Trees work in 32-bit floats, and scikit-learn's ignore differences under 1e-7.
_FINEST = 1e-3
_FINEST_SHARE = 1e-4
_COARSEST = 1e30
_KNOTS = 101  # Of the map from values to ranks.
_SPARSE_FILL_GAP = 1e6  # A sparse column has few values to compare with, so a fill value must be far out.


class Numbers(Encoder):
    """The numeric columns."""

    needs_scaling = True

    def fit(self, cells: Cells) -> None:
        self.features = [Feature(c.name, c.place, own=True) for c in cells.schema.of_kind("number")]

    def transform(self, cells: Cells) -> np.ndarray:
        return cells.numbers


@dataclass(frozen=True)
class Scaling:
    """What a model needs done to amounts.

    Attributes:
        imputes: The median fills gaps, beside a flag for each column that has some.
        scales: Standardise. Without it, only columns that would defeat 32-bit floats are.
        ranks: In a column with a long tail, first replace each value by the normal score of its rank.
        keeps_extremes: A fill value stays the farthest out in its column; else it is a gap.
        keeps_units: Says whether the columns share a unit. If so, they are centred but not scaled.
    """

    imputes: bool
    scales: bool
    ranks: bool = False
    keeps_extremes: bool = False
    keeps_units: Callable[[np.ndarray], bool] | None = None


class Scaler(Stored):
    """Fills and scales a block of amounts.

    Args:
        limits: Each column's largest true magnitude. A value beyond it is a fill value.
        edges: The magnitude that a fill value gets where extremes are kept. Default: the limit.
    """

    def __init__(self, scaling: Scaling, limits: np.ndarray, edges: np.ndarray | None = None) -> None:
        self.scaling = scaling
        self.limits = np.minimum(limits, _LARGEST)
        self.edges = self.limits if edges is None else np.minimum(edges, _LARGEST)
        self.medians = np.zeros(len(limits))
        self.flagged = np.zeros(0, dtype=int)
        self.knots: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.features: list[Feature] = []
        self.offset = np.zeros(len(limits))
        self.scale = np.ones(len(limits))

    def fit_transform(self, block: np.ndarray, features: list[Feature]) -> np.ndarray:
        odd = self._odd(block)
        known = block if odd is None else np.where(odd, np.nan, block)
        self.features = list(features)
        if self.scaling.imputes:
            self.medians = _medians(known)
        if self.scaling.imputes and odd is not None:
            gaps = self._gaps(block, odd)
            self.flagged = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
            known = np.where(odd, self.medians, known)
        if self.scaling.ranks:
            self._fit_ranks(known)
            known = self._ranked(known)
        self._fit_scale(known, has_gaps=odd is not None and not self.scaling.imputes)
        self.features += [
            replace(features[i], name=f"{features[i].name} is missing", own=False) for i in self.flagged
        ]
        self.offset = np.pad(self.offset, (0, len(self.flagged)))
        self.scale = np.pad(self.scale, (0, len(self.flagged)), constant_values=1.0)
        return self._apply(block, odd)

    def transform(self, block: np.ndarray) -> np.ndarray:
        return self._apply(block, self._odd(block))

    def _odd(self, block: np.ndarray) -> np.ndarray | None:
        """The gaps, infinities and fill values, if there are any."""
        usual = np.abs(block) <= self.limits
        return None if usual.all() else ~usual

    def _gaps(self, block: np.ndarray, odd: np.ndarray) -> np.ndarray:
        return ~np.isfinite(block) if self.scaling.keeps_extremes else odd

    def _apply(self, block: np.ndarray, odd: np.ndarray | None) -> np.ndarray:
        width = block.shape[1]
        output = np.zeros((len(block), width + len(self.flagged)))
        if odd is not None:
            gaps = self._gaps(block, odd)
            block = np.where(odd, np.copysign(self.edges, block), block)
            np.copyto(block, self.medians if self.scaling.imputes else np.nan, where=gaps)
            output[:, width:] = gaps[:, self.flagged]
        np.subtract(self._ranked(block), self.offset[:width], out=output[:, :width])
        if (self.scale != 1).any():
            output /= self.scale
        return output

    def _fit_scale(self, known: np.ndarray, has_gaps: bool) -> None:
        if has_gaps:
            known = np.where(np.isnan(known).all(axis=0), 0.0, known)
            mean = np.nanmean(known, axis=0)
            spread = np.nanstd(known, axis=0)
        else:
            mean = known.mean(axis=0)
            spread = known.std(axis=0)
        only_rounding = spread <= len(known) * np.finfo(float).eps * np.abs(mean)
        spread[only_rounding] = 1.0
        too_fine = spread < _FINEST + _FINEST_SHARE * np.abs(mean)
        wanted = self.scaling.scales | too_fine | (spread > _COARSEST)
        self.offset = np.where(wanted, mean, 0.0)
        self.scale = np.where(wanted, spread, 1.0)
        if self.scaling.keeps_units and self.scaling.keeps_units(known):
            self.scale = np.ones_like(self.scale)

    def _fit_ranks(self, known: np.ndarray) -> None:
        levels = (np.arange(_KNOTS) + 0.5) / _KNOTS
        for i, ordered in enumerate(np.sort(known.T)):
            if has_long_tail(ordered):
                values, ties = np.unique(ordered[(levels * len(known)).astype(int)], return_inverse=True)
                self.knots[i] = values, special.ndtri(np.bincount(ties, levels) / np.bincount(ties))
                self.features[i] = replace(self.features[i], name=f"{self.features[i].name} (rank)")

    def _ranked(self, block: np.ndarray) -> np.ndarray:
        if self.knots:
            block = block.copy()
            for i, (values, scores) in self.knots.items():
                block[:, i] = np.interp(block[:, i], values, scores)
        return block


class SparseScaler:
    """Divides each column of a sparse matrix by its largest value. It changes the matrix that it is given."""

    def __init__(self, scaling: Scaling, width: int) -> None:
        self.scaling = scaling
        self.limits = np.full(width, np.inf)
        self.scale = np.ones(width)

    def fit(self, matrix: sparse.csr_matrix) -> None:
        sizes = np.nan_to_num(np.abs(matrix.data))
        largest = np.zeros(matrix.shape[1])
        np.maximum.at(largest, matrix.indices, sizes)
        next_largest = np.zeros(matrix.shape[1])
        np.maximum.at(next_largest, matrix.indices, np.where(sizes < largest[matrix.indices], sizes, 0.0))
        has_fill = (next_largest > 0) & (largest / _SPARSE_FILL_GAP > next_largest)
        largest = np.where(has_fill, next_largest, largest)
        self.limits = np.where(largest > 0, largest * _SPARSE_FILL_GAP, _COARSEST)
        wanted = (largest > 0) & (self.scaling.scales | (largest < _FINEST) | (largest > _COARSEST))
        self.scale = np.where(wanted, largest, 1.0)

    def transform(self, matrix: sparse.csr_matrix) -> sparse.csr_matrix:
        limits = self.limits[matrix.indices]
        if self.scaling.keeps_extremes:
            np.clip(matrix.data, -limits, limits, out=matrix.data)
        else:
            matrix.data[np.abs(matrix.data) > limits] = np.nan
        matrix.data /= self.scale[matrix.indices]
        if self.scaling.imputes:
            np.nan_to_num(matrix.data, copy=False)
        return matrix


def _medians(numbers: np.ndarray) -> np.ndarray:
    """0 for an empty column. One sort, which puts gaps last, takes a third of `np.nanmedian`'s time."""
    columns = numbers.T.copy()
    columns.sort()
    known = np.full(len(columns), len(numbers))
    gappy = np.isnan(columns[:, -1])
    known[gappy] -= np.isnan(columns[gappy]).sum(axis=1)
    each = np.arange(len(columns))
    return np.nan_to_num(columns[each, (known - 1) // 2] / 2 + columns[each, known // 2] / 2)
