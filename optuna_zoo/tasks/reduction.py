"""Fewer columns. The family says how well a reducer suits held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from optuna_zoo._types import Estimator, ScorerLike, Table, Target, Vector
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.table import n_rows
from optuna_zoo.families import Family
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.reducer import PreparedReducer
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import Parts, Task


class Reduction(Task):
    name = "reduction"
    methods = {"predict": False, "explain": False}
    needs_y = scores_use_y = can_blend = False

    def _read_target(self) -> Planner:
        if len({spec.family.score_name for spec in self.specs}) > 1:
            raise ValueError("These reducers have scores of different kinds. Tune each on its own.")
        if self.data.y is None:
            self.data = replace(self.data, y=np.zeros(n_rows(self.data.X), dtype=int))
        self.feature_task = self.name if self.data.y.ndim == 1 else None
        return self._planner()

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        family = self.specs[0].family
        if scoring is None:
            return Scoring.own(family.score_name, FamilyScore(family))
        return Scoring(scoring, self.name, None)

    def wrap(self, parts: Parts) -> PreparedModel:
        return PreparedReducer(parts.model, features=parts.features, target=parts.target)

    def answers(self, estimator: Estimator, X: Table) -> None:
        return None


@dataclass(frozen=True)
class FamilyScore:
    """A scorer that asks the family's `held_out_score`."""

    _family: Family

    def __call__(
        self, estimator: Estimator, X: Table, y: Target, sample_weight: Vector | None = None
    ) -> float:
        return self._family.held_out_score(estimator.model_, estimator.features_.transform(X))
