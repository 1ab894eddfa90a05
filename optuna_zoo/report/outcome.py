"""What a search gave, beside its study."""

from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial

from optuna_zoo.objectives.jobs import Fitted


@dataclass(frozen=True)
class Blended:
    """`shares` holds each member's trial and weight. `score` is on the folds that chose them."""

    estimator: Any
    shares: list[tuple[FrozenTrial, float]]
    score: float
    test_score: float | None


@dataclass(frozen=True)
class Outcome:
    """Attributes:
    changes: For each parameter that differs, the trial's value, then the final fit's.
    shortfall: Why the final fit left rows out.
    resumed: The final fit went on from the trial's network.
    command: Opens the stored study in the dashboard.
    """

    best: FrozenTrial
    params: dict[str, Any]
    changes: dict[str, tuple[Any, Any]]
    fitted: Fitted
    shortfall: str | None
    resumed: bool
    blended: Blended | None
    ended_by: str
    search_seconds: float
    total_seconds: float
    command: str | None
    notes: list[str]

    @property
    def test_score(self) -> float | None:
        return (self.blended or self.fitted).test_score
