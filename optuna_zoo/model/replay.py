"""Stored answers in the shape of an estimator, for a scorer to ask."""

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from optuna_zoo._types import Table
from optuna_zoo.model.base import with_task


class Replay(BaseEstimator):
    """`outputs` holds the answer for each method's name. A regressor has no `classes`.

    If the answers are for certain `rows`, a question about any others is an error.
    """

    def __init__(
        self, outputs: dict[str, np.ndarray], classes: np.ndarray | None, rows: Table | None = None
    ) -> None:
        self.outputs, self.classes, self.classes_, self.rows = outputs, classes, classes, rows
        for method, output in outputs.items():
            setattr(self, method, _answering(method, output, rows))

    def __sklearn_tags__(self) -> Tags:
        task = "regression" if self.classes is None else "classification"
        return with_task(super().__sklearn_tags__(), task)


def _answering(method: str, output: np.ndarray, rows: Table | None) -> Callable[[Table], np.ndarray]:
    def answer(X: Table) -> np.ndarray:
        if rows is not None and X is not rows:
            raise ValueError("it asks about other rows than the fold's")
        return output

    answer.__name__ = method
    return answer
