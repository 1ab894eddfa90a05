"""What a setting is expected to add to the best so far, for one objective or several."""

import numpy as np
from scipy.special import ndtr

from optuna_zoo.samplers.standing import undominated

_CELLS = 256  # The most cells into which the space of the losses is cut.
_FARTHEST = 30  # In standard deviations. Any farther, the normal's tail is lost to rounding.


class ExpectedGain:
    """The expected gain in hypervolume, which for one objective is the expected improvement.

    All objectives but one are cut into cells at the front's points, and each cell is open up to some height
    in the last. That is exact for a small front. For a large one some cuts are left out at random, and
    the result is a lower bound.

    Args:
        losses: A row for each setting so far, and a column for each objective.
        reference: The losses beyond which nothing counts.
    """

    def __init__(self, losses: np.ndarray, reference: np.ndarray, rng: np.random.Generator) -> None:
        *self._cut, self._last = rng.permutation(losses.shape[1])
        self._edges = []
        front = np.minimum(losses[undominated(losses)] if self._cut else losses.min(keepdims=True), reference)
        for objective in self._cut:
            cuts = np.unique(front[:, objective])
            most = int(_CELLS ** (1 / len(self._cut))) - 1
            if len(cuts) > most:
                cuts = np.sort(rng.choice(cuts, most, replace=False))
            self._edges.append(np.append(cuts, reference[objective]))
        if not self._cut:
            self._heights = front[0]
            self._cells = np.zeros(1, dtype=int)
            return
        heights = np.full([len(edges) for edges in self._edges], reference[self._last])
        cells = [
            np.searchsorted(e[:-1], front[:, o], "right") for e, o in zip(self._edges, self._cut, strict=True)
        ]
        np.minimum.at(heights, tuple(cells), front[:, self._last])
        for dimension in range(heights.ndim):
            heights = np.minimum.accumulate(heights, axis=dimension)
        self._heights, self._cells = np.unique(heights.ravel(), return_inverse=True)

    def __call__(self, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """For independent normal losses, given with a row for each objective."""
        gain = _improvement(self._heights, means[self._last], spreads[self._last])[:, self._cells]
        for edges, objective in zip(self._edges, self._cut, strict=True):
            widths = np.diff(_improvement(edges, means[objective], spreads[objective]), prepend=0)
            gain = np.einsum("ij,ijk->ik", widths, gain.reshape(len(gain), len(edges), -1))
        return gain[:, 0]


def _improvement(levels: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """How far below each level each normal is expected to fall."""
    z = np.maximum((levels - mean[:, None]) / spread[:, None], -_FARTHEST)
    return spread[:, None] * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
