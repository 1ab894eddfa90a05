"""One progress bar."""

import time

from tqdm.auto import tqdm

from optuna_zoo._text import number


class Progress:
    """Fills by trials or by time, whichever limit is nearer."""

    def __init__(self, n_trials: float, seconds: float, start: float, shown: bool) -> None:
        self._n_trials, self._seconds, self._start = n_trials, seconds, start
        layout = "{percentage:3.0f}%|{bar:20}| {elapsed}<{remaining}{postfix}"
        self._bar = (
            tqdm(total=1.0, bar_format=layout, mininterval=0.5, miniters=0, smoothing=0) if shown else None
        )

    def show(self, trials: int, best: float | None) -> None:
        if self._bar is None:
            return
        share = max(trials / self._n_trials, (time.monotonic() - self._start) / self._seconds)
        self._bar.set_postfix_str(
            f"trial {trials}" + ("" if best is None else f", best {number(best, 5)}"), refresh=False
        )
        self._bar.update(min(share, 1.0) - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._bar is not None:
            if error is None:
                self._bar.n = 1.0
            self._bar.close()
