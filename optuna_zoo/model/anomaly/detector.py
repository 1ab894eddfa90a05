"""A detector together with its preparation and its threshold, answering in the user's own labels."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NoReturn, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags

from optuna_zoo._types import Estimator, Preparer, Scorer, Table, TargetCoder, Vector
from optuna_zoo.data.constants import Constants
from optuna_zoo.data.dataset import Rowset, as_vector
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.gaps import ANOMALY
from optuna_zoo.data.table import (
    as_rows,
    column_names,
    copied,
    indexable,
    n_rows,
    random_rows,
    shape_of,
    take,
)
from optuna_zoo.estimators.common.normality import centre_and_spread, normality
from optuna_zoo.model.anomaly.reasons import UsualValues
from optuna_zoo.model.base import check_fitted, with_task
from optuna_zoo.model.prepared import Fit, PreparedModel

if TYPE_CHECKING:
    from optuna_zoo.data.folds import Prepared

Rule = Literal["contamination", "labels", "own", "tail"]
Fitted = tuple[Estimator | None, Estimator]  # The scaler, if there is one, and the detector.

SCORED_ROWS = 3000  # Enough to place a threshold.
QUANTILE_ROWS = 9000  # Enough to place a `contamination` of a fraction of a percent.
_SCALE_ROWS = 1000
_BATCHES = 5
_SPREADS_A_CHANGE = 10


class DeployedDetector(ABC):
    """What one detector and a blend of them share: labels, margins and reasons, all from `score_samples`."""

    offset_: float
    rule_: Rule
    target_: TargetCoder
    flagged_: tuple[int, int] | None
    usual_: UsualValues | None

    @abstractmethod
    def score_samples(self, X: Table) -> np.ndarray: ...

    def predict(self, X: Table) -> np.ndarray:
        """The labels of `y`. With no `y`, -1 for an anomaly and 1 for a normal row."""
        flagged = self.score_samples(X) < self.offset_
        return self.target_.inverse_transform(flagged)

    def decision_function(self, X: Table) -> np.ndarray:
        """Zero at the threshold, and rising with the larger label."""
        scores = self.score_samples(X)
        return self.target_.sign * (self.offset_ - scores)

    def score(
        self, X: Table, y: Vector, sample_weight: "Vector | None" = None, groups: "Vector | None" = None
    ) -> float:
        """ROC AUC. A model that was fitted with no labels reads them from this `y`."""
        from optuna_zoo.model.scores import scored_rows

        check_fitted(self)
        X, labels, weights = scored_rows(self.target_, X, y, sample_weight)
        truth = clone(self.target_).fit_transform(labels)
        return float(roc_auc_score(truth, -self.score_samples(X), sample_weight=weights))

    def explain(self, X: Table) -> pd.DataFrame:
        """How much each column adds to each row's anomaly score, in a frame with the rows and columns of `X`.

        A cell holds how far the row's `score_samples` would rise if that column alone had a usual value:
        the one, among a few from the training rows, that suits the row best. It is never negative.
        An isolation forest cannot tell how far outside its training rows a value lies, so under one, a far
        number or an unseen category gets more than it adds to the score.

        Examples:
            >>> alerts = X[search.score_samples(X) < search.best_estimator_.offset_]
            >>> search.explain(alerts).idxmax(axis=1)  # The main reason for each alert.
        """
        from sklearn.ensemble import IsolationForest

        from optuna_zoo.estimators.common.protocol import last_step

        check_fitted(self)
        if self.usual_ is None:
            raise ValueError(
                "explain needs the usual values of a table's columns, and this detector has none: its rows "
                "were no table, or an earlier version fitted it. In that case, fit it again."
            )
        X = indexable(as_rows(X))
        members = vars(self).get("estimators_", [self])
        levels_off = any(isinstance(last_step(each.model), IsolationForest) for each in members)
        # A batch's rows are taken out of the detector while they are explained, so it holds few of them.
        size = max(min(each.n_fitted_rows_ for each in members) // _BATCHES, -(-n_rows(X) // _BATCHES), 1)
        batches = [take(X, np.arange(n_rows(X))[first : first + size]) for first in range(0, n_rows(X), size)]
        gains = [self.usual_.gains(self._without(rows).score_samples, rows, levels_off) for rows in batches]
        return pd.DataFrame(
            np.vstack(gains) if gains else None,
            index=X.index if isinstance(X, pd.DataFrame) else None,
            columns=column_names(X) or self.usual_.names or range(self.usual_.width),
            dtype=float,
        )

    @abstractmethod
    def _without(self, X: Table) -> Self:
        """Return a copy that does not compare with any of the rows `X` that it was fitted on."""


class PreparedDetector(DeployedDetector, PreparedModel):
    """A detector that takes raw rows. Unless it is a learner, it sees no row that is a known anomaly.

    Args:
        model: The detector.
        features: Turns the user's table into numbers.
        target: An `AnomalyCoder`.
        scaler: The name of a scaler that follows `features`.
        contamination: The share of the training rows to flag. Otherwise known anomalies place the threshold
            on held-out scores; with none, it parts the rows that stand out from the tail of those scores.
        own_threshold: With neither `contamination` nor known anomalies, keep the detector's own rule
            instead, if it has one.
        scoring: What a threshold from known anomalies maximises, if not F1.
        max_rows: The detector is fitted on a sample of at most this many rows.
        ranks_only: Place no threshold.

    Attributes:
        offset_: Rows whose `score_samples` is below it are flagged.
        rule_: What placed it: "contamination", "labels", "own" or "tail".
        flagged_: How many training rows are flagged, and of how many: all, or a sample of a large table.

    Examples:
        >>> import numpy as np
        >>> import optuna_zoo as oz
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> search = oz.tune("knn_distance", X, n_trials=2, n_jobs=1, verbose=0, random_state=0)
        >>> detector = search.best_estimator_
        >>> detector.predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
        >>> reasons = detector.explain([[0, 9, 0]])
        >>> int(reasons.to_numpy().argmax())  # The column that is to blame.
        1
    """

    constants_: Constants | None

    def __init__(
        self,
        model: Estimator,
        *,
        features: Preparer,
        target: TargetCoder,
        scaler: str | None = None,
        contamination: float | None = None,
        own_threshold: bool = True,
        scoring: str | Scorer | None = None,
        max_rows: int | None = None,
        ranks_only: bool = False,
        random_state: int = 0,
    ) -> None:
        self.model = model
        self.features = features
        self.target = target
        self.scaler = scaler
        self.contamination = contamination
        self.own_threshold = own_threshold
        self.scoring = scoring
        self.max_rows = max_rows
        self.ranks_only = ranks_only
        self.random_state = random_state

    def fit_rows(self, rowset: Rowset, fit: Fit | None = None) -> Self:
        from optuna_zoo.data.folds import Prepared

        X, y = rowset.X, rowset.y
        y = np.full(n_rows(X), None) if y is None else as_vector(y, "y", X, allow_gaps=True)
        train = Prepared.fit(self.features, self.target, replace(rowset, y=y))
        self.fit_prepared(train)
        flagged = self.prepared_scores(take(train.X, random_rows(train.X, SCORED_ROWS))) < self.offset_
        self.flagged_ = int(flagged.sum()), len(flagged)
        if len(shape_of(X)) == 2:
            usable = self.target_.transform(y) != ANOMALY
            if rowset.weights is not None:
                usable &= rowset.weights > 0
            self.usual_ = UsualValues(X, np.flatnonzero(usable))
            if isinstance(self.features_, TablePreparer):
                self.constants_ = Constants(self.features_.schema_, X, np.flatnonzero(usable))
        return self

    @config_context(enable_metadata_routing=False)
    def fit_prepared(self, train: "Prepared", fit: Fit | None = None, *, copy: bool = True) -> Self:
        from optuna_zoo.model.fitting.detector import fit_detector, learned_rows
        from optuna_zoo.model.threshold.placing import place_threshold, rule_for

        self.features_, self.target_, self.classes_ = train.features, train.target, train.target.classes_
        self.flagged_ = self.usual_ = self.constants_ = None
        order = np.random.default_rng(self.random_state).permutation(len(train.y))
        usable = order[train.y[order] != ANOMALY]
        if not len(usable):
            raise ValueError("Every training row is marked as an anomaly, so there is none to learn from.")
        self.scaler_, self.model_ = fit_detector(self, train, order, scores_only=self.ranks_only)
        self.predictor_ = self.model_
        self.n_fitted_rows_ = len(learned_rows(self, train, order))
        self._sample = take(train.X, usable[:_SCALE_ROWS])
        self.rule_ = rule_for(self, train)
        self.offset_ = 0.0 if self.ranks_only else place_threshold(self, train, order)
        if not self.ranks_only:  # This drops the sample, so that a deployed model does not store it.
            self.standard_scores(self.offset_)
        return self

    def prepared_scores(self, X: Table, fitted: Fitted | None = None) -> np.ndarray:
        """Return the scores of rows that `features_` has prepared, from this fit or from another."""
        scaler, model = fitted or (self.scaler_, self.model_)
        return normality(model, copied(X) if scaler is None else scaler.transform(X))

    def score_samples(self, X: Table) -> np.ndarray:
        """Higher for more normal rows. A change in a column that was constant puts a row below the cut."""
        check_fitted(self)
        scores = self.prepared_scores(self.features_.transform(X))
        if self.constants_ is None or not np.any(changes := self.constants_.changes(X)):
            return scores
        lowered = np.minimum(scores, self.offset_) - _SPREADS_A_CHANGE * self.spread_ * changes
        return np.where(changes, lowered, scores)

    def prepare(self, X: Table) -> Table:
        """What `model_` takes for the rows `X`, after the scaler too."""
        rows = super().prepare(X)
        if self.scaler_ is None:
            return rows
        scaled = self.scaler_.transform(self.features_.transform(X))
        return pd.DataFrame(scaled, rows.index, rows.columns) if isinstance(rows, pd.DataFrame) else scaled

    def _without(self, X: Table) -> Self:
        if not hasattr(self.model_, "without"):
            return self
        rows = self.features_.transform(X)
        other = copy.copy(self)
        other.model_ = self.model_.without(rows if self.scaler_ is None else self.scaler_.transform(rows))
        return other

    def standard_scores(self, scores: np.ndarray | float) -> np.ndarray:
        """Return `scores` in units of the training rows' spread, on a log-like scale in the tails."""
        if self._sample is not None:
            self.centre_, self.spread_ = centre_and_spread(self.prepared_scores(self._sample))
            self._sample = None
        return np.arcsinh((np.asarray(scores) - self.centre_) / self.spread_)

    def _absent(self) -> NoReturn:
        raise AttributeError("A detector gives scores and labels only.")

    predict_proba = transform = coef_ = intercept_ = property(_absent)

    def __sklearn_tags__(self) -> Tags:
        labelled = self.target.anomaly is not None
        return with_task(super().__sklearn_tags__(), "classification" if labelled else "anomaly")
