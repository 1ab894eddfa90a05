"""A reducer together with its preparation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from optuna_zoo.data.dataset import Rowset
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.prepared import Fit, PreparedModel, with_task


class PreparedReducer(PreparedModel):
    """Raw rows in, fewer columns out."""

    def fit_rows(self, rowset: Rowset, fit: Fit | None = None) -> Self:
        y = np.zeros(n_rows(rowset.X)) if rowset.y is None else rowset.y
        self.fit_prepared(Prepared.fit(self.features, self.target, replace(rowset, y=y)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit(X, y).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The model's own score."""
        return float(self._ask("model_", "score", X))

    def __sklearn_tags__(self) -> Tags:
        return with_task(super().__sklearn_tags__(), "reduction")
