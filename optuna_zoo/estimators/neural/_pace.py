"""How far a fit has come, by its steps and by the clock."""

import math
from time import monotonic

_UNTIMED = (
    0.05  # The share of the time in which the clock is not heeded: the first steps are slow and uneven.
)


class Pace:
    """Progress from 0 to 1. Where the planned steps would not end in time, each step counts for more.

    Attributes:
        steps: The steps begun.
        position: What they count for, in planned steps.
    """

    def __init__(self, seconds: float) -> None:
        self._began, self.seconds = monotonic(), seconds
        self._second_step = self._began
        self.planned, self.steps, self.position = 1, 0, 0.0

    @property
    def progress(self) -> float:
        return self.position / self.planned

    @property
    def hurried(self) -> bool:
        return self.position > self.steps

    @property
    def elapsed(self) -> float:
        return monotonic() - self._began

    @property
    def step_seconds(self) -> float:
        """The mean time of a step so far, without the first."""
        return (monotonic() - self._second_step) / max(self.steps - 1, 1)

    def advance(self) -> float:
        """Begin a step, and return the progress at its end."""
        stride, elapsed = 1.0, self.elapsed
        if self.steps == 1:
            self._second_step = monotonic()
        if self.steps and elapsed >= self.seconds:
            stride = math.inf
        elif self.steps > 1 and elapsed > _UNTIMED * self.seconds:
            affordable = (self.seconds - elapsed) // max(self.step_seconds, 1e-9)
            stride = max(1.0, (self.planned - self.position) / max(affordable, 1))
        self.steps += 1
        self.position = min(self.position + stride, self.planned)
        return self.progress
