"""A space as the columns of a table."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.samplers.axis import Axes, Axis
from optuna_zoo.samplers.conditions import Branches

_CATEGORY = 0.28  # The height of a category's entry in a vector,
_INACTIVE = 0.1  # and of the entry that marks a number as inactive.


class Layout:
    """A setting is a row with a column for each parameter, and NaN where that is inactive.

    Attributes:
        columns: The column of each name.
        scale: All axes as one.
    """

    def __init__(self, axes: Mapping[str, Axis], branches: Branches) -> None:
        self.columns = {name: column for column, name in enumerate(axes)}
        self.axes = list(axes.values())
        self.scale = Axes.of(self.axes)
        self.branches = branches

    @cached_property
    def decides(self) -> np.ndarray:
        """Whether the parameter of the row has a say in that of the column being active."""
        decides = np.zeros((len(self.axes), len(self.axes)), dtype=bool)
        for column in self.branches.conditions:
            decides[list(self.branches.ancestors(column)), column] = True
        return decides

    @cached_property
    def switches(self) -> np.ndarray:
        """The categorical columns that select a branch."""
        return np.flatnonzero(self.decides.any(axis=1) & self.scale.categorical)

    def encode(self, params: Sequence[ReadOnlyParams]) -> np.ndarray:
        """The settings. A name or a category that the space lacks is left out."""
        settings = np.full((len(params), len(self.axes)), np.nan)
        for setting, entries in zip(settings, params, strict=True):
            for name, value in entries.items():
                if (column := self.columns.get(name)) is not None:
                    setting[column] = self.axes[column].internal(value)
        return settings

    def decode(self, setting: np.ndarray) -> Params:
        entries = zip(self.columns, self.axes, setting.tolist(), strict=True)
        return {name: axis.external(value) for name, axis, value in entries if value == value}

    def outside(self, settings: np.ndarray) -> np.ndarray:
        """Which settings have a number beyond its range."""
        return ((settings < self.scale.low) | (settings > self.scale.high)).any(axis=1)

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The columns of numbers and of conditional numbers; the column and the index of each category."""
        branches = self.branches
        numbers = np.flatnonzero(~self.scale.categorical)
        conditional = [c for c in numbers.tolist() if branches.conditions.get(c) != () or c in branches.added]
        choices = [(c, i) for c, axis in enumerate(self.axes) if axis.categorical for i in range(axis.size)]
        owners, indices = np.array(choices, dtype=int).reshape(-1, 2).T
        return numbers, np.array(conditional, dtype=int), owners, indices

    @cached_property
    def parameters(self) -> np.ndarray:
        """For each entry of a vector, the column that it comes from. Every column has an entry."""
        return np.concatenate(self._entries[:3])

    @cached_property
    def _numbers(self) -> Axes:
        return self.scale[self._entries[0]]

    def embed(self, settings: np.ndarray) -> np.ndarray:
        """Vectors whose distances mean something.

        A range spans 1, two categories are about 0.4 apart, and inactive lies just off a range's middle.
        """
        numbers, conditional, owners, indices = self._entries
        positions = self._numbers.to_unit(settings[:, numbers]) - 0.5
        positions[np.isnan(positions)] = 0
        inactive = np.isnan(settings[:, conditional]) * _INACTIVE
        return np.concatenate([positions, inactive, (settings[:, owners] == indices) * _CATEGORY], axis=1)
