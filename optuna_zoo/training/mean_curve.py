"""One count of boosting rounds for all folds, from the mean of their loss curves.

Letting each scored fold stop at its own best round would flatter it, even on pure noise.
"""

import math

_PATIENCE = 20  # Rounds with no new best, plus a share of the best round: slow learners wander for longer.
_PATIENCE_SHARE = 1 / 6
_LEAST_GAIN = 1e-6  # Of the first loss. On separable data the loss creeps down for ever.
_LATE = 0.95  # A best round this far along the curve was not the last that would have helped.


class MeanCurve:
    """Takes the folds' curves one after another. No fold runs longer than those before it."""

    def __init__(self) -> None:
        self._earlier: list[float] = []
        self._total: list[float] = []
        self._best = 0

    def start_fold(self) -> None:
        self._earlier, self._total, self._best = self._total, [], 0

    def watch(self, loss: float) -> bool:
        """Take the loss after a round, and say whether to stop."""
        done = len(self._total)
        before = self._earlier[done] if self._earlier else 0.0
        self._total.append(math.inf if math.isnan(loss) else before + loss)
        if self._total[done] < self._total[self._best] - _LEAST_GAIN * abs(self._total[0]):
            self._best = done
        stalled = done - self._best >= _PATIENCE + int(self._best * _PATIENCE_SHARE)
        return stalled or done + 1 == len(self._earlier)

    @property
    def still_improving(self) -> bool:
        return self.rounds > _LATE * len(self._total)

    @property
    def rounds(self) -> int:
        return self._best + 1
