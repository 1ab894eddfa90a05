"""Finds the format of a column of typed dates."""

import datetime
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from optuna_zoo.data import dates
from optuna_zoo.data.dates import DateFormat

_DAY_FIRST = [f"%d{gap}%m{gap}{year}" for year in ("%Y", "%y") for gap in "/.-"]
_MONTH_FIRST = [f"%m{gap}%d{gap}{year}" for year in ("%Y", "%y") for gap in "/.-"]
_YEAR_FIRST = [f"%y{gap}%m{gap}%d" for gap in "/.-"]
_NAMED = [
    *("%d {} %Y", "%d-{}-%Y", "%d-{}-%y", "%d {} %y", "%d/{}/%Y", "%d{}%Y", "%d. {} %Y", "%d {}, %Y"),
    *("{} %d, %Y", "{} %d %Y", "{}. %d, %Y", "{}-%d-%Y", "%Y-{}-%d", "{} %Y", "{}-%Y", "{}-%y"),
    *("%a, %d {} %Y", "%A, %d {} %Y", "%a, {} %d, %Y", "%A, {} %d, %Y", "%a {} %d %H:%M:%S %Y"),
]
_ONE_READING = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y%m%d"),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y"),
    *(form.format(month) for form in _NAMED for month in ("%b", "%B")),
    *dates.TIMES,
]
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?:1[6-9]|2[01]|99)\d\d"
_MONTH_DOT_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(?:19|20)\d\d")
# A quick sieve. Short years need padding after dots and dashes, which sets dates apart from versions.
_DATE_LIKE = re.compile(
    rf"(?:\d{{4}}-\d\d-\d\d|{_YEAR}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|{_YEAR}[-/]\d\d|\d\d[-/]{_YEAR}|\d{{8}}(?=T\d| \d\d:)"
    r"|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"
    rf"|(?:[a-z]+,? )?(?:\d{{1,4}}\.?[-/ ]?)?{_MONTH},?[-/ ]?\d[-\d, ]*)(?:,?[ T]\d[\d:.]*[-+:\w ]{{0,12}})?",
    re.IGNORECASE,
)
_MOST_MISSES = 5  # Cells in no known format that are tried before the rest are given up.
_SPAN_RATIO = 3  # Days that are misread as years spread over many more years than the true ones do.
_YEARS_AHEAD = 2  # Two-digit years that start later than this from now lie in the last century.
_LEAST_GAP = 5  # Years with no date that show where a column's hundred years begin.


def look_like_dates(texts: Sequence[str]) -> np.ndarray:
    like = np.array([_DATE_LIKE.fullmatch(dates.without_zone(text)[0]) is not None for text in texts], bool)
    return like | are_months(texts)


def are_months(texts: Sequence[str]) -> np.ndarray:
    """Which cells are written like `03.2021`. None are, if they could as well be close decimal numbers."""
    months = [match and match[1] for match in map(_MONTH_DOT_YEAR.fullmatch, texts)]
    seen = set(filter(None, months))
    return np.array(months, dtype=bool) & (len(seen) > 2 or any(month[0] == "0" for month in seen))


def find_format(texts: Sequence[str], name: Hashable, earlier: DateFormat) -> DateFormat:
    """The format that reads most of these distinct texts. It is an error if several do.

    The format of an `earlier` fit settles that.
    """
    first, *others = found = fitting_formats(texts, name)
    if not others:
        return first
    for each in found:
        if each.patterns[-1] in earlier.patterns:
            return each
    readings = [each.parse(texts)["value"] for each in found[:2]]
    example = texts[np.flatnonzero((readings[0] != readings[1]) & ~np.isnat(readings[0]))[0]]
    entries = " or ".join(f"columns={{{name!r}: {each.patterns[-1]!r}}}" for each in found)
    fields = (
        "the year or the day" if any("%y" in f.patterns[-1][:2] for f in found) else "the day or the month"
    )
    raise ValueError(
        f"Column {name!r} fits two readings: in {example!r}, {fields} may come first. Pass {entries}."
    )


def fitting_formats(texts: Sequence[str], name: Hashable) -> list[DateFormat]:
    """The formats that read most of these distinct texts, each in its own way."""
    cells = np.array([dates.without_zone(text)[0] for text in texts], dtype=object)[look_like_dates(texts)]
    cells = cells[np.isnat(DateFormat().parse(list(cells))["value"])]
    shared, times = _cover(cells, _ONE_READING)
    cells = cells[np.isnat(times)]
    covers = [_cover(cells, order) for order in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST)]
    by_day, by_month, by_year = (~np.isnat(times) for _, times in covers)
    most = max(by_day.sum(), by_month.sum(), by_year.sum())
    if by_year.sum() < most and (by_day & ~by_month).any() and (by_month & ~by_day).any():
        raise ValueError(
            f"Column {name!r} mixes two orders of day and month: {cells[by_day & ~by_month][0]!r} and "
            f"{cells[by_month & ~by_day][0]!r}. Convert it with pd.to_datetime, or pass "
            f"columns={{{name!r}: 'category'}}."
        )
    if not most:
        return [with_details(shared, texts)]
    year_last = [cover for cover in covers[:2] if (~np.isnat(cover[1])).sum() == most]
    year_first = covers[2:] if by_year.sum() == most else []
    if year_last and year_first:
        last, first = (min(_years_spanned(times) for _, times in side) for side in (year_last, year_first))
        year_last = [] if last > _SPAN_RATIO * first else year_last
        year_first = [] if first > _SPAN_RATIO * last or first == 1 == last else year_first
    distinct = {times.tobytes(): patterns for patterns, times in reversed(year_last + year_first)}
    return [with_details(shared + patterns, texts) for patterns in reversed(distinct.values())]


def with_details(patterns: tuple[str, ...], texts: Sequence[str]) -> DateFormat:
    """The format of these patterns, with the century and the time zone that the texts show."""
    zones = Counter(dates.without_zone(text)[1] for text in texts)
    offsets = tuple(zone for zone, _ in zones.most_common() if dates.is_offset(zone))
    found = DateFormat(patterns, zone=dates.as_zone(offsets[0]) if offsets else None, offsets=offsets)
    if not any("%y" in pattern for pattern in patterns):
        return found
    usual, shifted = (replace(found, first_year=year).parse(texts)["value"] for year in (2000, 1900))
    short = np.unique(dates.years(usual[(usual != shifted) & ~np.isnat(usual)]) % 100)
    return replace(found, first_year=_first_year(short)) if len(short) else found


def _first_year(short: np.ndarray) -> int:
    """Where to cut the circle of these sorted two-digit years: in its widest gap, or else after this year."""
    now = datetime.date.today().year
    gaps = np.diff(short, append=short[0] + 100)
    widest = int(gaps.argmax())
    if gaps[widest] < _LEAST_GAP:
        return now - 99
    first, last = int(short[(widest + 1) % len(short)]), int(short[widest])
    is_past = first > last or 2000 + first > now + _YEARS_AHEAD or 2000 + last > now + 50
    return (1900 if is_past else 2000) + first - int(gaps[widest]) // 2


def _years_spanned(times: np.ndarray) -> int:
    return int(np.ptp(dates.years(times[~np.isnat(times)]))) + 1


def _cover(cells: np.ndarray, candidates: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The candidates that are needed to read the cells, and what each cell is then."""
    patterns: list[str] = []
    times = np.full(len(cells), "NaT", dtype="datetime64[us]")
    left = np.arange(len(cells))
    for miss in range(_MOST_MISSES):
        while len(left):
            example = cells[left[len(left) * miss // _MOST_MISSES]]
            pattern = next((p for p in candidates if p not in patterns and _fits(example, p)), None)
            if pattern is None:
                break
            patterns.append(pattern)
            times[left] = DateFormat((pattern,)).parse(list(cells[left]))["value"]
            left = left[np.isnat(times[left])]
    return tuple(patterns), times


def _fits(text: str, pattern: str) -> bool:
    """Whether the text has the pattern's shape, valid or not: 03/31/2024 has that of "%d/%m/%Y"."""
    fields = {"Y": r"\d{4}", "y": r"\d\d", "f": r"\d+", "b": "[a-z]{3}", "a": "[a-z]{3}"}
    fields |= dict.fromkeys("BAp", "[a-z]+")
    shape = re.sub(r"%(\w)", lambda field: fields.get(field[1], r"\d\d?"), re.escape(pattern))
    time = "" if "%M" in pattern else r"(,? \d\d?:.*)?"
    return re.fullmatch(shape + time, text, re.IGNORECASE) is not None
