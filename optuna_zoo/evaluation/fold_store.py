"""The out-of-fold answers and fold models of the best trials, kept in the user's process."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from optuna_zoo.evaluation.trial import TrialResult

MODEL_BYTES = 2**30


@dataclass(frozen=True)
class Standing:
    """A complete trial's model and how good it was; higher is better."""

    family: str
    merit: tuple[float, ...]


def varied_first(trials: Mapping[int, Standing]) -> list[int]:
    """Each family's best trial, then each one's second best, and so on: a blend gains from variety."""
    ranked = sorted(trials, key=lambda number: (trials[number].merit, -number), reverse=True)
    seen: Counter[str] = Counter()
    places = {}
    for number in ranked:
        places[number] = seen[trials[number].family]
        seen[trials[number].family] += 1
    return sorted(ranked, key=places.__getitem__)


class FoldStore:
    """Keeps the results of up to `capacity` trials, and of their models as many as fit in `MODEL_BYTES`.

    Attributes:
        untuned: The answers of each untuned model, however it did, since the winner is compared with one.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.results: dict[int, TrialResult] = {}
        self.untuned: dict[int, list[np.ndarray]] = {}
        self._standings: dict[int, Standing] = {}

    def add(self, number: int, standing: Standing, result: TrialResult) -> None:
        self._standings[number], self.results[number] = standing, result
        kept = varied_first(self._standings)[: self.capacity]
        self._standings = {each: self._standings[each] for each in kept}
        self.results = {each: self.results[each] for each in kept}
        room = MODEL_BYTES
        for each, own in self.results.items():
            if own.model_bytes > room:
                self.results[each] = replace(own, fold_models=[], model_bytes=0)
            else:
                room -= own.model_bytes

    def answers(self) -> dict[int, list[np.ndarray]]:
        return {number: own.oof_predictions for number, own in self.results.items() if own.oof_predictions}

    def has_models(self, number: int) -> bool:
        return number in self.results and bool(self.results[number].fold_models)
