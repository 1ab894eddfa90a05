"""The gap-weighted subsequence kernel, by explicit features or a dynamic programme: whichever is cheaper."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

_FEATURE_CELLS = 2**24  # 128 MB of features at a time.
_TILE_CELLS = 2**14  # Letters times pairs in one step of the dynamic programme, to stay in the cache.


def subsequence_kernel(
    first: Sequence[str], second: Sequence[str] | None = None, *, length: int = 3, decay: float = 0.5
) -> np.ndarray:
    """The cosine between strings' counts of each subsequence of `length` letters.

    An occurrence counts `decay` to the power of the letters that it skips. A string shorter than `length`
    is filled up with NUL characters. Without `second`, the strings of `first` are compared with each other.
    """
    strings = _Strings([*first, *(() if second is None else second)], length)
    left = np.arange(len(first))
    right = left if second is None else np.arange(len(first), len(strings.sizes))
    _, fixed = _plan(strings, left, right, length)
    if fixed is None:
        kernel, squares = _by_programme(strings, left, right, length, decay)
    else:
        kernel, squares = _by_features(strings, left, right, length, decay, fixed)
    norms = np.sqrt(squares)
    kernel /= norms[left, None]
    kernel /= norms[right]
    return kernel


def subsequence_seconds(strings: Sequence[str], length: int) -> float:
    """About how long the kernel between `strings` takes on one core."""
    rows = np.arange(len(strings))
    return _plan(_Strings(strings, length), rows, rows, length)[0]


class _Strings:
    """Strings as the places of their letters in their common alphabet."""

    def __init__(self, strings: Sequence[str], least: int) -> None:
        filled = [string.ljust(least, "\0") for string in strings]
        points = np.frombuffer("".join(filled).encode("utf-32-le", "surrogatepass"), dtype="<u4")
        alphabet, codes = np.unique(points, return_inverse=True)
        self.codes, self.n_letters = codes.astype(np.int32), len(alphabet)
        self.sizes = np.array([len(string) for string in filled], dtype=int)
        self.starts = np.cumsum(self.sizes) - self.sizes
        owners = np.repeat(np.arange(len(filled)), self.sizes)
        # For each letter, the strings that have it.
        self.having = sparse.csr_array(
            (np.ones(len(codes), bool), (codes, owners)), (len(alphabet), len(filled))
        )

    def with_letters(self, letters: Sequence[int]) -> np.ndarray:
        rows, ends = np.arange(len(self.sizes)), self.having.indptr
        for letter in set(letters):
            rows = np.intersect1d(
                rows, self.having.indices[ends[letter] : ends[letter + 1]], assume_unique=True
            )
        return rows

    def longest_first(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(-self.sizes[rows], kind="stable")]

    def padded(self, rows: np.ndarray, filler: int) -> np.ndarray:
        """A column for each string."""
        places = np.arange(self.sizes[rows].max())[:, None]
        return np.where(
            places < self.sizes[rows], self.codes.take(self.starts[rows] + places, mode="clip"), filler
        )


def _plan(strings: _Strings, left: np.ndarray, right: np.ndarray, length: int) -> tuple[float, int | None]:
    """The seconds of the cheapest way, and its `fixed` for `_by_features`; None for the dynamic programme."""
    sizes, letters, half = strings.sizes.astype(float), float(strings.n_letters), 0.5 if left is right else 1
    cells = half * sizes[left].sum() * sizes[right].sum() + sizes @ sizes
    plans: list[tuple[float, int | None]] = [(2e-9 * length * cells + 3e-5 * sizes.max(initial=0), None)]
    shares, pairs = np.diff(strings.having.indptr) / max(len(sizes), 1), len(left) * len(right)
    for fixed in range(length):
        if (length - fixed) * math.log(letters or 1) + math.log(len(sizes) or 1) > math.log(_FEATURE_CELLS):
            continue
        width = letters ** (length - fixed)
        steps = letters**fixed * (1e-4 + 8e-6 * length * sizes.max(initial=0))
        counting = shares.sum() ** fixed * width * (4e-9 * sizes.sum() / (letters or 1) + 8e-9 * len(sizes))
        products = (shares @ shares) ** fixed * pairs * (5e-11 * half * width + 1e-8)
        plans.append((steps + counting + products, fixed))
    return min(plans, key=lambda plan: plan[0])


def _by_features(
    strings: _Strings, left: np.ndarray, right: np.ndarray, length: int, decay: float, fixed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and each string's own value, summed over the subsequences' first `fixed` letters."""
    kernel, squares = np.zeros((len(left), len(right))), np.zeros(len(strings.sizes))
    for prefix in itertools.product(range(strings.n_letters), repeat=fixed):
        if not len(rows := strings.with_letters(prefix)):
            continue
        ordered = strings.longest_first(rows)
        counts = _counts(strings, ordered, prefix, length, decay)
        counts = counts[np.ix_(np.argsort(ordered), np.flatnonzero(counts.any(axis=0)))]
        squares[rows] += np.einsum("ij,ij->i", counts, counts)
        split = np.searchsorted(rows, len(left))
        others = slice(None) if left is right else slice(split, None)
        columns = rows[others] - (0 if left is right else len(left))
        for start in range(0, split, 1024):
            block = slice(start, min(start + 1024, split))
            kernel[np.ix_(rows[block], columns)] += counts[block] @ counts[others].T
    return kernel, squares


def _counts(
    strings: _Strings, rows: np.ndarray, prefix: tuple[int, ...], length: int, decay: float
) -> np.ndarray:
    """The weighted count of each subsequence that starts with `prefix`. `rows` are longest first."""
    letters, sizes, starts = strings.n_letters, strings.sizes[rows], strings.starts[rows]
    # Level k holds the subsequences of k letters so far, decayed by the letters since their last.
    levels = [np.zeros((len(rows), letters ** max(0, k - len(prefix)))) for k in range(length + 1)]
    levels[0] += 1
    for place in range(sizes[0]):
        n = np.count_nonzero(sizes > place)
        codes = strings.codes[starts[:n] + place]
        for k in range(length, 0, -1):
            level, shorter = levels[k][:n], levels[k - 1][:n]
            if k < length:
                level *= decay
            if k <= len(prefix):
                level += shorter * (codes == prefix[k - 1])[:, None]
            else:
                level.reshape(n, letters, -1)[np.arange(n), codes] += shorter
    return levels[length]


def _by_programme(
    strings: _Strings, left: np.ndarray, right: np.ndarray, length: int, decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and each string's own value, in tiles of strings of like size."""
    kernel, squares = np.empty((len(left), len(right))), np.empty(len(strings.sizes))
    for rows in _tiles(strings, np.arange(len(squares)), 1):
        squares[rows] = _programme(strings.padded(rows, -1), strings.padded(rows, -2), length, decay)
    tiles = [(rows, strings.padded(rows, -2)[:, None]) for rows in _tiles(strings, right, 0.5)]
    for done, rows in enumerate(_tiles(strings, left, 0.5)):
        codes = strings.padded(rows, -1)[:, :, None]
        for columns, others in tiles[done:] if left is right else tiles:
            values = kernel[np.ix_(rows, columns - right[0])] = _programme(codes, others, length, decay)
            if left is right:
                kernel[np.ix_(columns, rows)] = values.T
    return kernel, squares


def _tiles(strings: _Strings, rows: np.ndarray, power: float) -> Iterator[np.ndarray]:
    """Groups in which no string is padded to more than twice its size."""
    rows = strings.longest_first(rows)
    while len(rows):
        longest = strings.sizes[rows[0]]
        tile = rows[: math.ceil((_TILE_CELLS / longest) ** power)]
        tile = tile[2 * strings.sizes[tile] >= longest]
        yield tile
        rows = rows[len(tile) :]


def _programme(a: np.ndarray, b: np.ndarray, length: int, decay: float) -> np.ndarray:
    """The kernel of strings that run down the first axis; the other axes broadcast.

    The table of letter i of `a` against letter j of `b` is filled one antidiagonal at a time. For each length
    below `length`, `along` is the decayed sum of the common subsequences that end in row i up to j, and
    `last` and `older` are those that end anywhere up to (i, j), on the two latest antidiagonals.
    """
    a, b = (a, b) if len(a) <= len(b) else (b, a)
    pairs = np.broadcast_shapes(a.shape[1:], b.shape[1:])
    total, along = np.zeros(pairs), np.zeros((length - 1, len(a), *pairs))
    last, older = np.zeros((2, length, len(a) + 1, *pairs))
    last[0] = older[0] = 1  # The empty subsequence.
    for diagonal in range(len(a) + len(b) - 1):
        low, high = max(0, diagonal - len(b) + 1), min(len(a), diagonal + 1)
        matches = a[low:high] == b[diagonal - high + 1 : diagonal - low + 1][::-1]
        ending = older[:, low:high] * matches.astype(np.float64)
        total += ending[-1].sum(axis=0)
        row, new = along[:, low:high], older[1:, low + 1 : high + 1]
        row *= decay
        row += ending[:-1]
        np.multiply(last[1:, low:high], decay, out=new)
        new += row
        last, older = older, last
    return total
