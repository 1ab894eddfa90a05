"""A model's answers for some rows, with what they are held against."""

from dataclasses import dataclass

import numpy as np

from optuna_zoo._types import Table
from optuna_zoo.data.table import take


@dataclass(frozen=True)
class Answers:
    """What a model said about some rows, through the method that the scorer asks for.

    Attributes:
        X: The rows, where the scorer may read them, as a cost for each row does.
    """

    output: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    X: "Table | None" = None

    def part(self, rows: np.ndarray) -> "Answers":
        return Answers(self.output[rows], self.y[rows], take(self.weights, rows), take(self.X, rows))
