"""Empirical cumulative distributions, a column at a time."""

import numpy as np

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.detectors.base import Detector

_NORMAL_DECILES = 2.563  # The distance between a Gaussian's outer deciles, in standard deviations.
_USUAL_REACH = 3.0  # In standard deviations. Up to here, ranks alone tell how remote a value is.


@parameters
class ECODDetector(Detector):
    """Scores a row by the sum, over its columns, of the log share of training rows that lie as far out.

    This is ECOD (Li and others, 2022), except that a row's score never depends on the other rows scored.

    Args:
        tails: "both" takes the nearer tail of each column, "skewed" the one that the column leans to.
        distance_weight: Ranks cannot tell the largest value from a thousand times it. So a value more than
            three standard deviations from the median loses this much for each further one. 0 is plain ECOD.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to keep; None for all.

    Examples:
        >>> from optuna_zoo.estimators import ECODDetector
        >>> detector = ECODDetector().fit([[value] for value in range(100)])
        >>> detector.predict([[50], [500]]).tolist()
        [1, -1]
    """

    tails: str = one_of("both", "skewed")
    distance_weight: float = number(2.0, "[0, inf)")
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(10_000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        self.sorted_ = np.sort(X.T, axis=1)
        self.leans_left_ = (X**3).mean(axis=0) < 0
        low, self.median_, high = np.quantile(X, [0.1, 0.5, 0.9], axis=0)
        # Anomalies inflate the standard deviation, but a column that is mostly one value has nothing else.
        units = np.where(high > low, (high - low) / _NORMAL_DECILES, X.std(axis=0))
        self.units_ = np.where(np.ptp(X, axis=0) > 0, units, units.max() or 1.0)

    def _score(self, X: np.ndarray) -> np.ndarray:
        rows = self.sorted_.shape[1]
        columns = list(zip(self.sorted_, X.T, strict=True))
        left = np.column_stack([np.searchsorted(known, new, "right") for known, new in columns])
        right = rows - np.column_stack([np.searchsorted(known, new, "left") for known, new in columns])
        as_far = np.minimum(left, right) if self.tails == "both" else np.where(self.leans_left_, left, right)
        beyond = np.maximum(np.abs(X - self.median_) / self.units_ - _USUAL_REACH, 0)
        return (np.log((as_far + 1) / (rows + 1)) - self.distance_weight * beyond).sum(axis=1)
