"""Dates in a graph, as microseconds since 1970 on the wall clock, with NaN for a gap."""

import functools

import numpy as np
import pandas as pd

from optuna_zoo.data.dates import Zone
from optuna_zoo.model.export.graph import Value

SECOND = 1e6
DAY = 86_400 * SECOND
_RULE_YEARS = ("1900", "2200")  # A zone keeps its first offset before these years, and its last after them.


def offset_seconds(zone: Zone, seconds: np.ndarray) -> np.ndarray:
    """Return how far the zone's clock is ahead of UTC at these instants."""
    times = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    return (times.tz_localize("UTC").tz_convert(zone).tz_localize(None) - times).total_seconds().to_numpy()


def zone_offset(seconds: Value, zone: Zone) -> Value:
    """Return the offset in seconds at each instant, summed over the changes of the clock before it."""
    first, changes, steps = _rules(zone)
    if not len(changes):
        return seconds.like(first)
    return (seconds >= changes).astype(np.float64) @ steps[:, None] + first


@functools.lru_cache(maxsize=8)
def _rules(zone: Zone) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the first offset, the instants at which it changes, and by how much."""
    grid = np.arange(*_RULE_YEARS, dtype="datetime64[D]").astype("datetime64[s]").astype(np.int64)
    offsets = offset_seconds(zone, grid)
    changes = np.flatnonzero(np.diff(offsets))
    before, after = grid[changes], grid[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        changed = offset_seconds(zone, middle) != offsets[changes]
        before, after = np.where(changed, before, middle), np.where(changed, middle, after)
    return offsets[0], after, np.diff(offsets)[changes]


def parts(times: Value) -> dict[str, Value]:
    """As `dates.split`. Years start in March here, so that a leap day comes last."""
    day = (times / DAY).floor()
    minutes = ((times - day * DAY) / (60 * SECOND)).floor()
    hours, minute = _divided(minutes, 60)
    # Counted in quarters of a day, each century and each year is equally long.
    in_century = (_divided(day * 4 + (719_468 * 4 + 3), 146_097)[1] / 4).floor()
    in_year = (_divided(in_century * 4 + 3, 1461)[1] / 4).floor()
    month, in_month = _divided(in_year * 5 + 2, 153)
    return {
        "days": times / DAY,
        "month": _divided(month + 2, 12)[1] + 1,
        "day": (in_month / 5).floor() + 1,
        "weekday": _divided(day + 3, 7)[1],
        "hour": hours + minute / 60,
    }


def _divided(whole: Value, by: int) -> tuple[Value, Value]:
    quotient = (whole / by).floor()
    return quotient, whole - quotient * by
