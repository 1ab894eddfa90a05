"""A study's trials as a table, which takes each finished trial in once."""

import bisect
import copy
import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from optuna_zoo._types import Cache
from optuna_zoo.samplers.axis import Axis
from optuna_zoo.samplers.conditions import Branches, learn
from optuna_zoo.samplers.layout import Layout
from optuna_zoo.space.labels import Label

# Values that a running trial has been handed, or will be, with the range that each was drawn from.
Claim = dict[str, tuple[BaseDistribution, Label]]
# A user attribute: true on a trial that was ended from outside, and so says nothing about its setting.
INTERRUPTED = "interrupted"
# The columns of `Table.outcomes`. The losses follow, one an objective.
STATE, EXCESS, STEP, LOSSES = range(4)

_RECENT = 8  # One name may have several ranges. Its axis spans those of this many latest uses.
_COVERED = 0.8  # A range counts as widened while earlier ones cover less than this share of it,
_SCOUTS = 3  # and for this many trials.
# The study grows by this factor before its branches are learned again, or an objective that fits no
# conditions would have them learned at every trial.
_GROWTH = 1.05


@dataclass(frozen=True)
class Table:
    """Trials, with a row of `settings` and of `outcomes` for each.

    Attributes:
        outcomes: The state, the largest constraint value, the last reported step, and the values turned so
            that lower is better. NaN where a trial has none.
        signs: What turns each objective's values.
    """

    trials: Sequence[FrozenTrial]
    settings: np.ndarray
    outcomes: np.ndarray
    signs: np.ndarray

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, rows: slice) -> "Table":
        return Table(self.trials[rows], self.settings[rows], self.outcomes[rows], self.signs)


@dataclass(frozen=True)
class Snapshot:
    """What one draw knows.

    Attributes:
        source: The trials of an earlier study.
        finished, running: The study's other trials, by number. Running ones include their claims.
        outdated: Which finished trials lack a parameter that was added later.
        replaced: By name and range, the range that the objective has asked for in its place since.
        widened: The asked parameters with a range that reaches well beyond those of nearly all trials.
        memo: For results that hold as long as the layout does.
    """

    layout: Layout
    source: Table
    finished: Table
    running: Table
    outdated: np.ndarray
    replaced: Mapping[tuple[str, BaseDistribution], BaseDistribution]
    widened: set[str]
    memo: Cache


class History:
    """Follows one study. What it holds depends on the trials alone, not on when it read them.

    Args:
        includes: Which trials it is to see.
    """

    def __init__(
        self,
        directions: Sequence[StudyDirection],
        source: Sequence[FrozenTrial],
        includes: Callable[[FrozenTrial], bool],
    ) -> None:
        self._includes = includes
        self._signs = np.array([-1 if d == StudyDirection.MAXIMIZE else 1 for d in directions])
        self._read = 0
        self._open: list[int] = []
        self._witness: FrozenTrial | None = None
        self._axes: dict[str, Axis] = {}
        self._recent: dict[str, deque[BaseDistribution]] = {}
        self._reach: dict[str, deque[tuple[float, float]]] = {}  # The ends of all ranges, at the latest uses.
        self._replaced: dict[tuple[str, BaseDistribution], BaseDistribution] = {}
        self._paths: dict[tuple[float | str, ...], BaseDistribution] = {}
        self._layout = Layout({}, Branches())
        self._memo: Cache = {}
        self._learned = 0  # The rows from which the branches were learned,
        self._checked = 0  # and those that were found to follow them.
        self._trials: list[FrozenTrial] = []
        self._settings = np.empty((0, 0))
        self._outcomes = np.empty((0, LOSSES + len(directions)))
        self._n_source = 0
        self._add([trial for trial in source if len(trial.values or ()) == len(directions)], in_order=False)
        self._n_source = len(self._trials)
        self._recent.clear()
        self._reach.clear()
        self._paths.clear()
        self._replaced.clear()

    def follows(self, trials: Sequence[FrozenTrial]) -> bool:
        """Whether `trials` are those read so far, and maybe more. Two studies can have one name."""
        if self._witness is None or len(trials) < self._read:
            return self._read == 0
        return trials[self._witness.number].datetime_start == self._witness.datetime_start

    def snapshot(
        self,
        trials: Sequence[FrozenTrial],
        claims: Callable[[int], Claim],
        drawing: FrozenTrial,
        asked: Mapping[str, BaseDistribution],
    ) -> Snapshot:
        """Reads what is new in `trials`. The layout has the ranges `asked` of the `drawing` trial."""
        unread = [trials[number] for number in self._open] + list(trials[self._read :])
        self._read = len(trials)
        self._open = [trial.number for trial in unread if not trial.state.is_finished()]
        self._witness = next((t for t in reversed(unread) if t.datetime_start), self._witness)
        unread = [t for t in unread if self._includes(t) and not t.user_attrs.get(INTERRUPTED)]
        self._add([trial for trial in unread if trial.state.is_finished()])
        running = [
            _with_claim(trial, claims(trial.number))
            for trial in unread
            if not trial.state.is_finished() and trial.number != drawing.number
        ]
        running = [trial for trial in running if trial.params]

        axes = dict(self._axes)
        for trial in running:
            axes |= {name: Axis(d) for name, d in trial.distributions.items() if name not in axes}
        axes |= {
            name: Axis(d) for name, d in asked.items() if name not in axes or axes[name].distribution != d
        }
        layout = self._layout
        settings = self._settings
        memo = self._memo
        if axes != self._axes:
            layout = Layout(axes, layout.branches)
            settings = self._settings_in(layout)
            memo = {}
        table = Table(self._trials, settings, self._outcomes, self._signs)
        return Snapshot(
            layout,
            table[: self._n_source],
            table[self._n_source :],
            Table(running, layout.encode([t.params for t in running]), self._measure(running), self._signs),
            layout.branches.outdated(settings)[self._n_source :],
            self._replaced,
            {name for name in asked if self._is_widened(name, axes[name])},
            memo,
        )

    def _add(self, trials: Sequence[FrozenTrial], in_order: bool = True) -> None:
        trials = [trial for trial in trials if trial.params]
        if not trials:
            return
        for trial in trials:
            self._note_ranges(trial)
        if list(self._axes.values()) != self._layout.axes:
            layout = Layout(self._axes, self._layout.branches)
            self._settings = self._settings_in(layout)
            self._use(layout)
        rows = [len(self._trials)] * len(trials)
        if in_order:
            rows = [bisect.bisect(self._trials, t.number, self._n_source, key=_number) for t in trials]
        self._settings = np.insert(self._settings, rows, self._layout.encode([t.params for t in trials]), 0)
        self._outcomes = np.insert(self._outcomes, rows, self._measure(trials), 0)
        for shift, (row, trial) in enumerate(zip(rows, trials, strict=True)):
            self._trials.insert(row + shift, trial)
        self._checked = min(self._checked, rows[0])
        self._learn()

    def _use(self, layout: Layout) -> None:
        self._layout = layout
        self._memo = {}

    def _note_ranges(self, trial: FrozenTrial) -> None:
        path: tuple[float | str, ...] | None = ()
        for name, distribution in trial.distributions.items():
            recent = self._recent.setdefault(name, deque(maxlen=_RECENT))
            if recent and recent[-1] == distribution:
                distribution = recent[-1]  # One object for a run of equal ones makes counting them quick.
            recent.append(distribution)
            spanning = _spanning(recent)
            if name not in self._axes or self._axes[name].distribution != spanning:
                self._axes[name] = Axis(spanning)
            axis = self._axes[name]
            reach = self._reach.setdefault(name, deque([(axis.low, axis.high)], maxlen=_SCOUTS))
            reach.append((min(reach[-1][0], axis.low), max(reach[-1][1], axis.high)))
            # Another range after the same values shows that the objective has changed.
            if path is not None and axis.step:
                path += (name,)
                before = self._paths.get(path, distribution)
                self._paths[path] = distribution
                if not axis.categorical and before != distribution:
                    self._replaced[name, before] = distribution
                    self._replaced.pop((name, distribution), None)
                path += (axis.internal(trial.params[name]),)
            else:
                path = None

    def _is_widened(self, name: str, axis: Axis) -> bool:
        if name not in self._reach or axis.categorical:
            return False
        low, high = self._reach[name][0]
        if low <= axis.low and high >= axis.high:
            return False
        covered = axis.to_unit(np.clip([low, high], axis.low, axis.high))
        return bool(covered[1] - covered[0] < _COVERED)

    def _settings_in(self, layout: Layout) -> np.ndarray:
        """The finished trials' settings in a layout that has these columns, and maybe more."""
        settings = np.full((len(self._trials), len(layout.axes)), np.nan)
        settings[:, : self._settings.shape[1]] = self._settings
        for name, old, new in zip(layout.columns, self._layout.axes, layout.axes, strict=False):
            if new is not old and not new.reads_like(old):
                values = [new.internal(t.params[name]) if name in t.params else np.nan for t in self._trials]
                settings[:, layout.columns[name]] = values
        return settings

    def _measure(self, trials: Sequence[FrozenTrial]) -> np.ndarray:
        outcomes = np.full((len(trials), self._outcomes.shape[1]), np.nan)
        for outcome, trial in zip(outcomes, trials, strict=True):
            outcome[STATE] = trial.state
            outcome[EXCESS] = max(trial.constraints.values(), default=np.nan)
            outcome[STEP] = max(trial.intermediate_values, default=np.nan)
            if trial.values:
                outcome[LOSSES:] = self._signs * trial.values
        return outcomes

    def _learn(self) -> None:
        """Learns the branches again after each trial that did not follow them."""
        while self._checked < len(self._trials):
            unchecked = self._settings[self._checked :]
            strays = (self._layout.branches.active(unchecked) == np.isnan(unchecked)).any(axis=1)
            if not strays.any():
                self._checked = len(self._trials)
                return
            self._checked += int(strays.argmax())
            n = max(self._checked + 1, math.ceil(_GROWTH * self._learned))
            if n > len(self._trials):
                return
            whole = ~np.isnan(self._outcomes[:n, LOSSES])
            branches = learn(self._settings[:n], whole, self._layout.axes, self._asked_before)
            self._use(Layout(self._axes, branches))
            self._learned = n
            self._checked = n

    def _asked_before(self, row: int, column: int) -> list[int]:
        path = [self._layout.columns[name] for name in self._trials[row].distributions]
        return path[: path.index(column)][::-1]


def _number(trial: FrozenTrial) -> int:
    return trial.number


def _with_claim(trial: FrozenTrial, claim: Claim) -> FrozenTrial:
    trial = copy.copy(trial)
    trial.distributions = trial.distributions | {n: d for n, (d, _) in claim.items() if n not in trial.params}
    trial.params = {name: value for name, (_, value) in claim.items()} | trial.params
    return trial


def _spanning(recent: Sequence[Any]) -> BaseDistribution:
    """The latest distribution, with a range that covers those of its kind."""
    last = recent[-1]
    if not hasattr(last, "low") or recent.count(last) == len(recent):
        return last
    alike = [d for d in recent if type(d) is type(last) and d.log == last.log]
    low = min(d.low for d in alike)
    high = max(d.high for d in alike)
    if (low, high) == (last.low, last.high):
        return last
    whole_steps = last.step and all(d.step == last.step and (d.low - low) % d.step == 0 for d in alike)
    return type(last)(low, high, log=last.log, **({"step": last.step} if whole_steps else {}))
