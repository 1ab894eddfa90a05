"""A skewed regression target, learned through its log or its square root."""

from typing import Literal

import numpy as np
from scipy import stats

from optuna_zoo.data.target import TargetScaler

_SKEWED = 1.0
_HEADROOM = 0.25  # Of the transformed range. A linear model's far guess would otherwise explode.


def is_skewed(y: np.ndarray) -> bool:
    """Whether these amounts have a long upper tail, no negative value, and are more than a few counts."""
    return bool(y.ndim == 1 and y.min() >= 0 and np.mean(y > 0) > 0.5 and stats.skew(y / y.max()) > _SKEWED)


class SkewedTarget(TargetScaler):
    """Gives the model the target's log or square root, and its answers back in the target's unit.

    The transformed target keeps the mean and spread of the plain one, so a model's settings keep their scale.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import SkewedTarget
        >>> target = SkewedTarget(curve="log")
        >>> target.inverse_transform(target.fit_transform(np.array([1.0, 10.0, 100.0]))).round(6).tolist()
        [1.0, 10.0, 100.0]
    """

    def __init__(
        self, when: Literal["always", "extreme", "never"] = "never", curve: Literal["log", "sqrt"] = "log"
    ) -> None:
        super().__init__(when)
        self.curve = curve

    def fit_transform(self, y: np.ndarray) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        if y.min() < 0:
            raise ValueError(f"The {self.curve} of the target needs amounts of 0 or more, not {y.min():g}.")
        self.shift_ = 0.0 if y.min() > 0 else float(y.mean() / 10 or 1.0)
        self.lowest_ = float(y.min())
        curved = self._curved(y)
        self.highest_ = float(curved.max() + _HEADROOM * np.ptp(curved))
        plain = TargetScaler(self.when).fit_transform(y)
        self.scale_ = (curved.std() or 1.0) / (plain.std() or 1.0)
        self.offset_ = curved.mean() - plain.mean() * self.scale_
        return self.transform(y)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return super().transform(self._curved(np.asarray(y, dtype=np.float64)))

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        curved = np.minimum(super().inverse_transform(y), self.highest_)
        if self.curve == "sqrt":
            return np.maximum(curved, 0) ** 2
        return np.maximum(np.exp(curved) - self.shift_, 0)

    def _curved(self, y: np.ndarray) -> np.ndarray:
        if self.curve == "sqrt":
            return np.sqrt(np.maximum(y, 0))
        return np.log(np.where(y + self.shift_ > 0, y, self.lowest_) + self.shift_)
