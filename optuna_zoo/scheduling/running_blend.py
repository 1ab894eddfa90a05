"""A rough blend of the trials so far, which shows what each of them adds to the others."""

from collections.abc import Callable, Mapping

import numpy as np

Answers = list[np.ndarray]  # For each fold.

_WEIGHTS = (0.15, 0.35, 0.6, 1.0)  # Tried for a new trial, in this order, while the score rises.


class RunningBlend:
    """Each trial is mixed in once, at the weight that scores best.

    Args:
        score: Higher is better.
        at_hand: Gives the out-of-fold answers of the best trials, by number.

    Attributes:
        weights: By trial number, for those that improved the blend. They add up to 1.
    """

    def __init__(
        self, score: Callable[[Answers], float], at_hand: Callable[[], Mapping[int, Answers]]
    ) -> None:
        self._score, self._at_hand = score, at_hand
        self._seen: set[int] = set()
        self._mean: Answers = []
        self._best = -np.inf
        self.weights: dict[int, float] = {}

    def update(self) -> None:
        """By number, so that it does not matter which trial of a batch ended first."""
        answers = self._at_hand()
        for number in sorted(answers.keys() - self._seen):
            self._seen.add(number)
            self._add(number, answers[number])

    def _add(self, number: int, answers: Answers) -> None:
        before, chosen = self._mean or answers, 0.0
        for weight in _WEIGHTS if self.weights else (1.0,):
            mean = [(1 - weight) * old + weight * new for old, new in zip(before, answers, strict=True)]
            if not (score := self._score(mean)) > self._best:
                break
            self._mean, self._best, chosen = mean, score, weight
        if chosen:
            kept = {each: own * (1 - chosen) for each, own in self.weights.items() if chosen < 1}
            self.weights = kept | {number: chosen}
