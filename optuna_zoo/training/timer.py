"""A fit's own looks at the time."""

import math
import time
from dataclasses import dataclass

from optuna_zoo.workers.jobs import OutOfTime


@dataclass(frozen=True)
class Timer:
    """The time that a trial's fits have.

    Attributes:
        end: The deadline, on the clock of `time.monotonic`.
        shortens: Give up as soon as `end` is out of reach, and cut rounds to meet it.
        usable: The share of the time that fits may plan with. The rest is for scoring and sending back.
    """

    end: float = math.inf
    shortens: bool = False
    usable: float = 1.0

    @property
    def is_up(self) -> bool:
        return time.monotonic() > self.end

    def check(self, ahead: float = 0.0) -> None:
        """Raise unless there is time for work of `ahead` seconds."""
        if self.is_up or (self.shortens and time.monotonic() + ahead > self.end):
            raise OutOfTime

    def share(self, fits: int, overhead: float = 0.0) -> float:
        """The seconds that each of `fits` fits may take, if `overhead` seconds go to other work."""
        return self.usable * (self.end - time.monotonic() - overhead) / fits
