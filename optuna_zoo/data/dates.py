"""Dates as people type them, and the numbers that a model gets from a date."""

import datetime
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

Zone = datetime.tzinfo | str | None
DAY = np.timedelta64(1, "D")
PARTS = ("days", "month", "day", "weekday", "hour")

_TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p"]
_ZONED_TIMES = ["%H:%M:%S %z", "%H:%M:%S%z", "%H:%M %z", "%H:%M:%S %Z"]
_ENDINGS = ["", *(gap + time for gap in (" ", ", ") for time in _TIMES + _ZONED_TIMES)]
_DAY_FIRST = [f"%d{gap}%m{gap}{year}" for year in ("%Y", "%y") for gap in "/.-"]
_MONTH_FIRST = [f"%m{gap}%d{gap}{year}" for year in ("%Y", "%y") for gap in "/.-"]
_NAMED = [
    *("%d {} %Y", "%d-{}-%Y", "%d-{}-%y", "%d {} %y", "%d/{}/%Y", "%d{}%Y", "%d. {} %Y", "%d {}, %Y"),
    *("{} %d, %Y", "{} %d %Y", "{}. %d, %Y", "{}-%d-%Y", "%Y-{}-%d", "{} %Y", "{}-%Y", "{}-%y"),
    *("%a, %d {} %Y", "%A, %d {} %Y", "%a, {} %d, %Y", "%A, {} %d, %Y", "%a {} %d %H:%M:%S %z %Y"),
]
_ONE_READING = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y-%m", "%Y/%m", "%m/%Y"),
    *(form.format(month) for form in _NAMED for month in ("%b", "%B")),
    *_TIMES,
]
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:1[6-9]|2[01]|99)\d\d"
# A quick sieve. Short years need padding after dots and dashes, which sets dates apart from versions.
_DATE_LIKE = re.compile(
    rf"(?:\d{{4}}-\d\d-\d\d|{_YEAR}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|{_YEAR}[-/]\d\d|\d\d/{_YEAR}|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"
    rf"|(?:[a-z]+,? )?(?:\d{{1,4}}\.?[-/ ]?)?{_MONTH},?[-/ ]?\d[-\d, ]*)(?:,?[ T]\d[\d:.]*[-+:\w ]{{0,12}})?",
    re.IGNORECASE,
)
_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=\b[Ss]ep)t\b")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_OFFSET = re.compile(r":\d\d(?:\.\d+)?\s?(?:Z|[+-]\d\d(?::?\d\d)?)$")
_MOST_MISSES = 5  # Cells in no known format that are tried before the rest are given up.


def _tidy(texts: Sequence[str]) -> list[str]:
    """Without what no format can say: the endings of "3rd" and "Sept"."""
    return [_ENDING.sub("", text) if "t" in text or "d" in text else text for text in texts]


def look_like_dates(texts: Sequence[str]) -> np.ndarray:
    return np.array([_DATE_LIKE.fullmatch(text) is not None for text in _tidy(texts)], dtype=bool)


def parse(texts: Sequence[str], formats: Sequence[str], zone: Zone) -> np.ndarray:
    """Wall-clock times in `zone`; NaT where the text is in none of `formats`, nor ISO 8601.

    Any time of day may follow a format that has none.
    """
    cells = np.array(_tidy(texts), dtype=object)
    times = np.full(len(cells), "NaT", dtype="datetime64[us]")
    left = np.flatnonzero(cells != "")
    forms = [form + end for end in _ENDINGS for form in formats if not (end and "%M" in form)]
    for form in [*formats, "ISO8601", *forms[len(formats) :]]:
        if not len(left):
            break
        if form == "ISO8601":
            tried = left[[_ISO.match(cell) is not None for cell in cells[left]]]
            zoned = np.array([_OFFSET.search(cell) is not None for cell in cells[tried]], dtype=bool)
        else:
            tried = left
            zoned = np.full(len(tried), "%z" in form.lower())
        read = pd.to_datetime(cells[tried], format=form, errors="coerce", utc=True)
        times[tried] = read.tz_localize(None).as_unit("us")
        if zone is not None and zoned.any():
            times[tried[zoned]] = wall_clock(read[zoned], zone)
        left = left[np.isnat(times[left])]
    return times


def wall_clock(times: pd.DatetimeIndex, zone: Zone) -> np.ndarray:
    if times.tz is not None:
        times = times.tz_convert(zone or "UTC").tz_localize(None)
    return times.to_numpy().astype("datetime64[us]")


def find_formats(texts: Sequence[str], name: Hashable) -> tuple[str, ...]:
    """The formats that read most of these distinct texts. It is an error if day and month can be swapped."""
    cells = np.array(_tidy(texts), dtype=object)
    cells = cells[look_like_dates(texts)]
    shared, times = _cover(cells[np.isnat(parse(list(cells), (), None))], _ONE_READING)
    cells = np.array([cell for cell, time in times.items() if np.isnat(time)], dtype=object)
    day_first, by_day = _cover(cells, _DAY_FIRST)
    month_first, by_month = _cover(cells, _MONTH_FIRST)
    only_day = [cell for cell in cells if np.isnat(by_month[cell]) and not np.isnat(by_day[cell])]
    only_month = [cell for cell in cells if np.isnat(by_day[cell]) and not np.isnat(by_month[cell])]
    if only_day and only_month:
        raise ValueError(
            f"Column {name!r} mixes two orders of day and month: {only_day[0]!r} and {only_month[0]!r}. "
            f"Convert it with pd.to_datetime, or pass columns={{{name!r}: 'category'}}."
        )
    if only_day or only_month:
        return shared + (day_first if only_day else month_first)
    if unclear := [cell for cell in cells if not np.isnat(by_day[cell]) and by_day[cell] != by_month[cell]]:
        raise ValueError(
            f"Column {name!r} fits two readings: in {unclear[0]!r}, the day or the month may come first. "
            f"Pass columns={{{name!r}: {day_first[0]!r}}} or columns={{{name!r}: {month_first[0]!r}}}."
        )
    return shared + day_first


def _cover(cells: np.ndarray, candidates: list[str]) -> tuple[tuple[str, ...], dict[str, np.datetime64]]:
    """The candidates that are needed to read the cells, and what each cell is then."""
    formats: list[str] = []
    times = np.full(len(cells), "NaT", dtype="datetime64[us]")
    left = np.arange(len(cells))
    for miss in range(_MOST_MISSES):
        while len(left):
            example = cells[left[len(left) * miss // _MOST_MISSES]]
            form = next((form for form in candidates if form not in formats and _fits(example, form)), None)
            if form is None:
                break
            formats.append(form)
            times[left] = parse(list(cells[left]), [form], None)
            left = left[np.isnat(times[left])]
    return tuple(formats), dict(zip(cells, times, strict=True))


def _fits(text: str, form: str) -> bool:
    """Whether the text has the format's shape, valid or not: 03/31/2024 has that of "%d/%m/%Y"."""
    fields = {"Y": r"\d{4}", "y": r"\d\d", "z": r"\S+", "f": r"\d+", "b": "[a-z]{3}", "a": "[a-z]{3}"}
    fields |= dict.fromkeys("BAp", "[a-z]+")
    shape = re.sub(r"%(\w)", lambda field: fields.get(field[1], r"\d\d?"), re.escape(form))
    time = "" if "%M" in form else r"(,? \d\d?:.*)?"
    return re.fullmatch(shape + time, text, re.IGNORECASE) is not None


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
