"""Reads dates in a known format, and gives the numbers that a model gets from a date."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from optuna_zoo.data.cells import LONGEST_VALUE, parsed_cells

Zone = datetime.tzinfo | str | None
DAY = np.timedelta64(1, "D")
PARTS = ("days", "month", "day", "weekday", "hour")
TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p"]

_ENDINGS = [gap + time for gap in (" ", ", ") for time in TIMES]
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=\b[Ss]ep)t\b")
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T\d")
_ZONE = re.compile(
    r"(?P<time>\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?|T\d{4,6}) ?"
    r"(?:(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>[01]\d):?(?P<minutes>[0-5]\d)?|Z|UTC|GMT|(?P<name>[A-Z]{3,5}))"
    r"(?= \d{4}$|$)"
)
_OFFSET = re.compile(r"[+-]\d\d:\d\d")


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its dates. ISO 8601 is always read.

    Attributes:
        patterns: As for `strptime`. Any time of day and any time zone may follow.
        first_year: A year of two digits is one of the hundred that start here.
        zone: The time zone in which dates are read. Default: UTC.
        offsets: The offsets from UTC that cells had at fit. Such a cell keeps its own wall clock.
    """

    patterns: tuple[str, ...] = ()
    first_year: int = 1969
    zone: Zone = None
    offsets: tuple[str, ...] = ()

    def parse(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's wall-clock time, with its zone left over. Text that is no date is left over whole."""
        pairs = np.array([without_zone(text) for text in texts], dtype=object).reshape(-1, 2)
        parsed = np.empty(len(texts), dtype=parsed_cells("datetime64[us]"))
        parsed["value"], parsed["leftover"] = self._times(pairs[:, 0]), pairs[:, 1]
        for offset in set(pairs[:, 1]) - set(self.offsets):
            if is_offset(offset):
                rows = pairs[:, 1] == offset
                times = pd.DatetimeIndex(parsed["value"][rows]).tz_localize(as_zone(offset))
                parsed["value"][rows] = self.wall_clock(times)
                parsed["leftover"][rows] = self.offsets[0] if self.offsets else ""
        unread = np.isnat(parsed["value"])
        parsed["leftover"][unread] = np.array(texts, dtype=object)[unread]
        return parsed

    @property
    def rival(self) -> "DateFormat":
        """The same format with the day and the month swapped."""
        swapped = (re.sub("%[dm]", lambda f: "%m" if f[0] == "%d" else "%d", each) for each in self.patterns)
        return replace(self, patterns=tuple(swapped))

    def wall_clock(self, times: pd.DatetimeIndex) -> np.ndarray:
        if times.tz is not None:
            times = times.tz_convert(self.zone or "UTC").tz_localize(None)
        return times.to_numpy().astype("datetime64[us]")

    def _times(self, cells: np.ndarray) -> np.ndarray:
        times = np.full(len(cells), "NaT", dtype="datetime64[us]")
        left = np.flatnonzero(cells != "")
        patterns = [re.sub(" ?%[zZ]|(?<=%[Sf])Z$", "", pattern) for pattern in self.patterns]
        with_time = [pattern + end for end in _ENDINGS for pattern in patterns if "%M" not in pattern]
        for pattern in [*patterns, "ISO8601", *with_time]:
            if not len(left):
                break
            tried = left[[bool(_ISO.match(cell)) for cell in cells[left]]] if pattern == "ISO8601" else left
            read = pd.to_datetime(cells[tried], format=pattern, errors="coerce", utc=True)
            times[tried] = read.tz_localize(None).as_unit("us")
            if "%y" in pattern:
                times[tried] = self._in_century(times[tried])
            left = left[np.isnat(times[left])]
        return times

    def _in_century(self, times: np.ndarray) -> np.ndarray:
        months = times.astype("datetime64[M]")
        centuries = np.where(np.isnat(times), 0, (years(times) - self.first_year) // 100)
        return (months - (1200 * centuries).astype("timedelta64[M]")) + (times - months)


def without_zone(text: str) -> tuple[str, str]:
    """The text as a pattern can read it, and its zone: an offset such as "+09:00", a name, or nothing."""
    if len(text) > LONGEST_VALUE:
        return "", ""
    if "t" in text or "d" in text:
        text = _ORDINAL.sub("", text)
    if (zone := _ZONE.search(text)) is None:
        return text, ""
    offset = f"{zone['sign'] or '+'}{zone['hours'] or '00'}:{zone['minutes'] or '00'}"
    return text[: zone.end("time")] + text[zone.end() :], zone["name"] or offset


def is_offset(zone: str) -> bool:
    return _OFFSET.fullmatch(zone) is not None


def as_zone(offset: str) -> datetime.tzinfo | None:
    return datetime.datetime.strptime(offset, "%z").tzinfo


def years(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[Y]").astype(np.int64) + 1970


def days(times: np.ndarray) -> np.ndarray:
    """Days since 1970, with NaN for a gap."""
    return (times - np.datetime64(0, "us")) / DAY


def split(times: np.ndarray) -> dict[str, np.ndarray]:
    """Each of `PARTS`, with NaN for a gap."""
    day = times.astype("datetime64[D]")
    month = times.astype("datetime64[M]")
    minutes = (times - day).astype("timedelta64[m]").astype(np.int64)
    parts = (
        days(times),
        month.astype(np.int64) % 12 + 1,
        (day - month).astype(np.int64) + 1,
        (day.astype(np.int64) + 3) % 7,  # 1970 began on a Thursday.
        minutes // 60 + minutes % 60 / 60,
    )
    gaps = np.isnat(times)
    return {name: np.where(gaps, np.nan, values) for name, values in zip(PARTS, parts, strict=True)}
