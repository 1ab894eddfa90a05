"""When a search stops."""

import math
import time
from collections.abc import Callable
from numbers import Integral, Real

from optuna_zoo.scheduling.policy import TimePolicy


class Budget:
    """The limits as the user gave them. In the attributes, infinity stands for no limit.

    Attributes:
        covers_refit: The user gave the timeout, so it is for the whole call.
        trials_are_asked_for: The user gave `n_trials`, so they run even when no new setting is left.
    """

    def __init__(
        self,
        n_trials: int | None = None,
        timeout: float | None = None,
        trial_timeout: float | None = None,
        target_score: float | None = None,
        patience: int | None = None,
        *,
        policy: TimePolicy | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        for name, count in (("n_trials", n_trials), ("patience", patience)):
            if count is not None and not (isinstance(count, Integral) and count >= 1):
                raise ValueError(f"{name} must be a whole number, 1 or more, not {count!r}.")
        for name, value in (("timeout", timeout), ("trial_timeout", trial_timeout)):
            if value is not None and not (isinstance(value, Real) and value > 0):
                raise ValueError(f"{name} must be a positive number of seconds, not {value!r}.")
        if target_score is not None and not (isinstance(target_score, Real) and not math.isnan(target_score)):
            raise ValueError(f"target_score must be a number, not {target_score!r}.")
        self.policy = policy or TimePolicy()
        self.clock = clock
        self.start = clock()
        self.n_trials = n_trials or math.inf
        self.seconds = timeout or math.inf
        self.covers_refit = self.seconds < math.inf
        if n_trials is None and timeout is None:
            self.n_trials, self.seconds = self.policy.default_trials, self.policy.default_seconds
        self.trials_are_asked_for = n_trials is not None
        self.trial_seconds = trial_timeout or math.inf
        self.target_score = target_score
        self.patience = patience or math.inf

    @property
    def elapsed(self) -> float:
        return self.clock() - self.start

    @property
    def is_timed(self) -> bool:
        """Without a clock, a search must repeat, so no choice may depend on how long things take."""
        return self.seconds < math.inf

    @property
    def is_hard(self) -> bool:
        """Whether the user set a time limit, which then holds whatever the model does."""
        return self.covers_refit or self.trial_seconds < math.inf

    @property
    def left(self) -> float:
        """The seconds until the call should return."""
        return self.seconds - self.elapsed if self.covers_refit else math.inf

    @property
    def end(self) -> float:
        """When the final fit is given up."""
        if not self.covers_refit:
            return math.inf
        return self.start + (1 + self.policy.overrun_share) * self.seconds + self.policy.overrun_seconds

    def share(self, fraction: float) -> float:
        return fraction * max(self.seconds, self.policy.shortest_seconds)

    def deadline(self, reserved: float | None) -> float:
        """When the last trial must end, to leave `reserved` seconds; None while there is no model to fit."""
        if not self.covers_refit:
            return self.start + self.seconds
        if reserved is None:
            return self.end - self.policy.last_chance_share * self.seconds
        return self.start + self.seconds - reserved
