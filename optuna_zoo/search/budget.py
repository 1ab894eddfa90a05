"""When a search stops."""

import math
import time
from dataclasses import dataclass
from numbers import Integral, Real

DEFAULT_TRIALS, DEFAULT_SECONDS = 100, 60.0


@dataclass(frozen=True)
class Budget:
    """Infinity stands for no limit.

    Attributes:
        covers_final_fit: The user gave the timeout, so it is for the whole call.
        trials_are_asked_for: The user gave `n_trials`, so they run even when no new setting is left.
    """

    n_trials: float
    seconds: float
    target_score: float
    covers_final_fit: bool
    trials_are_asked_for: bool
    start: float

    @classmethod
    def begin(cls, n_trials: int | None, timeout: float | None, target_score: float | None) -> "Budget":
        if n_trials is not None and not (isinstance(n_trials, Integral) and n_trials >= 1):
            raise ValueError(f"n_trials must be a whole number, 1 or more, not {n_trials!r}.")
        if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}.")
        if target_score is not None and not (isinstance(target_score, Real) and not math.isnan(target_score)):
            raise ValueError(f"target_score must be a number, not {target_score!r}.")
        trials, seconds = (n_trials or math.inf, timeout or math.inf)
        if n_trials is None and timeout is None:
            trials, seconds = DEFAULT_TRIALS, DEFAULT_SECONDS
        target = math.inf if target_score is None else target_score
        return cls(trials, seconds, target, timeout is not None, n_trials is not None, time.monotonic())

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def deadline(self, final_fit_seconds: float) -> float:
        """When the last trial must end, on the clock of `time.monotonic`."""
        # A final fit that cannot be on time anyway should not cost the whole search.
        reserved = min(final_fit_seconds, 0.7 * self.seconds) if self.covers_final_fit else 0
        return self.start + self.seconds - reserved
