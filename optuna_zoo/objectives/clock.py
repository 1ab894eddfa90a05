"""A trial's own looks at the time: between folds, and between boosting rounds."""

import math
import time
from dataclasses import dataclass

from optuna_zoo.workers.jobs import OutOfTime


@dataclass(frozen=True)
class Clock:
    """Times are those of `time.monotonic`.

    Attributes:
        forecasts: Give up as soon as the deadline is out of reach, and cap boosting rounds to meet it.
        end, final_cost: The trial is no use unless its final fit, worth this many folds, could end by then.
    """

    deadline: float = math.inf
    forecasts: bool = False
    end: float = math.inf
    final_cost: float = 0.0

    def check(self, ahead: float = 0.0, fits: float = 0) -> None:
        """Raise unless there is time for `fits` more fits of `ahead` seconds each."""
        now, ahead = time.monotonic(), ahead * self.forecasts
        if now + ahead * fits > self.deadline or now + ahead * (fits + self.final_cost) > self.end:
            raise OutOfTime

    def share(self, fits: int) -> float:
        """The seconds that each of `fits` fits may take, with some left for scoring."""
        now = time.monotonic()
        if not self.forecasts:
            return self.deadline - now
        return 0.75 * min((self.deadline - now) / fits, (self.end - now) / (fits + self.final_cost))

    def training_share(self, fits: int) -> float:
        """As `share`, for a model that can end at any time, and so is never simply stopped."""
        return max(0.05, 0.8 * (self.deadline - time.monotonic()) / fits - 0.1)


class RoundWatch:
    """Stops a booster whose `rounds`, in this fit and the `fits - 1` to come, will not end in time."""

    def __init__(self, clock: Clock, rounds: int, fits: int) -> None:
        self._clock, self._rounds, self._fits, self._first = clock, rounds, fits, 0.0
        self.done, self.stopped = 0, False

    def __call__(self, loss: float) -> bool:
        self.done += 1
        self._first = self._first or time.monotonic()  # The first round also pays for binning.
        spent = time.monotonic() - self._first
        whole = spent / (self.done - 1) * self._rounds if self.done > 10 and spent > 0.15 else 0.0
        try:
            self._clock.check(ahead=whole, fits=self._fits - self.done / self._rounds)
        except OutOfTime:
            self.stopped = self.done < self._rounds
        return self.stopped

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise OutOfTime
