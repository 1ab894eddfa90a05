"""Summaries of a column's training values, each of which measures how new values differ."""

import math
import zlib
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from optuna_zoo._text import number, some
from optuna_zoo.data.cells import Levels
from optuna_zoo.data.spellings import meaning

_QUANTILES = np.linspace(0, 1, 21)[:-1]
_FAR = 10  # A number this many training ranges beyond that range is no matter of chance.
_FAR_LATER = 100  # A time this many times the latest one is in another unit.
_COMMON_LEVELS = 10
_COMMON_ROWS = 5
_LONGEST_NAME = 40


class Change(NamedTuple):
    """The share of rows that differ in some way, and how much of that chance might explain."""

    share: float
    chance: float
    what: str

    @property
    def size(self) -> float:
        return max(self.share - self.chance, 0.0)


class Evidence(NamedTuple):
    """How many independent rows there were at fit and are now, and the accepted risk of a false alarm."""

    before: float
    now: float
    risk: float

    def rise(self, before: float, now: float, what: str) -> Change:
        """The rise of a share, with a margin from the exact binomial bounds of both."""
        lowest = betaincinv(now * self.now, (1 - now) * self.now + 1, self.risk) if now > 0 else 0.0
        highest = 1.0
        if before < 1:
            highest = betaincinv(before * self.before + 1, (1 - before) * self.before, 1 - self.risk)
        return Change(now - before, math.hypot(now - lowest, highest - before), what)

    def margin(self, ways: float) -> float:
        """How far a share differs by chance, if it is the most changed of that many (Hoeffding's bound)."""
        return math.sqrt(math.log(ways / self.risk) / 2 * (1 / self.before + 1 / self.now))


@dataclass(frozen=True)
class Numbers:
    """The range and the median, and the share of the values below each of a few edges.

    An edge lies between two values, so rounding does not move a value across it.
    """

    edges: np.ndarray
    shares: np.ndarray
    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values)
        below = np.unique(ordered.searchsorted(ordered[(_QUANTILES * len(ordered)).astype(int)], "right"))
        below = below[below < len(ordered)]
        edges, shares = ordered[below - 1] / 2 + ordered[below] / 2, below / len(ordered)
        return cls(edges, shares.astype(np.float32), *ordered[[0, len(ordered) // 2, -1]].tolist())

    def changes(self, values: np.ndarray, evidence: Evidence) -> list[Change]:
        ordered, width = np.sort(values), self.high - self.low
        beyond = np.maximum(self.low - values, values - self.high)
        outside = float(np.mean(beyond > 0.01 * width + 1e-6 * abs(self.high)))
        median = float(ordered[len(ordered) // 2])
        moved = f"the median went from {_shown(self.median)} to {_shown(median)}"
        if self.median and median / self.median > 0 and not 1 / 5 < (times := median / self.median) < 5:
            moved += f", {times:.3g} times as large"
        out = f"{_percent(outside)} of values are outside the range at fit, {_shown(self.low)} to "
        out += _shown(self.high) + (f"; {moved}" if outside > 0.5 else "")
        gaps = ordered.searchsorted(self.edges) / len(ordered) - self.shares
        changes = [
            evidence.rise(min(2 / evidence.before, 1), outside, out),
            Change(float(np.mean(beyond > _FAR * width)) if width else 0.0, 0.0, out),
        ]
        if len(gaps):
            edge = np.abs(gaps).argmax()
            before, now = (_percent(self.shares[edge] + gap) for gap in (0, gaps[edge]))
            below = f"{now} of values are below {_shown(self.edges[edge])}, against {before} at fit"
            what = below if _shown(median) == _shown(self.median) else f"{moved}; {below}"
            changes.append(Change(abs(float(gaps[edge])), evidence.margin(2), what))
        return changes


@dataclass(frozen=True)
class Times:
    """The first and last of a column of dates or times. Later ones are expected, so they are no change."""

    first: float
    last: float
    are_days: bool

    def changes(self, values: np.ndarray, evidence: Evidence) -> list[Change]:
        early = float(np.mean(values < self.first - 0.01 * (self.last - self.first)))
        far = float(np.mean(values > self.last + _FAR_LATER * max(abs(self.last), self.last - self.first)))
        first, last = (
            str(np.datetime64(math.floor(time), "D")) if self.are_days else _shown(time)
            for time in (self.first, self.last)
        )
        before = f"{_percent(early)} of values are before the first at fit, {first}"
        return [
            evidence.rise(min(1 / evidence.before, 1), early, before),
            Change(far, 0.0, f"{_percent(far)} of values are far beyond the last at fit, {last}"),
        ]


@dataclass(frozen=True)
class Categories:
    """A hash of each category, and the shares of the commonest. Only those have their names kept.

    Attributes:
        common: Their places in `hashes`.
        names: None for one that may be free text.
        unseen: The share of new rows that should be of a new category, by Good and Turing's estimate.
    """

    hashes: np.ndarray
    common: np.ndarray
    shares: np.ndarray
    names: tuple[str | None, ...]
    unseen: float

    @classmethod
    def of(cls, levels: Levels, units: np.ndarray | None, is_text: bool) -> Self:
        """`levels` has no gaps. Rows with one code in `units` count as one sighting of a category."""
        hashes, first, codes = np.unique(_hashes(levels), return_index=True, return_inverse=True)
        counts = sightings = np.bincount(codes)
        if units is not None:
            sightings = np.bincount(np.unique(units * len(hashes) + codes) % len(hashes))
        common = np.argsort(-counts, kind="stable")
        common = common[(counts[common] >= _COMMON_ROWS) & (sightings[common] > 1)][:_COMMON_LEVELS]
        names = [levels.names[code] or "" for code in levels.codes[first[common]]]
        kept = tuple(None if is_text or len(name) > _LONGEST_NAME else name for name in names)
        shares = counts / len(codes)
        return cls(hashes, common, shares[common], kept, min(float(shares[sightings == 1].sum()), 1.0))

    def changes(self, levels: Levels, evidence: Evidence) -> list[Change]:
        hashes = _hashes(levels)
        is_new = ~np.isin(hashes, self.hashes)
        counts = np.bincount(levels.codes[is_new])
        examples = [
            levels.names[code] or "" for code in np.argsort(-counts, kind="stable")[:3] if counts[code]
        ]
        new = f"{_percent(is_new.mean())} of values are new categories, such as "
        new += some(name[:_LONGEST_NAME] for name in examples)
        changes = [evidence.rise(self.unseen, float(is_new.mean()), new)]
        if len(self.common):
            gaps = np.mean(hashes[:, None] == self.hashes[self.common], axis=0) - self.shares
            most = np.abs(gaps).argmax()
            name = "a common value" if self.names[most] is None else repr(self.names[most])
            before, now = (_percent(self.shares[most] + gap) for gap in (0, gaps[most]))
            distance = float(np.abs(gaps).sum() + abs(gaps.sum())) / 2
            what = f"{name} went from {before} of values to {now}"
            # Where new categories explain most of it, they are what a reader needs to hear of.
            what = new if changes[0].size > distance / 2 else what
            changes.append(Change(distance, evidence.margin(2 ** (len(gaps) + 1)), what))
        return changes


def gap_change(before: float, now: float, evidence: Evidence) -> Change:
    what = f"{_percent(now)} of rows have no usable value, against {_percent(before)} at fit"
    return evidence.rise(before, now, what) if now >= before else evidence.rise(1 - before, 1 - now, what)


def _hashes(levels: Levels) -> np.ndarray:
    """Return a hash for each row, which all spellings of its category share."""
    keys = (name and meaning(name) for name in levels.names)
    texts = (str(key.normalize() if isinstance(key, Decimal) else key) for key in keys)
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.uint32)[levels.codes]


def _shown(value: float) -> str:
    return number(value, 4)


def _percent(share: float) -> str:
    return f"{max(share, 0):.0%}"
