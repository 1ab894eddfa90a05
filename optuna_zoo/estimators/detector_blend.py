"""A weighted average of prepared detectors."""

from typing import Any, Self

import numpy as np

from optuna_zoo._types import Estimator, Table, Vector
from optuna_zoo.data.table import indexable, random_rows, take
from optuna_zoo.estimators.blend import Average
from optuna_zoo.estimators.prepared_detector import SCORED_ROWS, Verdicts


def standard_answers(detector: Estimator, X: Table) -> np.ndarray:
    """What a blend averages: for each row its score and the threshold, on a scale that detectors share."""
    scores = detector.score_samples(X)
    return detector.standard_scores(np.column_stack([scores, np.full(len(scores), detector.offset_)]))


class DetectorBlend(Verdicts, Average):
    """The weighted mean of detectors' standard scores, cut at the mean of their thresholds."""

    def fit(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None, **more: Any
    ) -> Self:
        return super().fit(X, y, sample_weight, **more).place_threshold(X)

    def place_threshold(self, X: Table) -> Self:
        """`X` holds the rows that the members were fitted on."""
        offsets = [each.standard_scores(each.offset_) for each in self.estimators_]
        self.offset_ = float(np.average(offsets, weights=self.weights))
        if (share := self.estimators_[0].contamination) is not None:
            X = indexable(X)
            rows = random_rows(X, 3 * SCORED_ROWS)
            self.offset_ = float(np.quantile(self.score_samples(take(X, rows)), share))
        return self

    def score_samples(self, X: Table) -> np.ndarray:
        """Higher for more normal rows."""
        return self._mean(X, standard_answers)[:, 0]
