"""Dropping a trial that is behind the leader on the same folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo.objectives import records

_DOUBT = 1.0  # Standard errors. A trial that is wrongly dropped was about as good as the leader anyway.
_TOP = 8


def best_first(complete: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    return sorted(complete, key=lambda trial: -trial.values[0])


def floors(complete: Sequence[FrozenTrial]) -> tuple[float, ...]:
    """The score below which a network stops at each checkpoint: the leaders' lowest at the one before."""
    curves = [
        c for trial in best_first(complete)[:3] if (c := trial.user_attrs.get(records.CHECKPOINT_SCORES))
    ]
    return (-math.inf, *map(min, zip(*curves, strict=False))) if len(curves) > 1 else ()


@dataclass(frozen=True)
class Rival:
    """`noise` is how much the gap between two good trials varies from fold to fold."""

    scores: list[float]
    noise: float

    @classmethod
    def among(cls, complete: Sequence[FrozenTrial]) -> "Rival | None":
        top = best_first(complete)[:_TOP]
        scores = np.array([s for trial in top if (s := trial.user_attrs.get(records.FOLD_SCORES))])
        if len(scores) < 2 or scores.shape[1] < 2:
            return None
        gaps = scores[1:] - scores[0]
        # The median, since a bad trial's gaps are wild too.
        return cls(scores[0].tolist(), float(np.median(gaps.std(axis=1, ddof=1))))

    def forecast(self, scores: list[float]) -> float:
        """The mean over all folds that these first scores point to."""
        return float(np.mean(self.scores) + np.mean(scores) - np.mean(self.scores[: len(scores)]))

    def beats(self, scores: list[float]) -> bool:
        error = self.noise * math.sqrt(1 / len(scores) - 1 / len(self.scores))
        return self.forecast(scores) + _DOUBT * error < float(np.mean(self.scores))
