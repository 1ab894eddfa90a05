"""Lets the members of a blend do once what they would all do to the rows that it is asked about."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from optuna_zoo._types import Cache, Table

_ASKED: ContextVar[tuple[Table, Cache] | None] = ContextVar("asked", default=None)


@contextmanager
def sharing(X: Table) -> Iterator[None]:
    """In this block and thread, `shared_work(X)` is one cache."""
    outer = shared_work(X)
    token = _ASKED.set((X, {} if outer is None else outer))
    try:
        yield
    finally:
        _ASKED.reset(token)


def shared_work(X: Table) -> Cache | None:
    asked = _ASKED.get()
    return asked[1] if asked is not None and asked[0] is X else None
