"""One progress bar."""

import math
import time

from tqdm.auto import tqdm

from optuna_zoo._text import number


class Progress:
    """Fills by trials or by time, whichever limit is nearer."""

    def __init__(self, n_trials: float, seconds: float, start: float) -> None:
        self._n_trials, self._seconds, self._start = n_trials, seconds, start
        self._trials = 0
        self._best: float | None = None
        self._first: tuple[int, float] | None = None
        layout = "{percentage:3.0f}%|{bar:20}| {desc}"
        self._bar = tqdm(total=1.0, bar_format=layout, mininterval=0.5, miniters=0, smoothing=0)

    def show(self, trials: int, best: float | None) -> None:
        self._trials, self._best = trials, best
        now = time.monotonic()
        self._first = self._first or (trials, now)  # A resumed study starts with some.
        left = self._start + self._seconds - now
        if done := trials - self._first[0]:
            left = min(left, (self._n_trials - trials) * (now - self._first[1]) / done)
        self._describe(f"{tqdm.format_interval(math.ceil(max(left, 0)))} left" if left < math.inf else "")
        share = max(trials / self._n_trials, (now - self._start) / self._seconds)
        self._bar.update(min(share, 1.0) - self._bar.n)

    def _describe(self, when: str) -> None:
        parts = (when, f"trial {self._trials}", "" if self._best is None else f"best {number(self._best, 5)}")
        self._bar.set_description_str(", ".join(filter(None, parts)), refresh=False)

    def close(self, finished: bool) -> None:
        if finished:
            self._bar.n = 1.0
            self._describe(f"took {tqdm.format_interval(time.monotonic() - self._start)}")
        self._bar.close()
