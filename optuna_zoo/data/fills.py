"""Values that stand for "none": a fill value such as -9999, or a date such as 9999-12-31."""

import math
import re

import numpy as np

_FILL_GAP = 1000  # A fill value is this many times as large as any measurement.
_NINES_GAP = 10  # The same, for one that is written like 9999, 998 or 888.
_NEW_FILL_GAP = 1e6  # The same, for one that was not seen at fit.
_FEW_VALUES = 20  # Among so few, 999.99 is a price.
_MOST_FILLS = 3
_DATE_GAP = 3  # A placeholder lies this many times the other dates' span away from them.
_LEAST_DAYS_AWAY = 30 * 365
_NEW_DAYS_AWAY = 500 * 365  # For a placeholder that was not seen at fit.


def number_limits(ordered: np.ndarray) -> tuple[float, float | None]:
    """For sorted numbers: the magnitude at which fill values begin, and their edge if there are any."""
    largest = float(max(-ordered[0], ordered[-1]))
    limit, edge = largest * _NEW_FILL_GAP or math.inf, None
    for _ in range(_MOST_FILLS):
        ordered = ordered[ordered.searchsorted(-largest, "right") : ordered.searchsorted(largest)]
        if not len(ordered) or ordered[0] == ordered[-1]:
            break
        below = float(max(-ordered[0], ordered[-1]))
        nines = re.fullmatch(r"(?:9{2,}[6-9]|7{3,}|8{3,})(\.9+)?", f"{largest:.12g}")
        is_nines = nines and (not nines[1] or np.count_nonzero(np.diff(ordered)) > _FEW_VALUES)
        if largest / (_NINES_GAP if is_nines else _FILL_GAP) > below:
            limit, edge = min(0.999 * largest, below * _NEW_FILL_GAP), below * _NINES_GAP
        largest = below
    return limit, edge


def date_span(days: np.ndarray) -> tuple[float, float]:
    """For sorted distinct days: the bounds that real dates lie within, and placeholders outside."""
    most = min(_MOST_FILLS, max(len(days) - 2, 0) // 2)
    for n_fills in range(2 * most, 0, -1):
        for early in range(max(n_fills - most, 0), min(n_fills, most) + 1):
            late = len(days) - (n_fills - early)
            first, last = days[early], days[late - 1]
            reach = max(_DATE_GAP * (last - first), _LEAST_DAYS_AWAY)
            if (days[:early] < first - reach).all() and (days[late:] > last + reach).all():
                low = days[early - 1] + 1 if early else -math.inf
                high = days[late] - 1 if late < len(days) else math.inf
                return float(max(low, first - _NEW_DAYS_AWAY)), float(min(high, last + _NEW_DAYS_AWAY))
    return float(days[0] - _NEW_DAYS_AWAY), float(days[-1] + _NEW_DAYS_AWAY)
