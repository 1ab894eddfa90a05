"""How good each trial was, in terms that hold for any direction, state and constraint."""

import numpy as np
from optuna.trial import TrialState

from optuna_zoo.samplers.history import EXCESS, LOSSES, STATE, STEP, Table

_HEADROOM = 8  # Losses are divided by it, to leave room for sums and differences of the largest floats.
_CURVES = 8  # The best complete trials, whose reports show how much a pruned one still had to gain.
# Someone judged a pruned trial not worth finishing, so it stays behind this share of complete ones.
_PRUNED_RANK = 0.25


class Standing:
    """Finished trials, compared. Attributes are by trial.

    Attributes:
        losses: A column for each objective; lower is better, and all are finite. A trial with no score
            has the worst. A pruned one has the loss that it was heading for.
        scored: It completed with finite values.
        lost: It finished with no usable value.
        excess: Its largest constraint value, so feasible at 0 or less; NaN where it set none.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.excess = table.outcomes[:, EXCESS]
        self.feasible = ~(self.excess > 0)
        losses = table.outcomes[:, LOSSES:] / _HEADROOM
        self.lost = ~(losses < np.inf).all(axis=1)
        self.scored = ~self.lost & (table.outcomes[:, STATE] == TrialState.COMPLETE)
        pruned = ~self.lost & ~self.scored
        if pruned.any():
            self._forecast(losses[:, 0], pruned)

        finite = np.isfinite(losses).all(axis=1)
        if not finite.all():
            known = losses[finite] if finite.any() else np.zeros((1, losses.shape[1]))
            best = known.min(axis=0)
            worst = known.max(axis=0)
            losses = np.clip(losses, best, worst)
            losses[self.lost] = np.where(worst > best, worst, worst + 1)
        self.losses = losses

    def _forecast(self, losses: np.ndarray, pruned: np.ndarray) -> None:
        """Moves each pruned trial's loss by what complete trials gained after the step at which it ended."""
        steps = self.table.outcomes[:, STEP]
        complete = np.flatnonzero(self.scored & np.isfinite(losses))
        complete = complete[np.argsort(losses[complete], kind="stable")]
        curves = complete[~np.isnan(steps[complete])][:_CURVES]
        ends = np.unique(steps[pruned & ~np.isnan(steps)])
        if len(curves) and len(ends):
            reports = [self.table.trials[row].intermediate_values for row in curves]
            reported = np.array([[report.get(end, np.nan) for end in ends.tolist()] for report in reports])
            gains = losses[curves, None] - reported * self.table.signs[0] / _HEADROOM
            known = np.isfinite(gains)
            gain = (np.where(known, gains, 0) / np.maximum(known.sum(axis=0), 1)).sum(axis=0)
            moved = pruned & ~np.isnan(steps)
            losses[moved] += gain[np.searchsorted(ends, steps[moved])]
        if len(complete):
            losses[pruned] = np.maximum(losses[pruned], losses[complete[int(len(complete) * _PRUNED_RANK)]])

    def order(self, merit: np.ndarray) -> np.ndarray:
        """The trials from best to worst: feasible scored ones by `merit`, lower first, then the others."""
        return np.lexsort([merit, ~self.scored, np.fmax(self.excess, 0), self.lost])

    def pareto_order(self, n: int) -> np.ndarray:
        """As `order`, with the best `n` by Pareto rank, then by distance from their neighbours."""
        if self.losses.shape[1] == 1:
            return self.order(self.losses[:, 0])
        merit = np.full(len(self.losses), np.inf)
        left = self.scored & self.feasible
        rank = 0
        while left.any() and np.isfinite(merit).sum() < n:
            front = np.flatnonzero(left)[undominated(self.losses[left])]
            merit[front] = rank + 0.5 / (1 + _crowding(self.losses[front]))
            left[front] = False
            rank += 1
        return self.order(merit)


def undominated(losses: np.ndarray) -> np.ndarray:
    """The rows of the Pareto front."""
    left = np.lexsort(losses.T)
    if losses.shape[1] == 2:
        first = losses[left, 0]
        return left[np.append(True, first[1:] < np.minimum.accumulate(first)[:-1])]
    front = []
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
