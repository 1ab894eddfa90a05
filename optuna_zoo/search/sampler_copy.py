"""Copying a sampler that holds a lock, as Optuna's genetic ones do."""

import _thread
import copy
from typing import Any

from optuna.samplers import BaseSampler


class _Lock:
    """A lock that becomes a new plain one when it is pickled or copied."""

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return _thread.allocate_lock, ()


def copyable(sampler: Any) -> Any:
    """A shallow copy that `pickle` and `deepcopy` accept. What is not a sampler is returned as it is."""
    if not isinstance(sampler, BaseSampler):
        return sampler
    twin = copy.copy(sampler)
    for name, value in vars(twin).items():
        vars(twin)[name] = _Lock() if isinstance(value, _thread.LockType) else copyable(value)
    return twin
