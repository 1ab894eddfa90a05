"""Turns the probabilities or margins of a two-class model into labels."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.target import positive_class
from optuna_zoo.model.output.base import OutOfFold, OutputStep


@dataclass(frozen=True)
class Cut(OutputStep):
    """Predicts `pos_label` where its probability, or else its margin, is at least `threshold`.

    Args:
        tune: Returns the best cut on the positive class's share. It is not asked if the model has a cut.
    """

    threshold: float | None = None
    pos_label: Hashable = None
    tune: Callable[[OutOfFold], float] | None = None

    def fit(self, model: Estimator, oof: OutOfFold) -> Self | None:
        if model.threshold is not None:
            return replace(self, threshold=model.threshold)
        if self.tune is None or not oof.folds:
            return None
        if hasattr(model, "predict_proba"):
            return replace(self, threshold=self.tune(oof))
        has_margins = hasattr(model, "decision_function")
        return replace(self, threshold=model.margin_at(self.tune(oof))) if has_margins else None

    def add_to(self, model: Estimator) -> None:
        model.threshold, model.pos_label = self.threshold, self.pos_label

    def labels(self, model: Estimator, X: Table, **params: Any) -> np.ndarray:
        classes = model.classes_
        if len(classes) != 2:
            raise ValueError(f"threshold is for two classes, but there are {len(classes)}.")
        positive = positive_class(classes, self.pos_label)
        if (scores := positive_score(model, X, positive, **params)) is None:
            raise ValueError("threshold needs a model that has predict_proba or decision_function.")
        place = list(classes).index(positive)
        return classes[np.where(scores >= self.threshold, place, 1 - place)]

    def note(self, model: Estimator, oof: OutOfFold) -> str:
        label = self.pos_label.item() if isinstance(self.pos_label, np.generic) else self.pos_label
        what = "probability" if hasattr(model, "predict_proba") else "margin"
        how = " Each fold was scored at the cut that suits the others." if self.tune else ""
        return f"predict says {label!r} where its {what} is at least {self.threshold:.3g}.{how}"


def positive_score(model: Estimator, X: Table, positive: Hashable, **params: Any) -> np.ndarray | None:
    """Return a two-class model's probability of `positive`, or else its margin. None if it has neither."""
    place = list(model.classes_).index(positive)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X, **params)[:, place]
    if hasattr(model, "decision_function"):
        return model.decision_function(X, **params) * (1 if place else -1)
    return None
