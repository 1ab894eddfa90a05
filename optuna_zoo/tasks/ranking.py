"""The order of the rows within each query."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from optuna_zoo._types import Estimator, ScorerLike, TargetCoder
from optuna_zoo.data.dataset import Dataset, as_target
from optuna_zoo.data.query_splits import QueryPlanner
from optuna_zoo.data.relevance import DEFAULT_SCORE, Relevance, as_relevance, checked_queries, is_scored
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.table import take
from optuna_zoo.estimators.common.protocol import library_of
from optuna_zoo.families import Entrant, ModelSpec
from optuna_zoo.model.query_scores import NAME
from optuna_zoo.scoring.goals import scores_in
from optuna_zoo.scoring.orderings import GROUPS, RankingScoring
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import Curve
from optuna_zoo.tasks.options import Options
from optuna_zoo.tasks.ordering import Ordering


class Ranking(Ordering):
    """`groups` names each row's query, and `y` is its relevance."""

    name = "ranking"
    losses = re.compile("rank|ndcg|pair|query|group|lambdamart|stochasticfilter", re.IGNORECASE)
    score_names = re.compile("(ndcg|map)@.*")
    needed = "a query with two rows and a relevant one"

    @classmethod
    def claims(cls, estimator: Estimator) -> bool:
        is_ranker = any(kind.__name__.endswith("Ranker") for kind in type(estimator).__mro__)
        return (is_ranker and library_of(estimator) is not None) or super().claims(estimator)

    @classmethod
    def entrants(cls, data: Dataset, options: Options) -> tuple[list[Entrant], dict[str, str]]:
        return [
            Entrant("lightgbm"),
            Entrant("xgboost", 0.3, 4e5),
            Entrant("catboost", 0.5, 2e5, untuned=8.0),
        ], {}

    def _read_target(self) -> Planner:
        data, queries = self.data, checked_queries(self.data.groups)
        y = as_relevance(as_target(data.y, data.X))
        if not (np.ptp(y) and is_scored(y, queries, self.weights).any()):
            raise ValueError(
                "There is nothing to rank: y must vary, and some query must have two rows and a relevant "
                "one. Check y and groups."
            )
        self.data = replace(data, y=y, score_params={GROUPS: queries, **data.score_params})
        ties = checked_queries(data.inner.groups)
        order, clock = (  # A query takes place at the time of its latest row.
            None if times is None else pd.Series(times).groupby(ties).transform("max").to_numpy()
            for times in (data.inner.order, data.inner.clock)
        )
        scored = is_scored(y, queries, self.weights)
        return QueryPlanner(
            np.zeros(len(y), dtype=int), ties, self.seed, scarce=scored, order=order, clock=clock
        )

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        is_replaced = scoring is None and self.options.own_score
        return RankingScoring(DEFAULT_SCORE if scoring is None else scoring, is_replaced)

    def _can_score(self, rows: np.ndarray) -> bool:
        queries = checked_queries(self.data.groups)[rows]
        return bool(is_scored(self.data.y[rows], queries, take(self.weights, rows)).any())

    def schema(self, usual: Schema) -> Schema:
        """A column that names the query is left out, since new rows come from new queries."""
        place = usual.roles.groups
        if place is None or usual.sparse or place in dict(usual.told):
            return usual
        columns = tuple(replace(c, kind="ignore") if c.place == place else c for c in usual.columns)
        return replace(usual, columns=columns, told=(*usual.told, (place, "ignore")))

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        name = next(iter(scores_in(self.options.scoring)))
        return Relevance(name if isinstance(name, str) and NAME.fullmatch(name) else DEFAULT_SCORE)
