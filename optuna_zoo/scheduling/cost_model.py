"""The one answer to "how long would this take?"."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

from scipy.optimize import brentq

from optuna_zoo.evaluation import Fidelity, Seconds
from optuna_zoo.scheduling.policy import TimePolicy
from optuna_zoo.scheduling.workload import Workload

_SPEED_WIDTH = 20  # An entrant's speed is for rows of this many values.
_SPEED_CLASSES = 4  # An entrant's speed is for up to this many classes.
_LEAF_WORK = 20_000  # On a sample, a booster's leaves take about as long as this many more rows would.
_PREPARATION_OVERHEAD = 0.1  # These seconds of a preparation, or at most half, do not grow with its rows.


@dataclass(frozen=True)
class Cost:
    """Seconds: `flat`, plus `growing` at `rows` rows and rising with their `power`, plus `a_row` each.

    A model that samples at most `most` rows grows no further. `extra` is added to any count of rows.
    """

    rows: float
    growing: float
    power: float
    flat: float = 0.0
    a_row: float = 0.0
    most: float = math.inf
    extra: float = 0.0

    def growth_to(self, rows: float) -> float:
        """What the growing part takes on `rows`."""
        new, known = (min(each, self.most) + self.extra for each in (rows, self.rows))
        return float(self.growing * (new / known) ** self.power)

    def seconds(self, rows: float) -> float:
        return self.flat + self.growth_to(rows) + self.a_row * rows

    def rows_in(self, seconds: float, least: int, most: int) -> int:
        if self.seconds(most) <= seconds or least >= most:
            return most
        if self.seconds(least) >= seconds:
            return least
        return int(brentq(lambda rows: self.seconds(rows) - seconds, least, most, xtol=0.5))


class CostModel:
    """Learns from probes, which time a model on samples, and from trials.

    Args:
        start_up: Gives the seconds that a model's first trial would wait for a worker.

    Attributes:
        fidelities: Those of each model's trials, once they are settled.
        prepare_a_row: For each model, the most seconds that preparing a row has taken.
    """

    def __init__(
        self,
        workloads: Mapping[str, Workload],
        policy: TimePolicy,
        start_up: Callable[[str], float] = lambda label: 0.0,
    ) -> None:
        self.workloads, self._policy, self._start_up = workloads, policy, start_up
        self.fidelities = {label: Fidelity() for label in workloads}
        self.prepare_a_row = dict.fromkeys(workloads, 0.0)
        self._trial_preparations: dict[int, float] = {}
        self._probes: dict[str, Cost] = {}
        self._trials: dict[str, list[float]] = defaultdict(list)

    def folds(self, label: str) -> int:
        return self.fidelities[label].folds or self.workloads[label].folds

    def is_sampled(self, label: str) -> bool:
        return self.fidelities[label].rows < math.inf

    def is_sampled_booster(self, label: str) -> bool:
        return self.workloads[label].stops_early and self.is_sampled(label)

    def add_probe(self, label: str, rows: int, seconds: Seconds) -> Cost:
        """Returns a fold's cost as it is now known."""
        policy, power = self._policy, self.workloads[label].growth
        total = growing = seconds.fit + seconds.score
        earlier = self._probes.get(label)
        if earlier is not None and earlier.rows < rows:  # What did not grow between two samples is overhead.
            growing = (total - earlier.flat - earlier.growing) / (1 - (earlier.rows / rows) ** power)
            growing = min(max(growing, policy.least_growing_share * total), total)
        self.prepare_a_row[label] = seconds.prepare_a_row
        a_row = policy.prepare_share * seconds.prepare_a_row
        self._probes[label] = Cost(rows, growing, power, total - growing, a_row)
        return self._probes[label]

    def add_trial(self, label: str, seconds: Seconds) -> None:
        self._trials[label].append(self.of_trial(label, seconds))

    def add_preparation(self, label: str, number: int, a_row: float) -> None:
        self._trial_preparations[number] = a_row
        self.prepare_a_row[label] = max(self.prepare_a_row[label], a_row)

    def of_trial(self, label: str, seconds: Seconds) -> float:
        return (seconds.fit + seconds.score) * self.folds(label)

    def spent(self, label: str) -> list[float]:
        """The seconds of each of a model's trials."""
        return self._trials[label]

    def recent(self, label: str) -> list[float]:
        return [seconds for seconds in self._trials[label][-self._policy.recent_trials :] if seconds]

    def probed(self, label: str) -> float:
        """What the probes said a trial would take; 0 if there were none."""
        if label not in self._probes:
            return 0.0
        return self.folds(label) * self._probes[label].seconds(self._rows(label)[0])

    def next_trial(self, label: str) -> float:
        """By the model's recent trials, else by its probes, else by what "auto" knows of its speed."""
        if recent := self.recent(label):
            return median(recent)
        workload = self.workloads[label]
        if label in self._probes or workload.entrant is None:
            return self.probed(label)
        entrant = workload.entrant
        work = self._rows(label)[0] * _SPEED_WIDTH * (workload.width / _SPEED_WIDTH) ** entrant.width_power
        by_class = max(1, workload.classes / _SPEED_CLASSES) if entrant.by_class else 1
        fit = self._policy.fit_overhead_seconds + by_class * (work / entrant.speed) ** workload.growth
        return float(self.folds(label) * fit + entrant.loading + self._start_up(label))

    def preparing(self, label: str) -> float:
        """What a process takes to prepare a model's folds."""
        return self.prepare_a_row[label] * self.folds(label) * sum(self._rows(label))

    def refit(self, label: str, seconds: Seconds, number: int = -1) -> Cost:
        """The final fit of a trial that took `seconds`, with the score on the test rows."""
        workload, (train, validation) = self.workloads[label], self._rows(label)
        # Scoring takes longer on a larger model.
        testing = seconds.score * workload.test_rows / validation
        growing = workload.refit_fits * seconds.plain_fit + testing
        flat = (workload.refit_fits - 1) * seconds.score
        a_row = self._trial_preparations.get(number, self.prepare_a_row[label])
        a_row -= min(_PREPARATION_OVERHEAD, a_row * train / 2) * (1 / train - 1 / workload.rows)
        extra = _LEAF_WORK if self.is_sampled_booster(label) else 0
        return Cost(train, growing, workload.growth, flat, a_row, workload.learned_rows, extra)

    def _rows(self, label: str) -> tuple[float, float]:
        return self.workloads[label].rows_at(self.fidelities[label])
