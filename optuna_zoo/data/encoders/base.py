"""What every encoder is, and the target as encoders see it."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

import numpy as np

from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

Folds = list[tuple[np.ndarray, np.ndarray]]
_FOLDS = 5


class Target:
    """The training rows' target, and the splits that keep each row from seeing its own."""

    def __init__(self, y: np.ndarray, classifies: bool, inner: InnerSplitter) -> None:
        self.y = y
        self.classifies = classifies
        self.inner = inner

    @cached_property
    def values(self) -> np.ndarray:
        """One column of standardised amounts or of 0 and 1, or a column of 0 and 1 for each class."""
        if not self.classifies:
            return ((self.y - self.y.mean()) / (self.y.std() or 1.0))[:, None]
        classes, codes = np.unique(self.y, return_inverse=True)
        shown = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
        return (codes[:, None] == shown).astype(np.float64)

    @cached_property
    def centred(self) -> np.ndarray:
        return self.values - self.values.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """Means are scaled by this. By their own spread, a useless column's noise would be blown up."""
        spread = self.values.std(axis=0)
        return np.where(spread > 0, spread, 1.0)

    @cached_property
    def folds(self) -> Folds:
        return self.inner.folds(len(self.y), _FOLDS)

    @cached_property
    def key(self) -> Hashable:
        """The same for one target in any coding or unit, and another after a log or a power."""
        return self.classifies, hash((self.values.round(4) + 0.0).tobytes())

    def names(self, source: str, what: str) -> list[str]:
        """A name for each column of `values`."""
        width = self.values.shape[1]
        return (
            [f"{source} ({what} of class {k})" for k in range(width)] if width > 1 else [f"{source} ({what})"]
        )


@dataclass(eq=False)
class Encoder:
    """Turns some of the user's columns into a block of the model's. Its fields are its settings.

    Attributes:
        needs_scaling: The block holds amounts in their own units, perhaps with gaps.
        features: The block's columns.
        offset, scale: Where the encoder scales its block itself: `output = (value - offset) / scale`.
    """

    needs_scaling: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.features: list[Feature] = []
        self.offset: np.ndarray | float = 0.0
        self.scale: np.ndarray | float = 1.0

    @property
    def key(self) -> tuple[object, ...]:
        return type(self), *(getattr(self, setting.name) for setting in fields(self))

    def __getstate__(self) -> dict[str, object]:
        """Private attributes are tables that speed up `transform`, and are made again when needed."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def fit(self, cells: Cells) -> None:
        raise NotImplementedError

    def transform(self, cells: Cells) -> np.ndarray:
        raise NotImplementedError


class SupervisedEncoder(Encoder):
    """An encoder that learns from the target. Training rows get values learned from other rows alone."""

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        """Fit, and give the training rows' block."""
        raise NotImplementedError
