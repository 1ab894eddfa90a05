"""The target of ranking: how relevant each row is to its query."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from optuna_zoo._text import some

DEFAULT_SCORE = "ndcg@10"
_HIGHEST_GRADE = 30


def as_relevance(y: np.ndarray) -> np.ndarray:
    """Return `y` as floats that are not negative."""
    if y.ndim != 1:
        raise ValueError(f"For ranking, y must be one column of relevance, but its shape is {y.shape}.")
    relevance = pd.to_numeric(pd.Series(y), errors="coerce").to_numpy(dtype=np.float64)
    if y.dtype.kind in "mM" or not (relevance >= 0).all():
        wrong = y if y.dtype.kind in "mM" else y[~(relevance >= 0)]
        raise ValueError(
            "For ranking, y must hold each row's relevance as a number, 0 for none and higher for more. "
            f"It holds {some(pd.unique(wrong).tolist(), 2)}."
        )
    return relevance


def are_grades(relevance: np.ndarray) -> bool:
    """Whether these are the small whole numbers that a loss with a gain of `2 ** relevance` takes."""
    return bool(relevance.max() <= _HIGHEST_GRADE and (relevance == relevance.round()).all())


def checked_queries(queries: np.ndarray | None) -> np.ndarray:
    if queries is None:
        raise ValueError("Ranking needs to know each row's query. Pass groups, with one value a row.")
    return queries


def is_scored(relevance: np.ndarray, queries: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each row, whether its query counts in a score: it has two rows, a relevant one, and some weight."""
    scored = (np.bincount(queries) > 1) & (np.bincount(queries, relevance) > 0)
    return (scored & (np.bincount(queries, weights) > 0))[queries]


class Relevance(BaseEstimator):
    """Tells a prepared model that it ranks. Its predictions are scores, and higher comes first.

    Args:
        score: What a booster's early stopping and the model's `score` measure, such as "map@5".

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import Relevance
        >>> Relevance().fit_transform(np.array([True, False])).tolist()
        [1.0, 0.0]
    """

    task, has_classes, allows_gaps = "ranking", False, False
    active_ = True  # The bare model cannot be fitted on the user's rows.

    def __init__(self, score: str = DEFAULT_SCORE) -> None:
        self.score = score

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        return as_relevance(y)

    transform = fit_transform

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, dtype=np.float64)
