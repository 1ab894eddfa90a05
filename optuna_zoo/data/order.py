"""The order of rows in time."""

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import some


def time_ranks(times: np.ndarray) -> np.ndarray:
    """Each row's rank among the distinct times, which are numbers, dates or the text of either."""
    codes, distinct = pd.factorize(times)
    if any(isinstance(value, str) for value in distinct):
        ranks = _text_ranks(pd.Series(distinct).astype(str).str.strip())
    else:
        ranks = _ranks(pd.Series(distinct))
    return ranks[codes]


def _ranks(values: pd.Series) -> np.ndarray:
    return pd.factorize(values, sort=True)[0]


def _text_ranks(text: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.notna().all():
        return _ranks(numbers)
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    if dates.notna().all():
        return _ranks(dates)
    with no_warnings():
        formats = {guess_datetime_format(v, dayfirst=first) for v in text[:20] for first in (False, True)}
    readings = [
        pd.to_datetime(text, format=form, errors="coerce", utc=True)
        for form in filter(None, formats)
        if not form.startswith(("%Y-%d", "%Y/%d", "%Y.%d"))
    ]
    orders = [_ranks(dates) for dates in readings if dates.notna().all()]
    if orders and all(np.array_equal(order, orders[0]) for order in orders):
        return orders[0]
    cause = "may have the day or the month first" if orders else "is neither numbers nor dates of one format"
    raise ValueError(
        f"time holds text such as {some(text[:2].tolist(), 2)}, which {cause}. "
        "Convert it with pandas.to_datetime(..., format=...)."
    )
