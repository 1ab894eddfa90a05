"""The target: what task it sets, and how it is coded for a model."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, cast, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._text import count, some
from optuna_zoo.data.amounts import are_amounts, find_format, is_currency
from optuna_zoo.data.cells import as_texts

TaskName = Literal["classification", "regression", "anomaly", "reduction", "ranking", "survival"]
TASKS: tuple[TaskName, ...] = get_args(TaskName)
_MOST_CLASSES = 20  # More whole values than this may be amounts.


def _numeric(y: np.ndarray) -> bool:
    return y.dtype.kind in "iuf"


def infer_task(y: np.ndarray, categorical: bool) -> tuple[TaskName, str]:
    """The task that `y` alone implies, and the reason."""
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn them into numbers, or pass task='classification'.")
    if not categorical and _amounts_as_text(y):
        return "regression", "y holds amounts stored as text"
    if categorical or not _numeric(y):
        return "classification", "y holds labels"
    if np.any(y != np.round(y)):
        return "regression", "y holds fractions"
    distinct = len(np.unique(y))
    reason = f"y holds {count(distinct, 'whole value')}"
    if _too_many_for_classes(distinct, len(y)):
        return "regression", reason
    if distinct <= _MOST_CLASSES:
        return "classification", reason
    raise ValueError(
        f"{reason}, which may be classes or amounts. Pass task='classification' or task='regression'."
    )


def _amounts_as_text(y: np.ndarray) -> bool:
    """Whether `y` is text that would be a regression target as numbers. Codes such as "007" are labels."""
    if y.dtype.kind not in "OU":
        return False
    text = pd.Series(pd.unique(y)).astype(str).str.strip()
    if text.str.match(r"0\d").any():
        return False
    if len(text) <= _MOST_CLASSES:  # So few, written as "10%" or "2 stars", may as well be labels.
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=np.float64)
        least = float(len(text))
    else:
        parsed = _parsed(text)
        numbers = np.where(are_amounts(parsed), parsed["value"], np.nan)
        least = 0.9 * len(text)  # A few words among many amounts are slips, for `as_numbers` to name.
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < least:
        return False
    return bool((numbers != numbers.round()).any()) or _too_many_for_classes(len(numbers), len(y))


def _parsed(text: pd.Series) -> np.ndarray:
    """Each cell's amount and what it leaves over, read as a column of `X` would be."""
    codes, distinct = pd.factorize(text)
    texts = as_texts(np.asarray(distinct))
    try:
        found = find_format([text for text in texts if text], "y")
    except ValueError:
        raise ValueError(
            f"y holds amounts such as {distinct[0]!r}, whose decimal mark is unclear. Convert it to numbers."
        ) from None
    return replace(found, padded=frozenset()).parse(texts)[codes]


def _typed_amounts(y: np.ndarray) -> np.ndarray:
    """NaN for a label. A target has no category beside it, so its amounts must share one unit."""
    parsed = _parsed(pd.Series(y).map(str))
    amounts = np.where(are_amounts(parsed), parsed["value"], np.nan)
    units, firsts = np.unique(parsed["leftover"], return_index=True)
    is_one_unit = len(units) == 1 or (len(units) == 2 and not units[0] and is_currency(units[1]))
    if not is_one_unit and not np.isnan(amounts).any():
        raise ValueError(
            f"y holds amounts in several units: {some(y[firsts].tolist())}. Convert them to one."
        )
    return amounts


def _too_many_for_classes(distinct: int, rows: int) -> bool:
    return distinct > 100 or distinct > max(5, rows / 2)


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
    """A regression target to learn from, as floats."""
    amounts = as_numbers(y)
    for column in amounts.reshape(len(y), -1).T:
        if np.ptp(column) == 0:
            raise ValueError(
                f"y is {column[0]} in every row, so there is nothing to learn. Check the target."
            )
    return amounts


def as_numbers(y: np.ndarray) -> np.ndarray:
    if y.ndim == 2:
        return np.column_stack([as_numbers(column) for column in y.T])
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations, but regression needs numbers. Convert it first.")
    amounts = pd.to_numeric(pd.Series(y), errors="coerce").to_numpy(dtype=np.float64)
    if np.isnan(amounts).any():
        amounts = _typed_amounts(y)
    if np.isnan(amounts).any():
        labels = pd.unique(y[np.isnan(amounts)]).tolist()
        raise ValueError(
            f"The task is regression, but y holds labels such as {some(labels, 2)}. "
            "Use a classifier, or convert y to numbers."
        )
    return amounts


def _spelling(label: Hashable) -> Hashable:
    """What all ways to write one label share: "yes " and "yes"; True, 1, 1.0 and "1"."""
    if isinstance(label, str):
        return {"True": "1", "False": "0"}.get(label.strip(), label.strip())
    if isinstance(label, Real | np.bool_):
        return str(int(cast(int, label))) if float(label).is_integer() else str(label)
    return label


def unified(y: np.ndarray) -> np.ndarray:
    """`y` with each label written in one way: the commonest, of those with no space around them if any."""
    if y.dtype.kind not in "OU":
        return y
    codes, labels = pd.factorize(y)
    padded = np.array([str(label) != str(label).strip() for label in labels])
    by_preference = np.lexsort((-np.bincount(codes[codes >= 0]), padded))
    chosen = {_spelling(label): label for label in labels[by_preference[::-1]]}
    mixed = y.dtype == object and pd.api.types.infer_dtype(y).startswith("mixed")
    if len(chosen) == len(labels) and not mixed:
        return y
    spelled = np.fromiter((chosen[_spelling(label)] for label in labels), dtype=y.dtype, count=len(labels))
    return np.where(codes < 0, y, spelled[codes])


def matched(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`y` with its labels written as in `classes`. Those that are none of them stay."""
    if y.ndim > 1 or (y.dtype == classes.dtype and (label_codes(y, classes) >= 0).all()):
        return y
    codes, labels = pd.factorize(y, use_na_sentinel=False)
    known = {_spelling(label): place for place, label in enumerate(classes)}
    places = np.array([known.get(_spelling(label), -1) for label in labels])[codes]
    if places.min() >= 0:
        return classes[places]
    return np.asarray(
        pd.Series(np.where(places < 0, y.astype(object), classes.astype(object)[places])).infer_objects()
    )


def positive_class(y: np.ndarray, stated: Hashable = None) -> Hashable:
    """Of two classes, the one `stated`; else 1 or True beside 0, -1 or False; else the rarer."""
    classes = distinct_labels(y)
    if stated is not None:
        places = [place for place, label in enumerate(classes) if _spelling(label) == _spelling(stated)]
        if not places:
            raise ValueError(f"pos_label={stated!r} is none of the classes, {some(classes.tolist())}.")
        return classes[places[0]]
    spellings = list(map(_spelling, classes))
    if set(spellings) in ({"0", "1"}, {"-1", "1"}):
        return classes[spellings.index("1")]
    counts = np.bincount(label_codes(y, classes))
    return classes[0] if counts[0] < counts[1] else classes[1]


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
    """Numbers the classes from zero for models that need it; other models get the labels themselves.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import LabelCoder
        >>> coder = LabelCoder(always=True)
        >>> coder.fit_transform(np.array(["dog", "cat", "dog"])).tolist()
        [1, 0, 1]
        >>> coder.inverse_transform(np.array([0])).tolist()
        ['cat']
    """

    task, has_classes, allows_gaps = "classification", True, False

    def __init__(self, always: bool = False) -> None:
        self.always = always

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        self.classes_ = distinct_labels(y)
        self.active_ = self.always or not ordinary_labels(self.classes_)
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return label_codes(y, self.classes_) if self.active_ else y

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.ravel(y)  # CatBoost answers with a column.
        return self.classes_[y.astype(int)] if self.active_ else y.astype(self.classes_.dtype)


class NoTarget(BaseEstimator):
    """Passes on whatever it is given.

    Examples:
        >>> from optuna_zoo.estimators import NoTarget
        >>> NoTarget().fit_transform(None) is None
        True
    """

    task, has_classes, allows_gaps = "classification", False, False

    def fit_transform(self, y: np.ndarray | None) -> np.ndarray | None:
        return y

    transform = inverse_transform = fit_transform


class TargetScaler(BaseEstimator):
    """Standardises a regression target always, never, or only when its unit would defeat the model.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import TargetScaler
        >>> scaler = TargetScaler("always")
        >>> scaler.fit_transform(np.array([10.0, 30.0])).tolist()
        [-1.0, 1.0]
        >>> scaler.inverse_transform(np.array([0.5])).tolist()
        [25.0]
    """

    task, has_classes, allows_gaps = "regression", False, False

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

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, dtype=np.float64) * self.scale_ + self.offset_
