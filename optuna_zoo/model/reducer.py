"""A reducer together with its preparation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Table, Target, Vector
from optuna_zoo.data.dataset import Rowset
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.table import n_rows
from optuna_zoo.model.prepared import Fit, PreparedModel, with_task


class PreparedReducer(TransformerMixin, PreparedModel):
    """Raw rows in, fewer columns out.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> search = oz.tune("pca", X, space={"n_components": 2}, n_trials=1, n_jobs=1, verbose=0)
        >>> search.best_estimator_.transform(X).shape
        (150, 2)
    """

    def fit_rows(self, rowset: Rowset, fit: Fit | None = None) -> Self:
        y = np.zeros(n_rows(rowset.X)) if rowset.y is None else rowset.y
        self.fit_prepared(Prepared.fit(self.features, self.target, replace(rowset, y=y)))
        return self

    @available_if(lambda self: hasattr(self.model, "transform"))
    def transform(self, X: Table) -> Table:
        return self._ask("model_", "transform", X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        check_is_fitted(self, "model_")
        return self.model_.get_feature_names_out()

    def score(self, X: Table, y: Target | None = None, sample_weight: Vector | None = None) -> float:
        """The model's own score."""
        return float(self._ask("model_", "score", X))

    def __sklearn_tags__(self) -> Tags:
        return with_task(super().__sklearn_tags__(), "reduction")
