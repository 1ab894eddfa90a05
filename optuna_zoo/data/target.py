"""The target: what task it sets, and how it is coded for a model."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._text import count, some

TaskName = Literal["classification", "regression", "anomaly", "reduction"]
TASKS: tuple[TaskName, ...] = ("classification", "regression", "anomaly", "reduction")


def _numeric(y: np.ndarray) -> bool:
    return y.dtype.kind in "iuf"


def infer_task(y: np.ndarray, categorical: bool) -> tuple[TaskName, str]:
    """The task that `y` alone implies, and the reason."""
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn them into numbers, or pass task='classification'.")
    if categorical or not _numeric(y):
        return "classification", "y holds labels"
    if np.any(y != np.round(y)):
        return "regression", "y holds fractions"
    distinct = len(np.unique(y))
    reason = f"y holds {count(distinct, 'whole value')}"
    if distinct > 100 or distinct > max(5, len(y) / 2):
        return "regression", reason
    if distinct <= 20:
        return "classification", reason
    raise ValueError(
        f"{reason}, which may be classes or amounts. Pass task='classification' or task='regression'."
    )


def check_classes(y: np.ndarray) -> None:
    classes = distinct_labels(y)
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}, and a classifier needs two. "
            "Check the target column and any filter on the rows."
        )
    fractions = y.dtype.kind == "f" and np.any(y != np.round(y))
    if (len(classes) > 20 and len(classes) > len(y) / 2) or (
        fractions and len(classes) > min(20, len(y) / 2)
    ):
        raise ValueError(
            f"y looks continuous, with {len(classes):,} distinct values in {len(y):,} rows, but the task is "
            "classification. Use a regressor, or pass a family name with task='regression'."
        )


def as_amounts(y: np.ndarray) -> np.ndarray:
    """A regression target as floats."""
    if y.ndim == 2:
        return np.column_stack([as_amounts(column) for column in y.T])
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations, but regression needs numbers. Convert it first.")
    amounts = pd.to_numeric(pd.Series(y), errors="coerce").to_numpy(dtype=np.float64)
    if np.isnan(amounts).any():
        labels = pd.unique(y[np.isnan(amounts)]).tolist()
        raise ValueError(
            f"The task is regression, but y holds labels such as {some(labels, 2)}. "
            "Use a classifier, or convert y to numbers."
        )
    if np.ptp(amounts) == 0:
        raise ValueError(f"y is {amounts[0]} in every row, so there is nothing to learn. Check the target.")
    return amounts


def distinct_labels(y: np.ndarray) -> np.ndarray:
    """The sorted classes; by their text when their types are mixed."""
    labels = pd.unique(y) if y.dtype == object else np.unique(y)
    try:
        return np.sort(labels)
    except TypeError:
        return labels[np.argsort([repr(label) for label in labels])]


def label_codes(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place in `classes`, or -1."""
    dtype = object if object in (y.dtype, classes.dtype) else None
    return pd.Index(classes, dtype=dtype, tupleize_cols=False).get_indexer(
        pd.Index(y, dtype=dtype, tupleize_cols=False)
    )


def ordinary_labels(classes: np.ndarray) -> bool:
    """Whether scikit-learn takes these labels as they are."""
    if classes.dtype.kind == "f":
        return bool(np.all(classes == np.round(classes)))
    return classes.dtype.kind in "biuU" or all(isinstance(label, str) for label in classes)


class LabelCoder(BaseEstimator):
    """Numbers the classes from zero for models that need it; other models get the labels themselves."""

    def __init__(self, always: bool = False) -> None:
        self.always = always

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        self.classes_ = distinct_labels(y)
        self.active_ = self.always or not ordinary_labels(self.classes_)
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return label_codes(y, self.classes_) if self.active_ else y

    def inverse_transform(self, y: Any) -> np.ndarray:
        y = np.ravel(y)  # CatBoost answers with a column.
        return self.classes_[y.astype(int)] if self.active_ else y.astype(self.classes_.dtype)


class NoTarget(BaseEstimator):
    """Passes on whatever it is given."""

    def fit_transform(self, y: Any) -> Any:
        return y

    transform = inverse_transform = fit_transform


class TargetScaler(BaseEstimator):
    """Standardises a regression target always, never, or only when its unit would defeat the model."""

    def __init__(self, when: Literal["always", "extreme", "never"] = "never") -> None:
        self.when = when

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        mean, spread = y.mean(axis=0), y.std(axis=0)
        spread = np.where(spread > 0, spread, 1.0)[()]
        # Boosters work in 32-bit floats, and XGBoost makes no split that gains less than 1e-6.
        extreme = not np.all((0.02 + 1e-4 * abs(mean) < spread) & (spread < 1e9))
        active = self.when == "always" or (self.when == "extreme" and extreme)
        self.offset_: Any = mean if active else 0.0
        self.scale_: Any = spread if active else 1.0
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return (y - self.offset_) / self.scale_

    def inverse_transform(self, y: Any) -> np.ndarray:
        return np.asarray(y, dtype=np.float64) * self.scale_ + self.offset_
