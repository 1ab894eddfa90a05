"""Strings as hashed words, pairs of words and runs of characters, in any script.

All strings are hashed at once, as one array of code points, which is over ten times as fast as a tokeniser
that loops in Python.
"""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_BITS = 20
HALF = 2**_BITS  # Words fill the first half of the columns, and runs of characters the second.
_RUN = 4  # Characters. Adding 3 and 5 tripled the work on sentences and gained nothing,
_NAME = 32  # but a string this short has few n-grams, and its endings count.
_BATCH = 2000  # Strings at a time, so that the arrays stay small and a row and a column fit in 32 bits.
_SPACE, _LETTER, _SIGN = range(3)
_UNSPACED = ((0x3040, 0x3100), (0x3400, 0xA000))  # Japanese and Chinese: each character is a word.
_PRIME = np.uint64(0x100000001B3)
_MIX = np.uint64(0x9E3779B97F4A7C15)


@functools.cache
def _classes() -> np.ndarray:
    """By code point. The last entry stands for all higher ones, which are mostly emoji."""
    by_category = {"L": _LETTER, "M": _LETTER, "N": _LETTER, "Z": _SPACE, "C": _SPACE}
    classes = np.array(
        [by_category.get(unicodedata.category(chr(i))[0], _SIGN) for i in range(2**16)], np.int8
    )
    for first, end in _UNSPACED:
        classes[first:end] = _SIGN
    classes[-1] = _SIGN
    return classes


def hashed_ngrams(strings: Sequence[str], run_characters: int) -> sparse.csr_matrix:
    """A row for each string, which is True in the column of each n-gram that it holds.

    Runs are taken from the first `run_characters` of each string.
    """
    batches = [
        _batch(strings[first : first + _BATCH], run_characters)
        for first in range(0, len(strings) or 1, _BATCH)
    ]
    return sparse.vstack(batches, format="csr") if len(batches) > 1 else batches[0]


def _batch(strings: Sequence[str], run_characters: int) -> sparse.csr_matrix:
    plain = [unicodedata.normalize("NFKC", string).casefold() for string in strings]
    keys = _words(*_code_points(plain))
    keys.append(_runs([text[:run_characters] for text in plain], _RUN))
    keys.append(_runs([text if len(text) <= _NAME else "" for text in plain], _RUN - 1))
    ordered = np.sort(np.concatenate(keys))
    ordered = ordered[np.diff(ordered, prepend=~ordered[:1]) != 0]
    starts = ordered.searchsorted(np.arange(len(strings) + 1, dtype=np.uint32) * np.uint32(2 * HALF))
    columns = (ordered % np.uint32(2 * HALF)).astype(np.int32)
    return sparse.csr_matrix((np.ones(len(columns), bool), columns, starts), shape=(len(strings), 2 * HALF))


def _code_points(strings: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Those of all strings, each between spaces, and the string that each belongs to."""
    joined = "".join([f" {string} " for string in strings])
    points = np.frombuffer(joined.encode("utf-32-le", "replace"), dtype="<u4")
    lengths = np.array([len(string) + 2 for string in strings], dtype=np.intp)
    return points.astype(np.uint64), np.repeat(np.arange(len(strings), dtype=np.uint32), lengths)


def _keys(rows: np.ndarray, hashes: np.ndarray, first_column: int) -> np.ndarray:
    """A row and a column in one number, which sorts by both."""
    columns = ((hashes * _MIX) >> np.uint64(64 - _BITS)).astype(np.uint32)
    return rows * np.uint32(2 * HALF) + columns + np.uint32(first_column)


def _words(points: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    classes = _classes()[np.minimum(points, np.uint64(2**16 - 1)).astype(np.intp)]
    inside = np.flatnonzero(classes != _SPACE)
    starts = np.flatnonzero((classes[inside] == _SIGN) | (classes[inside - 1] != _LETTER))
    if not len(starts):
        return []
    lengths = np.diff(starts, append=len(inside))
    positions = np.arange(len(inside)) - np.repeat(starts, lengths)
    powers = np.cumprod(np.full(lengths.max(), _PRIME))
    words = np.add.reduceat(points[inside] * powers[positions], starts)
    rows = rows[inside[starts]]
    together = rows[1:] == rows[:-1]
    pairs = (words[:-1] * _MIX + words[1:])[together]
    return [_keys(rows, words, 0), _keys(rows[1:][together], pairs, 0)]


def _runs(strings: list[str], length: int) -> np.ndarray:
    points, rows = _code_points(strings)
    hashes = points
    for taken in range(1, length):
        hashes = hashes[:-1] * _PRIME + points[taken:]
    last_rows = rows[length - 1 :]
    together = last_rows == rows[: len(hashes)]
    return _keys(last_rows[together], hashes[together], HALF)
