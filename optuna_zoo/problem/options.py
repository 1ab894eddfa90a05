"""The options that decide what a trial's score means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Options:
    """Those of `tune` that shape the problem, as the user gave them.

    Attributes:
        scoring: The score or the goals that are optimised.
        score_name: The key of that score, if it was picked from several with `refit`.
        reported: The other scores of those, by name.
    """

    task: str | None = None
    scoring: Any = None
    cv: Any = None
    test_size: float | None = None
    space: Any = None
    preprocess: bool | Literal["plain", "search"] = True
    columns: Any = None
    anomaly_label: Any = None
    contamination: float | None = None
    unlabeled: Any = None
    threshold: float | Literal["auto"] | None = "auto"
    pos_label: Any = None
    final_rows: Literal["train", "all"] = "train"
    return_train_score: bool = False
    score_name: str | None = None
    reported: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.final_rows not in ("train", "all"):
            raise ValueError(f"final_rows must be 'train' or 'all', not {self.final_rows!r}.")
