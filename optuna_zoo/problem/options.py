"""The options that decide what a trial's score means."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Options:
    """Those of `tune` that shape the problem, as the user gave them."""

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
