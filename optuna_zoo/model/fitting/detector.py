"""Fits the scaler and the detector of a `PreparedDetector` on rows that are prepared already."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from optuna_zoo._types import Estimator
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.gaps import ANOMALY, UNKNOWN, anomalies_first
from optuna_zoo.data.table import take
from optuna_zoo.estimators.common.protocol import fresh, last_step, weight_arguments
from optuna_zoo.estimators.detectors.base import Detector
from optuna_zoo.estimators.detectors.scalers import make_scaler
from optuna_zoo.estimators.detectors.sketch import sketch
from optuna_zoo.estimators.learners.base import Learner

if TYPE_CHECKING:
    from optuna_zoo.model.anomaly.detector import Fitted, PreparedDetector


def learned_rows(chain: "PreparedDetector", train: Prepared, shuffled: np.ndarray) -> np.ndarray:
    """Return those of the `shuffled` rows that the detector is fitted on."""
    if learns(chain.model):
        return anomalies_first(shuffled, train.y, chain.max_rows)
    return np.sort(shuffled[train.y[shuffled] != ANOMALY][: chain.max_rows])


def fit_detector(
    chain: "PreparedDetector", train: Prepared, shuffled: np.ndarray, scores_only: bool
) -> "Fitted":
    """With `scores_only`, the detector may skip the work of placing its own threshold."""
    part = train.part(learned_rows(chain, train, shuffled))
    model = fresh(chain.model)
    scaler: Estimator | None = None
    if chain.scaler not in (None, "standard"):
        scaler = make_scaler(str(chain.scaler)).fit(take(part.X, np.flatnonzero(part.y != ANOMALY)))
    elif sparse.issparse(part.X) and _refuses_sparse(model):
        scaler = FunctionTransformer(sketch)
    X = part.X if scaler is None else scaler.transform(part.X)
    labels = [np.where(part.y == UNKNOWN, np.nan, part.y)] if learns(model) else []
    fit = model.fit_scores_only if scores_only and isinstance(model, Detector) else model.fit
    fit(X, *labels, **weight_arguments(model, part.weights), **part.fit_params)
    return scaler, model


def learns(model: Estimator) -> bool:
    """Whether a detector, or a pipeline that ends in one, is fitted on known anomalies too."""
    return isinstance(last_step(model), Learner)


def _refuses_sparse(model: Estimator) -> bool:
    """A pipeline gets the rows as they are, since its first step may take sparse ones."""
    if last_step(model) is not model:
        return False
    return not (isinstance(model, BaseEstimator) and get_tags(model).input_tags.sparse)
