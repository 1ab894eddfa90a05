"""A booster's trials on a fold that is binned only once, which its scikit-learn class cannot do."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from optuna_zoo._types import Table
from optuna_zoo.data.folds import Fold

Bins = TypeVar("Bins")


@dataclass
class Trees:
    """Stands in for the fitted model while a trial is scored.

    Attributes:
        answers: Gives the library's predictions for some rows from its first so many rounds, or if
            told so its margins.
        saved: The seconds that binning would have added to this fit.
    """

    answers: Callable[[Table, int, bool], np.ndarray]
    classifies: bool
    saved: float
    rounds: int = 0

    def predict_proba(self, X: Table) -> np.ndarray:
        shares = self.answers(X, self.rounds, False)
        return shares if shares.ndim == 2 else np.column_stack([1 - shares, shares])

    def predict(self, X: Table) -> np.ndarray:
        if self.classifies:
            return self.predict_proba(X).argmax(axis=1)
        return self.answers(X, self.rounds, False)

    def decision_function(self, X: Table) -> np.ndarray:
        return self.answers(X, self.rounds, True)


def binned_once(fold: Fold, key: Hashable, make: Callable[[], Bins]) -> tuple[Bins, float]:
    """The fold's bins, at about a byte a value, and the seconds saved by finding them made."""
    if key in fold.shared:
        return fold.shared[key]
    start, bins = time.monotonic(), make()
    fold.shared[key] = bins, time.monotonic() - start
    return bins, 0.0


def n_classes(fold: Fold) -> int:
    """0 for amounts."""
    return len(getattr(fold.train.target, "classes_", ()))
