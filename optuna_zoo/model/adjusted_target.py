"""A regression target whose predictions are made to suit the score."""

import numpy as np
from sklearn.base import clone

from optuna_zoo._types import Estimator
from optuna_zoo.data.target import TargetScaler


class AdjustedTarget(TargetScaler):
    """Prepares the target as `target` does, and adjusts the predictions on their way back.

    Args:
        output: Of a loss with several outputs, such as a mean and a variance, the one to predict.
        shift: Added to every prediction, so that a quantile covers its share of new rows.
        floor: No prediction is below this share of the target's mean, or its least positive value if that is
            lower or the target has no zeros. A deviance is undefined from zero down.

    Examples:
        >>> target = AdjustedTarget(TargetScaler(), floor=0.01)
        >>> _ = target.fit_transform(np.array([0.0, 4.0]))
        >>> target.inverse_transform(np.array([-1.0, 3.0])).tolist()
        [0.02, 3.0]
    """

    active_ = True  # The bare model does not predict alike.
    lowest_ = -np.inf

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
        if self.floor and y.min() > 0:
            self.lowest_ = float(y.min())
        elif self.floor is not None:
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


class UnitMean(TargetScaler):
    """Divides a target that is never negative by its mean, which a log link takes as a shift."""

    active_ = True

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        self.offset_, self.scale_ = 0.0, float(y.mean()) or 1.0
        return self.transform(y)


def shift_predictions(estimator: Estimator, shift: float) -> None:
    """Add `shift` to what a prepared model or a blend predicts, now and when it is fitted again."""
    members = [*vars(estimator).get("estimators", ()), *vars(estimator).get("estimators_", ())]
    if "target" not in vars(estimator):
        for member in members + ([estimator.estimator] if "estimator" in vars(estimator) else []):
            shift_predictions(member, shift)
        return
    estimator.set_params(target=AdjustedTarget(estimator.target, shift=shift))
    if "target_" in vars(estimator):
        fitted = AdjustedTarget(estimator.target_, shift=shift)
        fitted.target_ = estimator.target_
        vars(estimator)["target_"] = fitted
