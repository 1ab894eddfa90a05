"""Stored answers in the shape of an estimator, for a scorer to ask."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from optuna_zoo.estimators.prepared import with_task


class Replay(BaseEstimator):
    """`outputs` holds the answer for each method's name. A regressor has no `classes`."""

    def __init__(self, outputs: dict[str, np.ndarray], classes: Any) -> None:
        self.outputs, self.classes, self.classes_ = outputs, classes, classes
        for method, output in outputs.items():
            setattr(self, method, _answering(method, output))

    def __sklearn_tags__(self) -> Tags:
        return with_task(
            super().__sklearn_tags__(), "regression" if self.classes is None else "classification"
        )


def _answering(method: str, output: np.ndarray) -> Callable[[Any], np.ndarray]:
    def answer(X: Any) -> np.ndarray:
        return output

    answer.__name__ = method
    return answer
