"""A regression target whose predictions are made to suit the score."""

import numpy as np
from sklearn.base import clone

from optuna_zoo.data.target import TargetScaler


class AdjustedTarget(TargetScaler):
    """Prepares the target as `target` does, and adjusts the predictions on their way back.

    Args:
        output: Of a loss with several outputs, such as a mean and a variance, the one to predict.
        shift: Added to every prediction, so that a quantile covers its share of new rows.
        floor: No prediction is below this share of the target's mean, or its least positive value if that is
            lower. A deviance is undefined from zero down.

    Example:
        >>> target = AdjustedTarget(TargetScaler(), floor=0.01)
        >>> _ = target.fit_transform(np.array([0.0, 4.0]))
        >>> target.inverse_transform(np.array([-1.0, 3.0])).tolist()
        [0.02, 3.0]
    """

    def __init__(
        self, target: TargetScaler, output: int | None = None, shift: float = 0.0, floor: float | None = None
    ) -> None:
        self.target = target
        self.output = output
        self.shift = shift
        self.floor = floor

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        self.target_ = clone(self.target)
        self.lowest_ = -np.inf
        if self.floor is not None:
            self.lowest_ = float(y[y > 0].min(initial=self.floor * abs(y.mean())))
        return self.target_.fit_transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return self.target_.transform(y)

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        answers = self.target_.inverse_transform(y if self.output is None else y[:, self.output])
        return np.maximum(answers + self.shift, self.lowest_)

    @property
    def scale_(self) -> float:
        return self.target_.scale_

    @property
    def offset_(self) -> float:
        return self.target_.offset_ + self.shift
