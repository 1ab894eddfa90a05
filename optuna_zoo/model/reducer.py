"""A reducer together with its preparation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from optuna_zoo._types import Table, Target, Vector
from optuna_zoo.data.table import n_rows
from optuna_zoo.model.base import check_fitted, with_task
from optuna_zoo.model.prepared import Fit, PreparedModel

if TYPE_CHECKING:
    from optuna_zoo.data.dataset import Rowset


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

    def fit_rows(self, rowset: "Rowset", fit: Fit | None = None) -> Self:
        from optuna_zoo.data.folds import Prepared

        y = np.zeros(n_rows(rowset.X)) if rowset.y is None else rowset.y
        return self.fit_prepared(Prepared.fit(self.features, self.target, replace(rowset, y=y)))

    @available_if(lambda self: self._offers("transform"))
    def transform(self, X: Table) -> Table:
        """Defined here too, since `set_output` wraps only a transformer class's own method."""
        return self._ask("transform", X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        check_fitted(self)
        return self.model_.get_feature_names_out()

    def score(
        self,
        X: Table,
        y: Target | None = None,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
    ) -> float:
        """The model's own score."""
        return float(self._ask("score", X))

    def __sklearn_tags__(self) -> Tags:
        return with_task(super().__sklearn_tags__(), "reduction")
