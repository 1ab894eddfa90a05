"""How good each trial was, in terms that hold for any direction, state and constraint."""

from collections.abc import Sequence

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState


class Standing:
    """Attributes are by trial.

    Attributes:
        losses: A column for each objective; lower is better, and all are finite. A trial with no score
            has the worst. One that is pruned or running counts as no better than the median.
        scored: It completed with finite values.
        lost: It finished with no usable value.
        excess: Its largest constraint value, so feasible at 0 or less; NaN where it set none.
    """

    def __init__(self, trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection]) -> None:
        self.trials = trials
        signs = np.array([-1 if direction == StudyDirection.MAXIMIZE else 1 for direction in directions])
        blank = [np.nan] * len(signs)
        losses = (
            np.array([trial.values or blank for trial in trials], dtype=float).reshape(-1, len(signs)) * signs
        )
        losses /= 8  # Room for sums and differences of the largest floats.
        states = np.array([int(trial.state) for trial in trials])
        usable = (losses < np.inf).all(axis=1)
        self.scored = usable & (states == TrialState.COMPLETE)
        self.lost = ~usable & (states != TrialState.RUNNING)
        self.excess = np.array(
            [max(t.constraints.values(), default=np.nan) if t.system_attrs else np.nan for t in trials]
        )

        finite = np.isfinite(losses).all(axis=1)
        known = losses[finite] if finite.any() else np.zeros((1, len(signs)))
        losses = np.clip(losses, known.min(axis=0), known.max(axis=0))
        median = (
            np.median(losses[self.scored], axis=0)
            if self.scored.any() and finite.any()
            else known.min(axis=0)
        )
        losses[~self.scored] = np.fmax(losses[~self.scored], median)
        losses[self.lost] = known.max(axis=0) + np.where(known.max(axis=0) > known.min(axis=0), 0, 1)
        self.losses = losses

    @property
    def feasible(self) -> np.ndarray:
        return ~(self.excess > 0)

    def order(self, merit: np.ndarray) -> np.ndarray:
        """The trials from best to worst: feasible scored ones by `merit`, lower first, then the others."""
        return np.lexsort([merit, ~self.scored, np.fmax(self.excess, 0), self.lost])

    def pareto_order(self, n: int) -> np.ndarray:
        """As `order`, with the best `n` by Pareto rank, then by distance from their neighbours."""
        if self.losses.shape[1] == 1:
            return self.order(self.losses[:, 0])
        merit = np.full(len(self.losses), np.inf)
        left, rank = np.flatnonzero(self.scored & self.feasible), 0
        while len(left) and np.isfinite(merit).sum() < n:
            front = left[_undominated(self.losses[left])]
            merit[front] = rank + 0.5 / (1 + _crowding(self.losses[front]))
            left, rank = np.setdiff1d(left, front), rank + 1
        return self.order(merit)


def _undominated(losses: np.ndarray) -> np.ndarray:
    left, front = np.lexsort(losses.T), []
    while len(left):  # The first in lexical order is dominated by none of the rest.
        front.append(left[0])
        left = left[(losses[left] < losses[left[0]]).any(axis=1)]
    return np.array(front)


def _crowding(losses: np.ndarray) -> np.ndarray:
    distance = np.zeros(len(losses))
    for column in losses.T:
        order = np.argsort(column)
        distance[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / (np.ptp(column) or 1)
        distance[order[[0, -1]]] = np.inf
    return distance
