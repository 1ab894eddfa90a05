"""The options that decide what a trial's score means."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from optuna_zoo._types import CV, ScorerLike

_LIMIT_UNITS = {"latency": "seconds", "size": "bytes"}


@dataclass(frozen=True)
class Options:
    """Those of `tune` that shape the problem, as the user gave them.

    Attributes:
        scoring: The score or the goals that are optimised.
        score_name: The key of that score, if it was picked from several with `refit`.
        reported: The other scores of those, by name.
        default_folds: What a search chose for `cv=None`, if not the usual number.
        own_score: A subclass of `Objective` scores each fold itself.
    """

    task: str | None = None
    scoring: Any = None
    cv: CV = None
    test_size: float | None = None
    space: Any = None
    preprocess: bool | Literal["plain", "search"] = True
    columns: Any = None
    anomaly_label: Hashable = None
    contamination: float | None = None
    unlabeled: Hashable = None
    threshold: float | Literal["auto"] | None = "auto"
    pos_label: Hashable = None
    final_rows: Literal["train", "all"] = "train"
    export: Literal["onnx"] | None = None
    limits: Mapping[str, float] | None = None
    return_train_score: bool = False
    score_name: str | None = None
    reported: Mapping[str, ScorerLike] | None = None
    default_folds: int | None = None
    own_score: bool = False

    def __post_init__(self) -> None:
        if self.final_rows not in ("train", "all"):
            raise ValueError(f"final_rows must be 'train' or 'all', not {self.final_rows!r}.")
        if self.export not in (None, "onnx"):
            raise ValueError(f"export must be 'onnx' or None, not {self.export!r}.")
        object.__setattr__(self, "limits", _checked_limits(self.limits))


def _checked_limits(limits: object) -> dict[str, float] | None:
    """A copy in one spelling, so that equal limits give the same study."""
    if not isinstance(limits, Mapping | None):
        raise TypeError(f"limits must be a dict such as {{'latency': 0.002, 'size': 5e6}}, not {limits!r}.")
    for name, limit in (limits or {}).items():
        if name not in _LIMIT_UNITS:
            raise ValueError(f"limits takes 'latency' in seconds and 'size' in bytes, not {name!r}.")
        if isinstance(limit, bool) or not isinstance(limit, Real) or not 0 < float(limit) < math.inf:
            raise ValueError(
                f"limits[{name!r}] must be a finite number of {_LIMIT_UNITS[name]} above 0, not {limit!r}."
            )
    return {name: float(limits[name]) for name in sorted(limits)} if limits else None


_DERIVED = ("score_name", "reported", "default_folds", "own_score")
# The options that `tune` and `Objective` take under these names.
DEFAULTS = {name: default for name, default in vars(Options()).items() if name not in _DERIVED}
