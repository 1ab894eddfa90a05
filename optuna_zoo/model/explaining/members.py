"""A deployed model as the single models inside it, and the one number of theirs that is explained."""

import copy
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from optuna_zoo._text import some
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.target import label_codes, matched


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted `PreparedModel`.

    Attributes:
        share: Its weight in the whole model.
        blends: The blends that hold it, innermost first.
    """

    model: Estimator
    share: float = 1.0
    blends: tuple[Estimator, ...] = ()

    @property
    def preparer(self) -> TablePreparer | None:
        """Its preparation, if that reads a dense table and makes all of the estimator's input from cells."""
        features = self.model.features_
        return features if type(features) is TablePreparer and not features.schema_.sparse else None

    def for_prepared_rows(self) -> Estimator:
        """Return a shallow copy of the model that takes what its preparation gives."""
        twin = copy.copy(self.model)
        twin.features_ = AsGiven()
        twin.features_.names_ = None
        return twin


def members_of(model: Estimator, share: float = 1.0, blends: tuple[Estimator, ...] = ()) -> Iterator[Member]:
    if not is_blend(model):
        yield Member(model, share, blends)
        return
    for each, weight in zip(model.estimators_, model.weights, strict=True):
        yield from members_of(each, share * weight / sum(model.weights), (model, *blends))


def schemas_of(model: Estimator) -> list[Schema | None]:
    """Return how each member reads a dense table. None stands for one that takes it as it is."""
    preparers = [member.model.features_ for member in members_of(model)]
    return [p.schema_ if isinstance(p, TablePreparer) and not p.schema_.sparse else None for p in preparers]


def used_places(model: Estimator, width: int) -> list[int]:
    """Return the places of the columns that any member reads."""
    return sorted(
        {p for schema in schemas_of(model) for p in (schema.used_places if schema else range(width))}
    )


def is_blend(model: Estimator) -> bool:
    """A single model passes on the `estimators_` of a forest, so `hasattr` cannot tell."""
    return "estimators_" in vars(model)


@dataclass(frozen=True)
class Output:
    """The number that is explained.

    Attributes:
        name: "prediction", "probability" or "margin".
        label: The class, or the place of one of several targets.
        ask: Returns a model's answers for some rows, in the form that a blend averages.
        pick: Returns the number from such answers.
    """

    name: str
    label: Hashable
    ask: Callable[[Estimator, Table], np.ndarray]
    pick: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, model: Estimator, label: Hashable) -> "Output":
        if model.target.has_classes:
            return cls._of_a_class(model, label)
        if model.target.task == "classification" and hasattr(model, "predict_proba"):
            return cls("probability", label, _last_classes, lambda answers: _one_target(answers, label))
        return cls("prediction", label, _answers, lambda answers: _one_target(answers, label))

    @classmethod
    def _of_a_class(cls, model: Estimator, label: Hashable) -> "Output":
        classes = model.classes_
        if label is None and len(classes) > 2:
            raise ValueError(f"Name the class to explain with label=, one of: {some(classes.tolist())}.")
        wanted = np.empty(1, dtype=object)
        wanted[0] = model.pos_label_ if label is None else label
        if (place := label_codes(matched(wanted, classes), classes)[0]) < 0:
            raise ValueError(f"label={label!r} is none of the classes: {some(classes.tolist())}.")
        label = classes.tolist()[place]
        if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
            return cls("probability", label, _answers, lambda shares: shares[:, place])
        if is_blend(model) and len(classes) == 2:
            return cls("margin", label, _answers, lambda shares: 2 * shares[:, place] - 1)
        return cls("margin", label, _answers if is_blend(model) else _margins, lambda each: each[:, place])


def _answers(model: Estimator, X: Table) -> np.ndarray:
    return model.answers(X)


def _margins(model: Estimator, X: Table) -> np.ndarray:
    margins = model.decision_function(X)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


def _last_classes(model: Estimator, X: Table) -> np.ndarray:
    """For each of several targets, the probability of its last class."""
    shares = model.predict_proba(X)
    return np.column_stack([each[:, -1] for each in shares]) if isinstance(shares, list) else shares


def _one_target(answers: np.ndarray, label: Hashable) -> np.ndarray:
    answers = answers.reshape(len(answers), -1)
    width = answers.shape[1]
    if width == 1 and label is not None:
        raise ValueError("label names a class or one of several targets, and this model has neither.")
    if width > 1 and not (isinstance(label, int | np.integer) and 0 <= label < width):
        raise ValueError(f"Name the target to explain by its place, from label=0 to label={width - 1}.")
    return answers[:, label if isinstance(label, int | np.integer) else 0].astype(np.float64)
