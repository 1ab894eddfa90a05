"""What a job is, what limits it, and the ways in which it can end early."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

Report = Callable[[int, float], bool]
# A job gets the context that all jobs share, its deadline on the local clock, and a way to report progress,
# which answers whether to stop.
Job = Callable[[Any, float, Report | None], Any]


class OutOfTime(Exception):
    """The job did not, or could not, end by the deadline."""


class TooSlow(OutOfTime):
    """The job needs more than its own allowance of seconds."""


class WorkerDied(RuntimeError):
    """The process that ran the job is gone."""


class Unsendable(TypeError):
    """The context cannot be brought into another process."""


@dataclass(frozen=True)
class Limit:
    """`seconds` counts from the job's start, after any start-up. `deadline` is a `time.monotonic` time."""

    seconds: float = math.inf
    deadline: float = math.inf

    def begin(self) -> tuple[float, type[OutOfTime]]:
        """When a job that starts now must end, and what it means if it does not."""
        own = time.monotonic() + self.seconds
        return (own, TooSlow) if own < self.deadline else (self.deadline, OutOfTime)


class Place(Protocol):
    def run(self, job: Job, limit: Limit, report: Report | None) -> Any:
        """Wait for the job's result. Several threads may call this at once."""

    def cancel(self) -> None:
        """End the jobs that are running, with `OutOfTime`."""

    def close(self) -> None: ...


def run_here(job: Job, context: object, limit: Limit, report: Report | None) -> Any:
    """Nothing can stop the job but its own looks at the clock."""
    end, late = limit.begin()
    try:
        return job(context, end, report)
    except OutOfTime:
        raise late from None
