"""Parameters as coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution


class Scale:
    """Arithmetic on values as Optuna stores them: the number itself, or a category's index.

    Each attribute is a number for one `Axis`, and an array for `Axes`.

    Attributes:
        stride: The distance between values; 0 for a continuous range.
        size: How many values there are.
    """

    categorical: Any
    low: Any
    high: Any
    log: Any
    stride: Any
    size: Any
    _start: Any
    _width: Any

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """Positions from 0 to 1, on the axis's own scale."""
        scaled = np.array(values, dtype=float)
        np.log(scaled, out=scaled, where=self.log)
        return (scaled - self._start) / self._width

    def from_unit(self, positions: np.ndarray) -> np.ndarray:
        """The valid values nearest to `positions`."""
        values = np.array(self._start + np.minimum(np.maximum(positions, 0), 1) * self._width)
        np.exp(values, out=values, where=self.log)
        return self.snap(np.where(positions >= 1, self.high, np.where(positions <= 0, self.low, values)))

    def snap(self, values: np.ndarray) -> np.ndarray:
        """The nearest valid values."""
        stride = np.where(self.stride, self.stride, 1)
        values = np.where(self.stride, self.low + np.rint((values - self.low) / stride) * stride, values)
        return np.minimum(np.maximum(values, self.low), self.high)


class Axis(Scale):
    """One parameter as a coordinate, as `Operators` are given it.

    Attributes:
        step: The distance between values; None for a continuous range.

    Examples:
        >>> import numpy as np
        >>> import optuna
        >>> from optuna_zoo.samplers import Axis
        >>> axis = Axis(optuna.distributions.FloatDistribution(1, 100, log=True))
        >>> axis.to_unit(np.array([10.0]))
        array([0.5])
    """

    def __init__(self, distribution: BaseDistribution) -> None:
        self.distribution = distribution
        self.categorical = isinstance(distribution, CategoricalDistribution)
        self.step: float | None
        if isinstance(distribution, CategoricalDistribution):
            self.low = 0
            self.high = len(distribution.choices) - 1
            self.step = 1
            self.log = False
        else:
            assert isinstance(distribution, FloatDistribution | IntDistribution)
            self.low = distribution.low
            self.high = distribution.high
            self.step = distribution.step
            self.log = distribution.log
        self.stride = self.step or 0
        if self.step:
            self.size = round((self.high - self.low) / self.step) + 1
        else:
            self.size = 1 if self.low == self.high else math.inf
        # Half a step more at each end gives the end values their full share.
        ends = self.low - self.stride / 2, self.high + self.stride / 2
        self._start, end = map(math.log, ends) if self.log else ends
        self._width = (end - self._start) or 1.0

    def internal(self, value: Any) -> float:
        """`value` as a float. NaN if this axis has no place for it, as for a category that it lacks."""
        try:
            return self.distribution.to_internal_repr(value)
        except (TypeError, ValueError):
            return math.nan

    def external(self, value: float) -> Any:
        """The valid parameter value nearest to `value`, as a plain Python object."""
        value = float(value)
        if self.step:
            value = self.low + round((value - self.low) / self.step) * self.step
        return self.distribution.to_external_repr(float(min(max(value, self.low), self.high)))

    def reads_like(self, other: "Axis") -> bool:
        """Whether both give every value the same internal one."""
        if self.categorical or other.categorical:
            return self.distribution == other.distribution
        return self.log == other.log


class Axes(Scale):
    """Many parameters at once, which spares a loop over them. The last dimension of values runs over them."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table
        self.low, self.high, self.stride, self.size, self._start, self._width = table[:6]
        self.log, self.categorical = table[6:] > 0

    @classmethod
    def of(cls, axes: Sequence[Axis]) -> "Axes":
        rows = [(a.low, a.high, a.stride, a.size, a._start, a._width, a.log, a.categorical) for a in axes]
        return cls(np.array(rows, dtype=float).reshape(-1, 8).T.copy())

    def __getitem__(self, columns: np.ndarray) -> "Axes":
        return Axes(self._table.take(columns, axis=1))
