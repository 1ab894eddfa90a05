"""One parameter as a coordinate."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution


class Axis:
    """Values are floats, as Optuna stores them: the number itself, or a category's index.

    Attributes:
        step: The distance between values; None for a continuous range.
        size: How many values there are.
    """

    def __init__(self, distribution: BaseDistribution) -> None:
        self.distribution = distribution
        self.categorical = isinstance(distribution, CategoricalDistribution)
        self.low: float
        self.high: float
        self.step: float | None
        if isinstance(distribution, CategoricalDistribution):
            self.low, self.high, self.step, self.log = 0, len(distribution.choices) - 1, 1, False
        else:
            assert isinstance(distribution, FloatDistribution | IntDistribution)
            self.low, self.high = distribution.low, distribution.high
            self.step, self.log = distribution.step, distribution.log
        self.size = (
            round((self.high - self.low) / self.step) + 1
            if self.step
            else 1
            if self.low == self.high
            else math.inf
        )
        # Half a step more at each end gives the end values their full share.
        ends = self.low - (self.step or 0) / 2, self.high + (self.step or 0) / 2
        self._start, end = map(math.log, ends) if self.log else ends
        self._width = (end - self._start) or 1.0

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """Positions from 0 to 1, on the axis's own scale."""
        return ((np.log(values) if self.log else values) - self._start) / self._width

    def from_unit(self, positions: np.ndarray) -> np.ndarray:
        values = self._start + np.clip(positions, 0, 1) * self._width
        return self.snap(np.exp(values) if self.log else values)

    def snap(self, values: np.ndarray) -> np.ndarray:
        """The nearest valid values."""
        if self.step:
            values = self.low + np.round((values - self.low) / self.step) * self.step
        return np.minimum(np.maximum(values, self.low), self.high)

    def internal(self, value: Any) -> float:
        return self.distribution.to_internal_repr(value)

    def external(self, value: float) -> Any:
        """The valid parameter value nearest to `value`, as a plain Python object."""
        return self.distribution.to_external_repr(float(self.snap(np.array(value))))


def value_key(distribution: BaseDistribution, value: Any) -> Hashable:
    """Equal for values that mean the same setting."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.to_internal_repr(value)
    if isinstance(distribution, FloatDistribution) and distribution.step:
        return round(value / distribution.step, 6)
    return value
