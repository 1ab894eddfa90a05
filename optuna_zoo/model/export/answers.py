"""What an estimator gives in a graph."""

from dataclasses import dataclass

import numpy as np

from optuna_zoo.model.export.graph import Value, joined


@dataclass(frozen=True)
class Answers:
    """Each is a matrix with a row for each record, or None if the estimator has no such method.

    Attributes:
        amounts: A regressor's predictions.
        shares: A classifier's probabilities.
        margins: Its `decision_function`, with a column for each class, even if there are two.
        votes: The largest is the predicted class. Default: the shares, or else the margins.
    """

    amounts: Value | None = None
    shares: Value | None = None
    margins: Value | None = None
    votes: Value | None = None

    @property
    def best(self) -> Value:
        """The place of the predicted class."""
        votes = self.votes or self.shares or self.margins
        assert votes is not None
        return votes.argmax()


def for_each_class(margins: Value, n_classes: int) -> Value:
    """Of two classes, the first has the negative of the second's margin."""
    return margins * np.array([-1.0, 1.0]) if n_classes == 2 else margins


def with_complement(second: Value) -> Value:
    return joined([1 - second, second])


def from_logits(logits: Value, n_classes: int, each_alone: bool = False) -> Value:
    """Return probabilities. With `each_alone`, each class was fitted against the rest."""
    if n_classes == 2:
        return with_complement(logits.sigmoid())
    return logits.sigmoid().shares() if each_alone else logits.softmax()
