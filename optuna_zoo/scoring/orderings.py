"""The scorers of ranking and survival, which judge only the order of a model's predictions."""

import copy
import inspect
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import make_scorer

from optuna_zoo._types import Estimator, ReadOnlyParams, ScorerLike, Table
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.relevance import checked_queries
from optuna_zoo.data.table import take
from optuna_zoo.model.concordance import concordance
from optuna_zoo.model.query_scores import NAME, query_score
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.metric import Metric
from optuna_zoo.scoring.paired import RowScore
from optuna_zoo.scoring.scorer import Scoring

CONCORDANCE = "concordance"
GROUPS = "groups"


class RankingScoring(Scoring):
    """A name such as "ndcg@10", or a scorer of the user's own, which gets `groups` if it takes them.

    Args:
        is_replaced: A subclass of `Objective` scores each fold in its place.
    """

    def __init__(self, scoring: ScorerLike, is_replaced: bool) -> None:
        name = scoring if isinstance(scoring, str) and NAME.fullmatch(scoring) else ""
        _refuse_stock(None if name else scoring, "ranking", "'ndcg@K' or 'map@K', such as 'ndcg@10'")
        super().__init__(make_scorer(query_score, name=name) if name else scoring, "ranking", None, name)
        self.is_trusted = self.is_named = bool(name)
        self._is_replaced = is_replaced
        if GROUPS in inspect.signature(self.metric.function if self.metric else self.scorer).parameters:
            self.requests = {GROUPS: GROUPS} | self.requests

    @property
    def needs_all_folds(self) -> bool:
        return super().needs_all_folds and not self._is_replaced

    def _plain(
        self,
        estimator: Estimator,
        X: "Table | None",
        y: np.ndarray,
        weights: np.ndarray | None,
        params: ReadOnlyParams | None = None,
    ) -> float:
        told = copy.copy(self)
        if self.metric is None and GROUPS in self.requests:  # Only a metric gets its requests by itself.
            told.scorer = partial(self.scorer, groups=checked_queries((params or {}).get(GROUPS)))
        return Scoring._plain(told, estimator, X, y, weights, params)


def query_row_score(scoring: RankingScoring, model: Estimator, data: Dataset) -> RowScore:
    """Return what scores a ranker on a bootstrap sample. A query that is drawn twice counts as two."""
    queries, scores = checked_queries(data.groups), model.predict(data.X)

    def on(rows: np.ndarray) -> float:
        repeat = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        X, groups = rows if scoring.metric else take(data.X, rows), queries[rows] + repeat * len(queries)
        asked = Replay({"predict": scores[rows]}, None, X), X, data.y[rows], take(data.weights, rows)
        return scoring.score_new_rows(*asked, {GROUPS: groups})

    return on


def survival_scoring(scoring: ScorerLike) -> Scoring:
    if scoring != CONCORDANCE:
        _refuse_stock(scoring, "survival", repr(CONCORDANCE))
        return Scoring(scoring, "survival", None)
    made = Scoring(make_scorer(concordance), "survival", None)
    made.is_trusted = made.is_named = True
    return made


def _refuse_stock(scoring: ScorerLike | None, task: str, names: str) -> None:
    metric = Metric.of(scoring)
    if name := scoring if isinstance(scoring, str) else metric and metric.stock_name:
        raise ValueError(f"scoring={name!r} is not for {task}. Use {names}, or a scorer of your own.")
