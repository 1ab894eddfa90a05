"""Work on a column's distinct strings that is done once a search, however many folds need it."""

import threading
import time
import uuid
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix
# For each kind of work: the row of each string, and the rows.
Known: TypeAlias = dict[Hashable, tuple[dict[str, int], Matrix]]


class Memo:
    """Remembers a row of results for each string.

    It holds the user's cells, so its contents go to a search's workers but into no other pickle. Copies in
    one process are one object.

    Attributes:
        seconds: What computing its contents took.
    """

    def __init__(self, token: str | None = None, known: Known | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        self._known = known or {}
        self._lock = threading.Lock()
        self.seconds = 0.0
        _ALIVE[self._token] = self

    def __reduce__(self) -> tuple[Callable[[str], "Memo"], tuple[str]]:
        return _memo_for, (self._token,)

    def reduce_for_workers(self) -> tuple[Callable[[str, Known], "Memo"], tuple[str, Known]]:
        """As `__reduce__`, with the contents."""
        return _memo_for, (self._token, dict(self._known))

    def rows(
        self, key: Hashable, strings: Sequence[str], compute: Callable[[Sequence[str]], Matrix], keep: bool
    ) -> Matrix:
        """`compute(strings)`, computed only for those that are new. `keep` remembers these too."""
        with self._lock:
            places, results = self._known.get(key, ({}, None))
            new = [string for string in dict.fromkeys(strings) if string not in places]
            if not keep and len(new) == len(strings):
                return compute(strings)
            if results is not None and not keep:  # Copy no more than the rows that are asked for.
                old = [string for string in dict.fromkeys(strings) if string in places]
                results = results[[places[string] for string in old]]
                places = {string: place for place, string in enumerate(old)}
            if new or results is None:
                start = time.monotonic()
                results = compute(new) if results is None else _stack(results, compute(new))
                self.seconds += time.monotonic() - start
                places = places | {string: place for place, string in enumerate(new, len(places))}
            if keep:
                self._known[key] = places, results
            return results[np.array([places[string] for string in strings], dtype=np.intp)]


_ALIVE: weakref.WeakValueDictionary[str, Memo] = weakref.WeakValueDictionary()


def _memo_for(token: str, known: Known | None = None) -> Memo:
    return _ALIVE.get(token) or Memo(token, known)


def _stack(first: Matrix, second: Matrix) -> Matrix:
    return (
        sparse.vstack([first, second], format="csr")
        if sparse.issparse(first)
        else np.concatenate([first, second])
    )
