"""The target of survival: a time for each row, and whether its event was seen at that time."""

import copy
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._text import count, some

OUTCOME = np.dtype([("event", bool), ("time", np.float64)])  # As scikit-survival's models take it.
_FLOAT32 = np.finfo(np.float32)


def as_outcomes(y: np.ndarray, signed: bool = False) -> np.ndarray:
    """Return an array of `OUTCOME` records, from a column of times and one of events, in either order.

    With `signed`, `y` may also be one column in which a censored row's time is negative.
    """
    y = np.asarray(y)
    if y.dtype == OUTCOME:
        return y
    if y.dtype.names:
        y = np.column_stack([y[name] for name in y.dtype.names])
    if signed and y.ndim == 1:
        y = np.column_stack([abs(numbers := _numbers(y)), numbers > 0])
    if y.ndim != 2 or y.shape[1] != 2:
        raise ValueError(
            "For survival, y must have two columns: the time, and whether the event was seen. "
            f"Its shape is {y.shape}."
        )
    time, event = map(_numbers, y.T)
    if np.isin(time, (0, 1)).all() and not np.isin(event, (0, 1)).all():
        time, event = event, time
    if not np.isin(event, (0, 1)).all():
        raise ValueError(
            "The second column of y must be 1 or True where the event was seen, and 0 or False where the row "
            f"is censored. It holds {some(np.unique(event).tolist())}."
        )
    if (negative := time < 0).any():
        raise ValueError(
            f"y has a negative time in {count(int(negative.sum()), 'row')}, first at position "
            f"{negative.argmax()}. Count each time from the start of that row's observation."
        )
    outcomes = np.empty(len(y), OUTCOME)
    outcomes["event"], outcomes["time"] = event, time
    return outcomes


def _numbers(column: np.ndarray) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(dtype=np.float64)
    if not np.isfinite(numbers).all():
        wrong = pd.unique(column[~np.isfinite(numbers)]).tolist()
        raise ValueError(
            f"For survival, y must hold times as numbers and events as 0 or 1, not {some(wrong, 2)}."
        )
    return numbers


def check_events(outcomes: np.ndarray) -> None:
    if not outcomes["event"].any():
        raise ValueError("y has no event: every row is censored, so there is nothing to learn from.")


def has_comparable_pair(outcomes: np.ndarray) -> bool:
    """Whether some row is known to have outlasted another."""
    time, event = outcomes["time"], outcomes["event"]
    first = time[event].min(initial=np.inf)
    return bool(((time > first) | ((time == first) & ~event)).any())


def martingale_residuals(outcomes: np.ndarray) -> np.ndarray:
    """Each row's events, less those that an average row has in its time. It is high for a high risk."""
    _, when, sizes = np.unique(outcomes["time"], return_inverse=True, return_counts=True)
    at_risk = np.cumsum(sizes[::-1])[::-1]
    return outcomes["event"] - np.cumsum(np.bincount(when, outcomes["event"]) / at_risk)[when]


class SurvivalTarget(BaseEstimator):
    """Reads times and events, and turns a model's output into a risk, which is higher for sooner.

    The risk is the log of the hazard ratio under a Cox loss, and minus the log of the predicted time under
    an accelerated-failure-time loss.

    Args:
        signed: `y` may be one column in which a censored row's time is negative.

    Attributes:
        unit_: The time for each event. A booster that predicts times is trained on multiples of it.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import SurvivalTarget
        >>> SurvivalTarget().fit_transform(np.array([[5.0, 1], [7.0, 0]])).tolist()
        [(True, 5.0), (False, 7.0)]
    """

    task, has_classes, allows_gaps = "survival", False, False
    active_ = True  # The bare model cannot be fitted on the user's rows.
    predicts_time_ = exponentiates_ = False

    def __init__(self, signed: bool = False) -> None:
        self.signed = signed

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        check_events(outcomes := self.transform(y))
        self.unit_ = float(outcomes["time"].sum() / outcomes["event"].sum()) or 1.0
        return outcomes

    def transform(self, y: np.ndarray) -> np.ndarray:
        return as_outcomes(y, self.signed)

    def for_output(self, predicts_time: bool, exponentiates: bool) -> Self:
        """A copy for a model that gives the log of a time or of a hazard, or else the exponential of that."""
        twin = copy.copy(self)
        twin.predicts_time_, twin.exponentiates_ = predicts_time, exponentiates
        return twin

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        logs = np.asarray(y, dtype=np.float64)
        if self.exponentiates_:
            logs = np.log(logs.clip(_FLOAT32.tiny, _FLOAT32.max))
        return -(logs + np.log(self.unit_)) if self.predicts_time_ else logs
