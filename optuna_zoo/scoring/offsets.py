"""Offsets that a booster was trained on top of, added to its answers so that they can be scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from optuna_zoo._types import Estimator, Table
from optuna_zoo.model.output.cut import Cut
from optuna_zoo.model.output.links import Link


@dataclass(frozen=True)
class Offsets:
    """A margin for each row of the search, or one for each row and class, on the scale of `link`."""

    values: np.ndarray
    link: Link

    def added_to(self, estimator: Estimator, rows: np.ndarray) -> "WithOffsets":
        return WithOffsets(estimator, self.values[rows], self.link)


class WithOffsets:
    """A fitted model that answers about the rows which `offsets` belong to. All else is the model's."""

    def __init__(self, estimator: Estimator, offsets: np.ndarray, link: Link) -> None:
        self._estimator, self._offsets, self._link = estimator, offsets, link

    def predict(self, X: Table) -> np.ndarray:
        if is_classifier(self._estimator):
            if (threshold := getattr(self._estimator, "threshold", None)) is not None:
                return Cut(threshold, self._estimator.pos_label_).labels(self, X)
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        answers = self._estimator.predict(X)
        offsets = self._offsets[:, None] if answers.ndim > self._offsets.ndim else self._offsets
        if self._link == "logit":
            return special.expit(special.logit(answers) + offsets)
        return answers * np.exp(offsets) if self._link == "log" else answers + offsets

    @available_if(lambda self: hasattr(self._estimator, "predict_proba"))
    def predict_proba(self, X: Table) -> np.ndarray:
        return special.softmax(self._margins(X), axis=1)

    @available_if(lambda self: hasattr(self._estimator, "decision_function"))
    def decision_function(self, X: Table) -> np.ndarray:
        return self._estimator.decision_function(X) + self._offsets

    def _margins(self, X: Table) -> np.ndarray:
        offsets = self._offsets
        if offsets.ndim == 1:  # Of two classes, it is the second's.
            offsets = np.column_stack([np.zeros_like(offsets), offsets])
        return np.log(self._estimator.predict_proba(X).clip(np.finfo(float).tiny)) + offsets

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._estimator, name)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._estimator)
