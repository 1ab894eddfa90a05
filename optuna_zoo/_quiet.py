"""Silence that ends with the block, even when threads leave it in another order than they came."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class Shared:
    """Enters a context for the first thread that comes in, and leaves it after the last."""

    def __init__(self, make: Callable[..., AbstractContextManager[object]]) -> None:
        self._make, self._lock, self._inside, self._stack = make, threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self, *args: object) -> Iterator[None]:
        with self._lock:
            if self._inside == 0:
                self._stack.enter_context(self._make(*args))
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if self._inside == 0:
                    self._stack.close()


@contextmanager
def _optuna_errors_only() -> Iterator[None]:
    import optuna  # Only here, so that a deployed model can use `no_warnings` without it.

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


no_warnings = Shared(lambda: warnings.catch_warnings(action="ignore"))
no_optuna_logs = Shared(_optuna_errors_only)
