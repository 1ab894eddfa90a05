"""Prepared folds, kept between trials while memory allows."""

import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass

from optuna_zoo._types import Preparer, ReadOnlyParams, TargetCoder
from optuna_zoo.data.chunks import CAP_BYTES, Rows
from optuna_zoo.data.features import cache_bytes
from optuna_zoo.data.folds import Fold, Prepared, Remembering, cells
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.evaluation.trial import Fidelity
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.tasks.base import Task

_CACHE_BYTES = 2**30
_SHARED_BYTES = 2**28  # For the work that a family's trials share, over all folds.
_INNER_SHARE = 0.15
INNER = -1  # The number of the split inside the first fold's training rows.


class FoldCache:
    """Each process has its own. Models with the same preparation and rows share their folds.

    Args:
        varied: Trials may differ in their preparation, so its parts are worth keeping too.

    Attributes:
        seconds_a_row: What the last preparation that was asked for takes for a row, with none of it at hand.
    """

    def __init__(self, task: Task, varied: bool) -> None:
        self._task, self._varied = task, varied
        self._splits: dict[tuple[float, float, int], Split] = {}
        self._folds: OrderedDict[object, Fold] = OrderedDict()
        self._blocks: dict[object, tuple[dict[object, object], dict[object, object]]] = {}
        self._lock = threading.Lock()
        self.seconds_a_row = 0.0

    def __reduce__(self) -> tuple[type, tuple[Task, bool]]:
        return FoldCache, (self._task, self._varied)

    def clear(self) -> None:
        self._folds.clear()
        self._blocks.clear()

    def splits(self, fidelity: Fidelity) -> list[Split]:
        return [
            self.split(fidelity, number) for number in range(len(self._task.plan.splits))[: fidelity.folds]
        ]

    def widest(self, fidelities: Mapping[str, Fidelity]) -> list[Split]:
        """The splits of the model that trains on the most rows. All have the same validation rows."""
        return self.splits(max(fidelities.values(), key=lambda fidelity: fidelity.rows))

    def split(self, fidelity: Fidelity, number: int) -> Split:
        """Every process draws the same rows."""
        planner, plan = self._task.planner, self._task.plan
        if (key := (fidelity.rows, fidelity.validation_rows, number)) not in self._splits:
            if number == INNER:
                self._splits[key] = planner.hold_out(self.split(fidelity, 0)[0], _INNER_SHARE, plan.ordered)
            else:
                train, valid = (
                    planner.at_most(side, fidelity.validation_rows) for side in plan.splits[number]
                )
                self._splits[key] = planner.at_most(train, fidelity.rows), valid
        return self._splits[key]

    def folds(self, candidate: Candidate, setting: ReadOnlyParams, fidelity: Fidelity) -> "TrialFolds":
        features, target = candidate.preparation.features(setting), candidate.preparation.target(setting)
        name = repr((features.get_params(), id(candidate.preparation.schema), type(target), vars(target)))
        return TrialFolds(self, self.splits(fidelity), fidelity, features, target, name)

    def _key(self, folds: "TrialFolds", number: int) -> tuple[str, int, int, int]:
        return folds.name, number, *map(len, self.split(folds.fidelity, number))  # type: ignore[return-value]

    def holds(self, folds: "TrialFolds", number: int) -> bool:
        return self._key(folds, number) in self._folds

    def get(self, folds: "TrialFolds", number: int) -> Fold:
        key = self._key(folds, number)
        with self._lock:  # A study of the user's own may run trials in threads.
            is_new = key not in self._folds
            self._folds[key] = fold = self._folds.pop(key, None) or self._prepare(folds, number)
            room = 4 * CAP_BYTES if isinstance(self._task.data.X, Rows) else _CACHE_BYTES
            if is_new:
                self._make_room(room)
        if seconds := getattr(fold.train.features, "seconds_", 0.0):
            self.seconds_a_row = seconds / len(fold.train.y)
        return fold

    def _make_room(self, room: int) -> None:
        """The folds that were used longest ago go first."""
        if cache_bytes(self._blocks) > room / 2:
            self._blocks.clear()
        while sum(map(_bytes, self._folds.values())) > room - cache_bytes(self._blocks):
            self._folds.popitem(last=False)

    def _prepare(self, folds: "TrialFolds", number: int) -> Fold:
        task, start = self._task, time.monotonic()
        split = train_rows, rows = self.split(folds.fidelity, number)
        key = (id(getattr(folds.features, "schema", None)), *self._key(folds, number)[1:])
        is_new = key not in self._blocks
        train_blocks, blocks = self._blocks.setdefault(key, ({}, {})) if self._varied else ({}, {})
        train = Prepared.fit(folds.features, folds.target, task.training(train_rows), train_blocks)
        features = Remembering(train.features, take(task.data.X, rows), blocks)
        folds.last_seconds = time.monotonic() - start
        if is_new:
            self.seconds_a_row = folds.last_seconds / (len(train_rows) + len(rows))
        room = _SHARED_BYTES / len(folds)
        return Fold(train, features, *task.validation(split), room, task.data.inner.part(rows))


@dataclass
class TrialFolds:
    """The folds of one preparation at one fidelity, as a trainer asks for them."""

    cache: FoldCache
    splits: list[Split]
    fidelity: Fidelity
    features: Preparer
    target: TargetCoder
    name: str
    last_seconds: float = 0.0

    def __len__(self) -> int:
        return len(self.splits)

    def get(self, number: int) -> Fold:
        return self.cache.get(self, number)

    def inner(self) -> Fold | None:
        return self.get(INNER) if all(map(len, self.cache.split(self.fidelity, INNER))) else None

    def seconds_to_prepare(self, first: int) -> float:
        return self.last_seconds * sum(not self.cache.holds(self, n) for n in range(first, len(self)))


def _bytes(fold: Fold) -> int:
    return 8 * (cells(fold.train.X) + 2 * cells(fold.features.prepared))
