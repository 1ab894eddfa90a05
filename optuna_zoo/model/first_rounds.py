"""A CatBoost model that was trained for more rounds than its trial chose, as a blend's fold models are."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from optuna_zoo._types import Estimator, Table


class FirstRounds(BaseEstimator):
    """Predicts with the first rounds of a CatBoost model. Its `shrink` takes only symmetric trees."""

    def __init__(self, model: Estimator, rounds: int) -> None:
        self.model = model
        self.rounds = rounds

    @property
    def classes_(self) -> np.ndarray:
        return self.model.classes_

    def fit(self, X: Table, y: np.ndarray) -> "FirstRounds":
        self.model.fit(X, y)
        return self

    def predict(self, X: Table) -> np.ndarray:
        return self.model.predict(X, ntree_end=self.rounds)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Table) -> np.ndarray:
        return self.model.predict_proba(X, ntree_end=self.rounds)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.model.is_fitted())

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)
