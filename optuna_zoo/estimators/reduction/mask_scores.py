"""Cross-validated scores of one model on subsets of the columns."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from optuna_zoo._types import Estimator, Matrix, ScorerLike, Splits
from optuna_zoo.data.table import take
from optuna_zoo.estimators.common.protocol import fresh, weight_arguments


class MaskScores:
    """Called with a mask, gives its score and the standard error of that. Each mask is fitted once."""

    def __init__(
        self,
        model: Estimator,
        scoring: ScorerLike | None,
        X: Matrix,
        y: np.ndarray,
        weights: np.ndarray | None,
        splits: Splits,
    ) -> None:
        self._model, self._X, self._y, self._weights, self._splits = model, X, y, weights, list(splits)
        self._scorer = None if scoring is None else check_scoring(model, scoring)
        self._known: dict[bytes, tuple[float, float]] = {}

    def knows(self, mask: np.ndarray) -> bool:
        return mask.tobytes() in self._known

    def __call__(self, mask: np.ndarray) -> tuple[float, float]:
        if not self.knows(mask):
            X = self._X[:, mask]
            scores = np.concatenate([self._scores(X, *split) for split in self._splits])
            self._known[mask.tobytes()] = -np.inf, 0.0
            if np.isfinite(scores).all():
                # A few wild rows are much the same under every mask, so they are no noise between masks.
                spread = scores.clip(*np.quantile(scores, [0.01, 0.99])).std()
                self._known[mask.tobytes()] = scores.mean(), spread / np.sqrt(len(scores))
        return self._known[mask.tobytes()]

    def _scores(self, X: Matrix, train: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """A scorer's one score for the fold. Without a scorer, one for each row: a far surer error."""
        model, weights = fresh(self._model), self._weights
        model.fit(X[train], self._y[train], **weight_arguments(model, take(weights, train)))
        if self._scorer is not None:
            extra = {} if weights is None else {"sample_weight": weights[valid]}
            return np.array([self._scorer(model, X[valid], self._y[valid], **extra)])
        scores = _row_scores(model, X[valid], self._y[valid])
        return scores if weights is None else scores * weights[valid] / weights.mean()


def _row_scores(model: Estimator, X: Matrix, y: np.ndarray) -> np.ndarray:
    if is_classifier(model) and y.ndim == 1 and hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        right = (probabilities * (y[:, None] == model.classes_)).sum(axis=1)
        return right - (1 + np.square(probabilities).sum(axis=1)) / 2
    predicted, y = np.reshape(model.predict(X), (len(y), -1)), y.reshape(len(y), -1)
    return (predicted == y if is_classifier(model) else -np.square(predicted - y.astype(float))).mean(axis=1)
