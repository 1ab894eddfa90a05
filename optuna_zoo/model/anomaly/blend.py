"""A weighted average of prepared detectors."""

import copy
from typing import Any, Self

import numpy as np

from optuna_zoo._types import Estimator, Table, Vector
from optuna_zoo.data.table import indexable, random_rows, take
from optuna_zoo.model.anomaly.detector import QUANTILE_ROWS, SCORED_ROWS, DeployedDetector
from optuna_zoo.model.blend import Average


def standard_answers(detector: Estimator, X: Table) -> np.ndarray:
    """What a blend averages: for each row its score and the threshold, on a scale that detectors share."""
    scores = detector.score_samples(X)
    return detector.standard_scores(np.column_stack([scores, np.full(len(scores), detector.offset_)]))


class DetectorBlend(DeployedDetector, Average):
    """The weighted mean of detectors' standard scores, cut at the mean of their thresholds.

    Examples:
        >>> import numpy as np
        >>> import optuna_zoo as oz
        >>> from optuna_zoo.estimators import DetectorBlend
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> members = [
        ...     oz.tune(name, X, n_trials=1, n_jobs=1, verbose=0, random_state=0).best_estimator_
        ...     for name in ("knn_distance", "gaussian")
        ... ]
        >>> DetectorBlend(members, weights=[0.5, 0.5]).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        return super().fit(X, y, sample_weight, **more).place_threshold(X)

    def place_threshold(self, X: Table) -> Self:
        """Place the blend's threshold, given the rows `X` that the members were fitted on."""
        offsets = [each.standard_scores(each.offset_) for each in self.estimators_]
        self.offset_ = float(np.average(offsets, weights=self.weights))
        X, first = indexable(X), self.estimators_[0]
        most = SCORED_ROWS if first.contamination is None else QUANTILE_ROWS
        scores = self.score_samples(take(X, random_rows(X, most)))
        if first.contamination is not None:
            self.offset_ = float(np.quantile(scores, first.contamination))
        self.flagged_ = int((scores < self.offset_).sum()), len(scores)
        self.rule_, self.usual_ = first.rule_, first.usual_
        return self

    def _without(self, X: Table) -> Self:
        other = copy.copy(self)
        other.estimators_ = [each._without(X) for each in self.estimators_]
        return other

    def score_samples(self, X: Table) -> np.ndarray:
        """Higher for more normal rows."""
        return self._mean(X, standard_answers)[:, 0]
