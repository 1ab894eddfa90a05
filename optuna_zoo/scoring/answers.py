"""A model's answers for some rows, with what they are held against."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from optuna_zoo._types import ReadOnlyParams, Table
from optuna_zoo.data.dataset import cut_params
from optuna_zoo.data.table import take


@dataclass(frozen=True)
class Answers:
    """What a model said about some rows, through the method that the scorer asks for.

    Attributes:
        X: The rows, where the scorer may read them, as a cost for each row does.
        params: The metadata that scorers ask for, by the user's names.
    """

    output: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    X: "Table | None" = None
    params: ReadOnlyParams = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """One after the other, without their `X` and `params`."""
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(
            np.concatenate([part.output for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate(weights) if weights else None,
        )

    def part(self, rows: np.ndarray) -> "Answers":
        params = cut_params(self.params, rows, len(self.y))
        return Answers(self.output[rows], self.y[rows], take(self.weights, rows), take(self.X, rows), params)
