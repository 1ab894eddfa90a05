"""An output step is fitted on out-of-fold answers, and applied to new ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from optuna_zoo._types import Estimator

if TYPE_CHECKING:
    from optuna_zoo.data.dataset import Dataset

# For each fold: its validation rows, and a model's amounts or class shares for them.
Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class OutOfFold:
    """Answers about rows of `data`, each from a model that was fitted without that row.

    Attributes:
        folds: Empty if there was no time to keep the answers.
        classes: Those of `data.y`, in the order of the shares.
        lasting: The share of the fold models' overfitting that the deployed model still has.
        blended: They are means over several trials' models.
    """

    data: "Dataset"
    folds: Folds
    classes: np.ndarray | None = None
    lasting: float = 1.0
    blended: bool = False

    def joined(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the answers, the true values and the weights of all folds together."""
        rows, answers = map(np.concatenate, zip(*self.folds, strict=True))
        weights = self.data.weights
        return answers, self.data.y[rows], np.ones(len(rows)) if weights is None else weights[rows]


class OutputStep:
    """The base of the steps. Each is a frozen dataclass of plain values, so `clone` and `to_code` keep it."""

    def fit(self, model: Estimator, oof: OutOfFold) -> Self | None:
        """Return a fitted copy, or None if `model` is better off without this step."""
        raise NotImplementedError

    def apply(self, answers: np.ndarray) -> np.ndarray:
        """Return new amounts or class shares."""
        return answers

    def add_to(self, model: Estimator) -> None:
        model.output_steps = (*model.output_steps, self)

    def note(self, model: Estimator, oof: OutOfFold) -> str:
        """Return what the summary should say, given the answers that the step was fitted on."""
        return ""


def fit_output_steps(model: Estimator, steps: Iterable[OutputStep], oof: OutOfFold) -> list[str]:
    """Fit each step on the answers as the earlier ones leave them, and add it to `model`. Return notes."""
    notes = []
    for step in steps:
        if (fitted := step.fit(model, oof)) is not None:
            fitted.add_to(model)
            notes.append(fitted.note(model, oof))
            oof = replace(oof, folds=[(rows, fitted.apply(answers)) for rows, answers in oof.folds])
    return [note for note in notes if note]
