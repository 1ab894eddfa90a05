"""When a search stops."""

import math
import time
from dataclasses import dataclass
from numbers import Integral, Real

DEFAULT_TRIALS, DEFAULT_SECONDS = 100, 60.0


@dataclass(frozen=True)
class Budget:
    """Infinity stands for no limit. Times are on the clock of `time.monotonic`.

    Attributes:
        covers_final_fit: The user gave the timeout, so it is for the whole call.
        trials_are_asked_for: The user gave `n_trials`, so they run even when no new setting is left.
    """

    n_trials: float
    seconds: float
    trial_seconds: float
    target_score: float
    covers_final_fit: bool
    trials_are_asked_for: bool
    start: float

    @classmethod
    def begin(
        cls,
        n_trials: int | None,
        timeout: float | None,
        trial_timeout: float | None,
        target_score: float | None,
    ) -> "Budget":
        if n_trials is not None and not (isinstance(n_trials, Integral) and n_trials >= 1):
            raise ValueError(f"n_trials must be a whole number, 1 or more, not {n_trials!r}.")
        for name, value in (("timeout", timeout), ("trial_timeout", trial_timeout)):
            if value is not None and not (isinstance(value, Real) and value > 0):
                raise ValueError(f"{name} must be a positive number of seconds, not {value!r}.")
        if target_score is not None and not (isinstance(target_score, Real) and not math.isnan(target_score)):
            raise ValueError(f"target_score must be a number, not {target_score!r}.")
        trials, seconds = (n_trials or math.inf, timeout or math.inf)
        if n_trials is None and timeout is None:
            trials, seconds = DEFAULT_TRIALS, DEFAULT_SECONDS
        return cls(
            trials,
            seconds,
            trial_timeout or math.inf,
            math.inf if target_score is None else target_score,
            timeout is not None and timeout < math.inf,
            n_trials is not None,
            time.monotonic(),
        )

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def is_hard(self) -> bool:
        """Whether the user set a time limit, which then holds whatever the model does."""
        return self.covers_final_fit or self.trial_seconds < math.inf

    @property
    def end(self) -> float:
        """When the final fit is given up. The promise is 1.1 times the timeout plus 2 s."""
        return self.start + 1.07 * self.seconds + 1.3 if self.covers_final_fit else math.inf

    def share(self, fraction: float) -> float:
        """That part of the time; a very short timeout has its margin to draw on."""
        return fraction * max(self.seconds, 3.0)

    def deadline(self, reserved: float | None) -> float:
        """When the last trial must end, to leave `reserved` seconds; None while there is no model to fit."""
        if not self.covers_final_fit:
            return self.start + self.seconds
        return (
            self.end - 0.2 * self.seconds - 0.2 if reserved is None else self.start + self.seconds - reserved
        )
