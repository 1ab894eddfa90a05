"""A regression target whose predictions are kept to what the score can judge."""

from dataclasses import field

import numpy as np
from sklearn.base import clone

from optuna_zoo.data.target import TargetScaler
from optuna_zoo.estimators.common.parameters import parameters


@parameters
class AdjustedTarget(TargetScaler):
    """Prepares the target as `target` does, and adjusts the predictions on their way back.

    Args:
        output: Of a loss with several outputs, such as a mean and a variance, the one to predict.
        floor: No prediction is below this share of the target's mean, or its least positive value if that is
            lower or the target has no zeros. A deviance is undefined for a prediction of 0 or less.

    Examples:
        >>> target = AdjustedTarget(TargetScaler(), floor=0.01)
        >>> _ = target.fit_transform(np.array([0.0, 4.0]))
        >>> target.inverse_transform(np.array([-1.0, 3.0])).tolist()
        [0.02, 3.0]
    """

    target: TargetScaler = field(kw_only=False)
    output: int | None = None
    floor: float | None = None
    active_ = True  # The bare model's predictions differ from these.
    lowest_ = -np.inf

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        self.target_ = clone(self.target)
        if self.floor and y.min() > 0:
            self.lowest_ = float(y.min())
        elif self.floor is not None:
            self.lowest_ = float(y[y > 0].min(initial=self.floor * abs(y.mean())))
        return self.target_.fit_transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return self.target_.transform(y)

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        answers = self.target_.inverse_transform(y if self.output is None else y[:, self.output])
        return np.maximum(answers, self.lowest_)

    @property
    def scale_(self) -> float:
        return self.target_.scale_

    @property
    def offset_(self) -> float:
        return self.target_.offset_


class UnitMean(TargetScaler):
    """Divides a target that is never negative by its mean. Under a log link, only the intercept changes."""

    active_ = True

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        self.offset_, self.scale_ = 0.0, float(y.mean()) or 1.0
        return self.transform(y)
