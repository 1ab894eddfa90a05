"""One count of boosting rounds for all folds, from the mean of their loss curves.

Letting each scored fold stop at its own best round would flatter it, even on pure noise.
"""

import numpy as np


class MeanCurve:
    """Takes the folds' curves one after another. No fold runs longer than those before it."""

    def __init__(self) -> None:
        self.folds: list[list[float]] = []
        self._earlier: list[float] | None = None
        self._total: list[float] = []
        self._best = 0

    def start_fold(self) -> None:
        self._earlier, self._total, self._best = self._total or None, [], 0
        self.folds.append([])

    def watch(self, loss: float) -> bool:
        """Take the loss after a round, and say whether to stop."""
        done = len(self._total)
        self.folds[-1].append(loss)
        self._total.append(
            (self._earlier[done] if self._earlier else 0.0) + (np.inf if np.isnan(loss) else loss)
        )
        # On separable data the loss creeps down for ever.
        if self._total[done] < self._total[self._best] - 1e-6 * abs(self._total[0]):
            self._best = done
        stalled = done - self._best >= 20 + self._best // 6
        return stalled or done + 1 == len(self._earlier or ())

    @property
    def still_improving(self) -> bool:
        return self.rounds > 0.95 * len(self.folds[0])

    @property
    def rounds(self) -> int:
        return self._best + 1
