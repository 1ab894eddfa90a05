"""The options that decide what a trial's score means."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from optuna_zoo._types import CV, ScorerLike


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


_DERIVED = ("score_name", "reported", "default_folds", "own_score")
# The options that `tune` and `Objective` take under these names.
DEFAULTS = {name: default for name, default in vars(Options()).items() if name not in _DERIVED}
