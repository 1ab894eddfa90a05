"""A detector together with its preparation and its threshold, answering in the user's own labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from optuna_zoo.data.dataset import Rowset, as_vector
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.gaps import ANOMALY, FEWEST_NORMALS, NORMAL
from optuna_zoo.data.table import copied, n_rows, take
from optuna_zoo.estimators.normality import normality, own_threshold
from optuna_zoo.estimators.prepared import Fit, PreparedModel, scored_rows, with_task
from optuna_zoo.estimators.protocol import fresh, weight_arguments
from optuna_zoo.estimators.replay import Replay
from optuna_zoo.estimators.scalers import make_scaler
from optuna_zoo.estimators.threshold import (
    USUAL_CONTAMINATION,
    Judge,
    best_cut,
    f1,
    precision_and_recall,
    with_positive,
)

SCORED_ROWS = 3000  # Of each kind, to place a threshold.
_HELD_SHARE = 0.2


class Verdicts(BaseEstimator):
    """What follows from `score_samples`, the threshold `offset_` and the labels in `target_`."""

    offset_: float
    target_: Any

    def score_samples(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """The labels of `y`. With no `y`, -1 for an anomaly and 1 for a normal row."""
        flagged = self.score_samples(X) < self.offset_
        return self.target_.inverse_transform(flagged)

    def decision_function(self, X: Any) -> np.ndarray:
        """Zero at the threshold, and rising with the larger label."""
        scores = self.score_samples(X)
        return self.target_.sign * (self.offset_ - scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """ROC AUC. A model that was fitted with no labels reads them from this `y`."""
        check_is_fitted(self, "offset_")
        X, y, weights = scored_rows(self.target_, X, y, sample_weight)
        truth = fresh(self.target_).fit_transform(y)
        return float(roc_auc_score(truth, -self.score_samples(X), sample_weight=weights))


class PreparedDetector(Verdicts, PreparedModel):
    """Fits on the rows that are not known to be anomalies.

    Args:
        model: The detector.
        features: Turns the user's table into numbers.
        target: An `AnomalyCoder`.
        scaler: The name of a scaler that follows `features`.
        contamination: The share of the training rows to flag. Otherwise known anomalies and held-out
            rows place the threshold; with none, the detector's own rule does.
        scoring: What that threshold maximises, if not F1.
        max_rows: The detector is fitted on a sample of at most this many rows.
        ranks_only: Place no threshold.

    Attributes:
        offset_: Rows whose `score_samples` is below it are flagged.
    """

    calibrate = chunked = False

    def __init__(
        self,
        model: Any,
        *,
        features: Any,
        target: Any,
        scaler: str | None = None,
        contamination: float | None = None,
        scoring: Any = None,
        max_rows: int | None = None,
        ranks_only: bool = False,
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.features = features
        self.target = target
        self.scaler = scaler
        self.contamination = contamination
        self.scoring = scoring
        self.max_rows = max_rows
        self.ranks_only = ranks_only
        self.random_state = random_state

    def fit_rows(self, rowset: Rowset, fit: Fit | None = None) -> "PreparedDetector":
        X, y = rowset.X, rowset.y
        y = np.full(n_rows(X), None) if y is None else as_vector(y, "y", X, allow_gaps=True)
        return self.fit_prepared(Prepared.fit(self.features, self.target, replace(rowset, y=y)))

    @config_context(enable_metadata_routing=False)
    def fit_prepared(
        self, train: Prepared, fit: Fit | None = None, *, copy: bool = True
    ) -> "PreparedDetector":
        self.features_, self.target_, self.classes_ = train.features, train.target, train.target.classes_
        order = np.random.default_rng(self.random_state).permutation(len(train.y))
        usable = order[train.y[order] != ANOMALY]
        if not len(usable):
            raise ValueError("Every training row is marked as an anomaly, so there is none to learn from.")
        self.scaler_, self.model_ = self._fit_on(train, usable)
        self.predictor_, self.n_fitted_rows_ = self.model_, len(usable[: self.max_rows])
        self._sample = take(train.X, usable[: SCORED_ROWS // 3])
        self.offset_ = 0.0 if self.ranks_only else self._threshold(train, order)
        if not self.ranks_only:  # A deployed model keeps no rows but the detector's own.
            self.standard_scores(self.offset_)
        return self

    def _fit_on(self, train: Prepared, rows: np.ndarray) -> tuple[Any, Any]:
        rows = np.sort(rows[: self.max_rows])
        X, model = take(train.X, rows), fresh(self.model)
        scaler = None if self.scaler in (None, "standard") else make_scaler(str(self.scaler)).fit(X)
        model.fit(
            X if scaler is None else scaler.transform(X), **weight_arguments(model, take(train.weights, rows))
        )
        return scaler, model

    def _scores(self, X: Any, fitted: tuple[Any, Any] | None = None) -> np.ndarray:
        scaler, model = fitted or (self.scaler_, self.model_)
        X = copied(X) if scaler is None else scaler.transform(X)
        return normality(model, X)

    def _threshold(self, train: Prepared, order: np.ndarray) -> float:
        if self.contamination is None and (train.y == ANOMALY).any() and (train.y != ANOMALY).sum() >= 8:
            return self._held_out_threshold(train, order)
        own = own_threshold(self.model_)
        if self.contamination is None and own is not None:
            return own
        scores = self._scores(take(train.X, order[: 3 * SCORED_ROWS]))
        return float(np.quantile(scores, self.contamination or USUAL_CONTAMINATION))

    def _held_out_threshold(self, train: Prepared, order: np.ndarray) -> float:
        """A second detector is fitted without some normal rows, and its best cut is carried over."""
        codes = train.y[order]
        anomalies, usable, normals = order[codes == ANOMALY], order[codes != ANOMALY], order[codes == NORMAL]
        presumed = len(normals) < FEWEST_NORMALS
        normals = usable if presumed else normals
        held = normals[::-1][: min(SCORED_ROWS, int(_HELD_SHARE * len(usable)))]
        rest, flagged = usable[~np.isin(usable, held)], anomalies[: SCORED_ROWS // 3]
        inner = self._fit_on(train, rest)

        rows = np.append(held, flagged)
        truth = train.y[rows] == ANOMALY
        weights = np.where(truth, len(anomalies) / len(flagged), len(normals) / len(held))
        weights *= 1 if train.weights is None else train.weights[rows]
        judge = self._judge() if self.scoring else precision_and_recall if presumed else f1
        cut = best_cut(self._scores(take(train.X, rows), inner), truth, weights, judge, presumed)
        # Both detectors have seen the first of `rest` and neither the anomalies, so these ranks correspond.
        common = take(train.X, np.append(rest[: SCORED_ROWS // 3], flagged))
        theirs, ours = np.sort(self._scores(common, inner)), np.sort(self._scores(common))
        return float(np.interp(cut, theirs, ours) + max(cut - theirs[-1], 0))

    def _judge(self) -> Judge:
        scorer = get_scorer(with_positive(self.scoring, self.target_.anomaly_))

        def judge(truth: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> float:
            y, predicted = map(self.target_.inverse_transform, (truth, flagged))
            return scorer(Replay({"predict": predicted}, self.classes_), None, y, sample_weight=weights)

        return judge

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher for more normal rows."""
        check_is_fitted(self, "offset_")
        return self._scores(self.features_.transform(X))

    def standard_scores(self, scores: Any) -> Any:
        """`scores` on a scale that detectors share: the training rows' spread, with long tails drawn in."""
        if self._sample is not None:
            own = self._scores(self._sample)
            self.centre_, self._sample = float(np.median(own)), None
            spreads = (self.centre_ - np.quantile(own, 0.1), np.std(own), 1.0)
            self.spread_ = float(next(spread for spread in spreads if spread > 0))
        return np.arcsinh((scores - self.centre_) / self.spread_)

    def _absent(self) -> Any:
        raise AttributeError("A detector gives scores and labels only.")

    predict_proba = transform = coef_ = intercept_ = property(_absent)

    def __sklearn_tags__(self) -> Tags:
        labelled = self.target.anomaly is not None
        return with_task(super().__sklearn_tags__(), "classification" if labelled else "anomaly")
