"""The target among a row's nearest neighbours, which follows shapes that splits on one column cannot."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from optuna_zoo.data.encoders.base import SupervisedEncoder, Target
from optuna_zoo.data.encoders.numbers import Scaler, Scaling
from optuna_zoo.data.encoders.probe import Probe
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

_STRONGEST = 10
_NEIGHBOURS = 12
_SLACK = 1.0  # A training row's neighbour may be up to twice as far as the true one, which halves the time.
_JITTER = 1e-11  # Breaks ties among equally near rows, so that any runtime finds the same ones.


@dataclass(eq=False)
class NeighbourMeans(SupervisedEncoder):
    """The target's mean among the nearest training rows, and their distance.

    Attributes:
        is_exact: New rows get their true neighbours, which an ONNX file can find too. A fit sets this.
    """

    places: tuple[int, ...]
    is_exact = False

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        probe = Probe.of(cells, self.places, target)
        strongest = probe.strongest[:_STRONGEST] or [0]
        self.used = tuple(self.places[i] for i in strongest)
        self.weights = probe.gains[strongest] ** 0.25
        self.scaler = Scaler(Scaling(imputes=True, scales=True), np.full(len(strongest), np.inf))
        self.scaler.fit_transform(cells.measurements(self.used), [Feature(p, p) for p in self.used])
        points = self._points(cells)
        self.tree = _tree(points + np.random.default_rng(0).normal(0, _JITTER, points.shape))
        self.is_exact = True
        self.values = target.centred
        block = np.zeros((len(cells), self.values.shape[1] + 1))
        for train, held in target.folds:
            block[held] = _near(_tree(points[train]), self.values[train], points[held], _SLACK)
        names = [*target.names("neighbours", "target mean"), "neighbours (distance)"]
        self.features = [Feature(name, self.used[0], self.used[1:]) for name in names]
        return _rounded(block)

    def transform(self, cells: Cells) -> np.ndarray:
        block = _near(self.tree, self.values, self._points(cells), 0 if self.is_exact else _SLACK)
        return _rounded(block) if self.is_exact else block

    @property
    def n_neighbours(self) -> int:
        return min(_NEIGHBOURS, self.tree.n)

    def _points(self, cells: Cells) -> np.ndarray:
        return self.scaler.transform(cells.measurements(self.used))[:, : len(self.used)] * self.weights


def _rounded(block: np.ndarray) -> np.ndarray:
    """Neighbours of one class give one mean but for its last bits, and a tree would split on those."""
    return block.astype(np.float32).astype(np.float64)


def _tree(points: np.ndarray) -> KDTree:
    """Splits at midpoints make a search both quicker and more exact than splits at medians do."""
    return KDTree(points, leafsize=32, balanced_tree=False)


def _near(tree: KDTree, values: np.ndarray, points: np.ndarray, slack: float) -> np.ndarray:
    distances, rows = tree.query(points, list(range(1, min(_NEIGHBOURS, tree.n) + 1)), eps=slack)
    weights = 1 / (distances + 0.1 * distances[:, -1:] + 1e-9) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    return np.column_stack(
        [np.einsum("ij,ijk->ik", weights, values[rows]), (weights * distances).sum(axis=1)]
    )
