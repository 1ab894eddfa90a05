"""The listeners to a running search: the progress bar, the heartbeat, the dashboard's note and callbacks."""

import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import optuna
from optuna.trial import FrozenTrial
from tqdm.auto import tqdm

from optuna_zoo._text import count, number
from optuna_zoo.objectives import records
from optuna_zoo.report import dashboard
from optuna_zoo.report.page import Page
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.history import History

Callback = Callable[[optuna.Study, FrozenTrial], None]
_FIRST_WRITE = 0.5  # Seconds, with its imports.
_logger = logging.getLogger("optuna_zoo")


class Listener:
    """`is_users` says that its errors are the user's own, and so end the search as they do in Optuna."""

    is_users = False

    def on_begin(self, trial: optuna.Trial) -> None:
        pass

    def on_end(self, study: optuna.Study, trial: FrozenTrial) -> None:
        """A trial of this process has been stored."""

    def on_tick(self, history: History) -> None:
        """Between trials, and a few times a second while workers run them."""

    def close(self, finished: bool) -> None:
        pass


class Listeners:
    """Passes each event on. One of ours that fails is logged, and gets no further events."""

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self._listeners = list(listeners)

    def tell(self, event: Callable[[Listener], None]) -> None:
        for listener in list(self._listeners):
            try:
                event(listener)
            except Exception:
                if listener.is_users:
                    raise
                self._listeners.remove(listener)
                _logger.warning("The search goes on without its %s.", type(listener).__name__, exc_info=True)


class Callbacks(Listener):
    is_users = True

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        self._callbacks = callbacks

    def on_end(self, study: optuna.Study, trial: FrozenTrial) -> None:
        for callback in self._callbacks if records.counts(trial) else ():
            callback(study, trial)


class ProgressBar(Listener):
    """Fills by trials or by time, whichever limit is nearer."""

    def __init__(self, budget: Budget, resumed: int) -> None:
        self._budget, self._resumed, self._since, self._status = budget, resumed, budget.elapsed, ""

    @cached_property
    def _bar(self) -> tqdm:
        """It is first drawn during an event, where a failure to write does not end the search."""
        layout = "{percentage:3.0f}%|{bar:20}| {desc}"
        return tqdm(total=1.0, bar_format=layout, mininterval=0.5, miniters=0, smoothing=0)

    def on_tick(self, history: History) -> None:
        budget, trials, elapsed = self._budget, len(history.done), self._budget.elapsed
        self._status = f"trial {trials}" + (
            f", best {number(history.best.values[0], 5)}" if history.best else ""
        )
        left = budget.seconds - elapsed
        if done := trials - self._resumed:
            left = min(left, (budget.n_trials - trials) * (elapsed - self._since) / done)
        when = f"{tqdm.format_interval(math.ceil(max(left, 0)))} left, " if left < math.inf else ""
        self._bar.set_description_str(when + self._status, refresh=False)
        self._bar.update(min(max(trials / budget.n_trials, elapsed / budget.seconds), 1.0) - self._bar.n)

    def close(self, finished: bool) -> None:
        if finished:
            self._bar.n = 1.0
            took = tqdm.format_interval(self._budget.elapsed)
            self._bar.set_description_str(f"took {took}, {self._status}", refresh=False)
        self._bar.close()


class DashboardNote(Listener):
    """Writes `page` as the study's note, with the plot of score against time."""

    def __init__(self, study: optuna.Study, budget: Budget, page: Callable[[], Page]) -> None:
        self._study, self._budget, self._page = study, budget, page

    def close(self, finished: bool) -> None:
        dashboard.publish(self._study, self._page(), until=self._budget.end)


class LiveNote(Listener):
    """Keeps the note and the plot current from a thread.

    Pauses grow with the time that writing takes, and with the search's age, since a journal keeps every copy.
    No write starts so late that the final fit might have to wait for it.
    """

    def __init__(self, study: optuna.Study, budget: Budget, title: str, until: Callable[[], float]) -> None:
        """`until` gives the time at which the trials must end."""
        self._study, self._budget, self._title, self._until = study, budget, title, until
        self._next, self._shown = budget.start + budget.policy.note_seconds, 0
        self._took, self._has_written = _FIRST_WRITE, False
        self._writer: Future[None] | None = None
        self._thread = ThreadPoolExecutor(1)

    def on_tick(self, history: History) -> None:
        if self._writer is not None:
            if not self._writer.done():
                return
            self._writer.result()
        budget = self._budget
        is_due = budget.clock() > self._next and len(history.done) > self._shown
        if history.best and is_due and budget.clock() + 2 * self._took < self._until():
            self._shown = len(history.done)
            page = running_summary(self._title, self._shown, history.best, budget.elapsed)
            self._writer = self._thread.submit(self._write, page)

    def _write(self, page: Page) -> None:
        clock, policy = self._budget.clock, self._budget.policy
        start = clock()
        dashboard.publish(self._study, page)
        self._took = clock() - start
        by_cost = self._took / policy.note_share if self._has_written else 0.0  # The first has imports too.
        self._has_written = True
        by_age = policy.note_share * self._budget.elapsed
        self._next = clock() + max(policy.note_seconds, by_cost, by_age)

    def close(self, finished: bool) -> None:
        self._thread.shutdown()


def running_summary(title: str, trials: int, best: FrozenTrial, seconds: float) -> Page:
    setting = best.user_attrs.get(records.SETTING) or best.params
    family = best.user_attrs.get(records.FAMILY)
    rows = [
        ("So far", f"{count(trials, 'trial')} in {seconds:.0f} s"),
        ("Best", f"{number(best.values[0], 5)} (trial {best.number}{f', {family}' if family else ''})"),
        ("Parameters", ", ".join(f"{name}={_shown(value)}" for name, value in setting.items())),
    ]
    return Page(title, rows)


def _shown(value: object) -> str:
    return number(value, 4) if isinstance(value, float) else repr(value)
