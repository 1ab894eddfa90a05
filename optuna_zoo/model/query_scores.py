"""NDCG and mean average precision over queries."""

import re

import numpy as np
import pandas as pd

from optuna_zoo._types import Vector
from optuna_zoo.data.relevance import as_relevance, checked_queries, is_scored

NAME = re.compile(r"(ndcg|map)@([1-9]\d*)")


class QueryScore:
    """Scores any number of rankings of the same rows, by "ndcg@K" or "map@K".

    NDCG's gain is the relevance itself, as in scikit-learn. For MAP, any relevance above 0 counts as one hit.
    Rows with equal scores earn the mean over all their orders. A query with one row, or with no relevant one,
    is left out. A query's weight is the mean of its rows' weights.
    """

    def __init__(self, name: str, relevance: np.ndarray, queries: np.ndarray, weights: np.ndarray | None):
        kind, top = name.split("@")
        self._rows = np.flatnonzero(is_scored(relevance, queries, weights))
        if not len(self._rows):
            raise ValueError(f"{name} is undefined here: no query has two rows and a relevant one.")
        self._rows = self._rows[np.argsort(queries[self._rows], kind="stable")]
        _, self._query, sizes = np.unique(queries[self._rows], return_inverse=True, return_counts=True)
        self._start = (np.cumsum(sizes) - sizes)[self._query]
        self._place = np.arange(len(self._rows)) - self._start
        self._is_ndcg = kind == "ndcg"
        if self._is_ndcg:
            self._gain = relevance[self._rows]
            self._discount = (self._place < int(top)) / np.log2(self._place + 2)
            ideal = self._gain[np.lexsort((-self._gain, self._query))]
            best = np.bincount(self._query, ideal * self._discount)
        else:
            self._gain = (relevance[self._rows] > 0).astype(np.float64)
            self._discount = (self._place < int(top)) / (self._place + 1)
            best = np.minimum(np.bincount(self._query, self._gain), int(top))
        weight = np.bincount(self._query, None if weights is None else weights[self._rows]) / sizes
        self._discount *= (weight / weight.sum() / best)[self._query]

    def __call__(self, scores: np.ndarray) -> float:
        scores = np.ravel(scores)[self._rows]
        if np.isnan(scores).any():
            return np.nan
        order = np.lexsort((-scores, self._query))
        scores, gain = scores[order], self._gain[order]
        opens_tie = (self._place == 0) | (scores != np.roll(scores, 1))
        tie = np.cumsum(opens_tie) - 1
        size, total = np.bincount(tie)[tie], np.bincount(tie, gain)[tie]
        earned = total / size
        if not self._is_ndcg:  # Times the hits that are expected down to this place, if this row is one.
            first, before = np.flatnonzero(opens_tie)[tie], np.cumsum(gain) - gain
            within = (np.arange(len(tie)) - first) * (total - 1) / np.maximum(size - 1, 1)
            earned *= before[first] - before[self._start] + within + 1
        return float(earned @ self._discount)


def query_score(
    y: Vector,
    scores: Vector,
    name: str,
    groups: "Vector | None" = None,
    sample_weight: "Vector | None" = None,
) -> float:
    """`QueryScore` as a metric for scikit-learn's `make_scorer`."""
    relevance = as_relevance(np.asarray(y))
    queries = checked_queries(None if groups is None else pd.factorize(np.ravel(groups))[0])
    if len(queries) != len(relevance) or queries.min() < 0:
        raise ValueError(f"groups must name a query for each of the {len(relevance):,} rows.")
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    return QueryScore(name, relevance, queries, weights)(np.asarray(scores))
