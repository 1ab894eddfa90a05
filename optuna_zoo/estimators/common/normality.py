"""One score for every kind of detector: higher for more normal rows."""

import copy

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.pipeline import Pipeline

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.table import indexable, n_rows, take

_CHUNK_ROWS = 5000
_FAR = 1e100  # Stands for infinity, yet its square is finite.


def normality(model: Estimator, X: Table) -> np.ndarray:
    """A finite score for each row of `X` from a fitted detector, or from a pipeline that ends in one."""
    if isinstance(model, Pipeline):
        return normality(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if _follows_pyod(model):
        scores = -np.asarray(model.decision_function(X))
    elif isinstance(model, DBSCAN):
        scores = -_distance_to_core(model, X)
    elif isinstance(model, LocalOutlierFactor):
        scores = _local_scores(model, indexable(X))
    elif hasattr(model, "score_samples"):
        scores = model.score_samples(X)
    elif hasattr(model, "decision_function"):
        scores = model.decision_function(X)
    else:
        raise TypeError(
            f"{type(model).__name__} cannot score new rows. "
            "Use a detector that has score_samples or decision_function."
        )
    scores = np.asarray(scores, dtype=np.float64).ravel()
    return np.clip(np.where(np.isnan(scores), -_FAR, scores), -_FAR, _FAR)


def own_threshold(model: Estimator) -> float | None:
    """The normality below which a fitted detector's own rule flags a row; None if it has no rule."""
    if isinstance(model, Pipeline):
        return own_threshold(model[-1])
    if _follows_pyod(model):
        return -float(model.threshold_)
    if isinstance(model, DBSCAN):
        return -float(model.eps)
    if hasattr(model, "score_samples") or isinstance(model, LocalOutlierFactor):
        return float(np.ravel(model.offset_)[0]) if hasattr(model, "offset_") else None
    return 0.0


def centre_and_spread(scores: np.ndarray) -> tuple[float, float]:
    """The median of a detector's scores, and how far below it their lowest tenth begins; never zero."""
    centre, low = np.quantile(scores, [0.5, 0.1])
    return float(centre), float(centre - low or np.std(scores) or 1.0)


def _follows_pyod(model: Estimator) -> bool:
    """Whether `decision_function` rises with anomaly."""
    return hasattr(model, "decision_scores_") and hasattr(model, "threshold_")


def _local_scores(model: LocalOutlierFactor, X: Table) -> np.ndarray:
    """In chunks, since it holds every row's neighbours at once."""
    model = copy.copy(model).set_params(novelty=True)  # This shows methods, and leaves the fit as it is.
    chunks = np.array_split(np.arange(n_rows(X)), 1 + n_rows(X) // _CHUNK_ROWS)
    return np.concatenate([model.score_samples(take(X, rows)) for rows in chunks])


def _distance_to_core(model: DBSCAN, X: Table) -> np.ndarray:
    if model.metric == "precomputed":
        raise ValueError("DBSCAN(metric='precomputed') cannot score new rows. Name the metric instead.")
    if not len(model.core_sample_indices_):
        return np.full(np.shape(X)[0], 2.0 * model.eps)  # Every row is noise.
    index = NearestNeighbors(metric=model.metric, p=model.p or 2, metric_params=model.metric_params)
    rows = X.to_numpy() if hasattr(X, "to_numpy") else X
    return index.fit(model.components_).kneighbors(rows, 1)[0][:, 0]
