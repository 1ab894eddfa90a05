"""A reducer together with its preparation."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from optuna_zoo.data.dataset import as_target, as_weights
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import indexable, n_rows
from optuna_zoo.estimators.prepared import Fit, PreparedModel, with_task


class PreparedReducer(PreparedModel):
    """Raw rows in, fewer columns out."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "PreparedReducer":
        return self.fit_rows(X, y, sample_weight)

    def fit_rows(self, X: Any, y: Any, sample_weight: Any, fit: Fit | None = None) -> "PreparedReducer":
        X = indexable(X)
        y = np.zeros(n_rows(X)) if y is None else as_target(y, X, allow_gaps=True)
        self.fit_prepared(Prepared.fit(self.features, self.target, X, y, as_weights(sample_weight, X)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit(X, y).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The model's own score."""
        return float(self._ask("model_", "score", X))

    def __sklearn_tags__(self) -> Tags:
        return with_task(super().__sklearn_tags__(), "reduction")
