"""Targets in which some labels are unknown: those of anomalies, and of semi-supervised learning."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._text import some
from optuna_zoo.data.dataset import plainest
from optuna_zoo.data.target import LabelCoder, distinct_labels, label_codes, ordinary_labels

NORMAL, ANOMALY, UNKNOWN = 0, 1, -1
FEWEST_NORMALS = 5  # With fewer known normal rows, `score` lets the unknown rows stand in for them.


def labelled(y: np.ndarray, unlabeled: Hashable = None) -> np.ndarray:
    """Where `y` is neither missing nor the marker `unlabeled`."""
    known = pd.notna(y)
    if unlabeled is not None:
        known &= ~pd.Series(y, dtype=object).isin([unlabeled]).to_numpy()
    return known


def anomalies_first(rows: np.ndarray, codes: np.ndarray, most: int | None) -> np.ndarray:
    """The first `most` of the shuffled `rows`, sorted. Known anomalies may take half of the places first."""
    if most is None or len(rows) <= most:
        return np.sort(rows)
    anomalous = codes[rows] == ANOMALY
    others = rows[~anomalous]
    anomalies = rows[anomalous][: max(most // 2, most - len(others))]
    return np.sort(np.append(anomalies, others[: most - len(anomalies)]))


def refuse_unclear_marker(y: np.ndarray, unlabeled: Hashable) -> None:
    if unlabeled is None and pd.notna(y).all() and not labelled(y, -1).all():
        raise ValueError(
            "y holds -1 and no missing label. Does -1 mark the unlabelled rows, or is it a class? Pass "
            "unlabeled=-1 if it marks them, or unlabeled=np.nan if it is a class."
        )


class PartialLabelCoder(LabelCoder):
    """Numbers the classes from zero, as floats, with NaN where a label is missing or is `unlabeled`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import PartialLabelCoder
        >>> PartialLabelCoder(unlabeled="?").fit_transform(np.array(["dog", "?", "cat"])).tolist()
        [1.0, nan, 0.0]
    """

    allows_gaps = True

    def __init__(self, unlabeled: Hashable = None) -> None:
        self.unlabeled = unlabeled

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        self.classes_, self.active_ = distinct_labels(plainest(y[labelled(y, self.unlabeled)])), True
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        codes = label_codes(y, self.classes_)
        return np.where(codes < 0, np.nan, codes)


class AnomalyCoder(BaseEstimator):
    """Codes labels as `NORMAL`, `ANOMALY` or `UNKNOWN`. A label that is not given is read from `y`.

    Attributes:
        anomaly_: The label of anomalies. With no known label it is scikit-learn's -1.
        normal_: The label of normal rows; with no known label, 1.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import AnomalyCoder
        >>> coder = AnomalyCoder(anomaly="fraud")
        >>> coder.fit_transform(np.array(["fine", "fraud", None], dtype=object)).tolist()
        [0, 1, -1]
        >>> coder.normal_
        'fine'
    """

    task, has_classes, allows_gaps = "anomaly", False, True

    def __init__(self, anomaly: Hashable = None, normal: Hashable = None) -> None:
        self.anomaly = anomaly
        self.normal = normal

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        seen = distinct_labels(plainest(y[pd.notna(y)])).tolist()
        anomaly = _anomaly_among(seen) if self.anomaly is None else self.anomaly
        others = [label for label in seen if label != anomaly and label != self.normal]
        if len(others) > (self.normal is None):
            raise ValueError(
                f"y must hold one label for anomalies and one for normal rows, but it holds {some(seen)}. "
                f"With anomaly_label={anomaly!r}, pass y == {anomaly!r} or merge the other labels."
            )
        normal = next(iter(others), _other_than(anomaly)) if self.normal is None else self.normal
        anomaly = next((label for label in seen if label == anomaly), anomaly)  # In y's own type.
        self.classes_ = distinct_labels(plainest(np.array([anomaly, normal], dtype=object)))
        if not ordinary_labels(self.classes_):
            raise ValueError(f"Labels must be text or whole numbers, not both. Pass y == {anomaly!r}.")
        self.anomaly_, self.normal_ = anomaly, normal
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return np.where(pd.isna(y), UNKNOWN, ~labelled(y, self.anomaly_))

    def inverse_transform(self, flagged: np.ndarray) -> np.ndarray:
        return self.classes_[(flagged == (self.sign > 0)).astype(int)]

    @property
    def sign(self) -> int:
        """1 if anomalies have the larger label, else -1."""
        return 1 if self.classes_[1] == self.anomaly_ else -1


def _anomaly_among(seen: list[Any]) -> Hashable:
    if seen and set(seen) <= {0, 1}:
        return type(seen[0])(1)
    if set(seen) <= {-1, 1}:
        return -1
    raise ValueError(
        f"y holds {some(seen)}, so it is not clear which label marks an anomaly. Name it with "
        "anomaly_label=, or use 1 for anomalies and 0 for normal rows, or -1 and 1."
    )


def _other_than(anomaly: Any) -> Hashable:
    """The label for normal rows, where `y` shows none."""
    return f"not {anomaly}" if isinstance(anomaly, str) else type(anomaly)(anomaly in (0, -1))
