"""Wording that error messages and summaries share."""

import difflib
from collections.abc import Iterable


def nearest(name: object, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `name` most looks like, if any does."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence to append to an "unknown name" error."""
    names = sorted(known)
    match = nearest(name, names)
    return f"Did you mean {match!r}?" if match else f"Choose from {some(names, 40)}."


def some(items: Iterable[object], most: int = 6) -> str:
    """The first few items, quoted, and a count of the rest."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def number(value: float, digits: int) -> str:
    """At least `digits` significant digits, with no exponent for everyday large values."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def numbered(names: list[str]) -> list[str]:
    """A name that comes again becomes "name #2"."""
    return [f"{name} #{n}" if (n := names[: i + 1].count(name)) > 1 else name for i, name in enumerate(names)]
