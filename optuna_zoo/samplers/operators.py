"""How values are made, changed and mixed, one coordinate at a time."""

import numpy as np

from optuna_zoo.samplers.axis import Axis


class Operators:
    """Subclass it and pass `operators=` to replace any of the three.

    Each works on an array of values of one axis, and returns valid values.
    """

    def generate(self, axis: Axis, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` values, uniform on the axis's own scale."""
        return axis.from_unit(rng.random(n))

    def mutate(
        self, axis: Axis, values: np.ndarray, rng: np.random.Generator, scale: np.ndarray | float = 0.15
    ) -> np.ndarray:
        """A different value for each of `values`. `scale` is a typical move, as a share of the range."""
        if axis.size == 1:
            return values
        if axis.categorical:
            return (values + rng.integers(1, int(axis.size), len(values))) % axis.size
        move = rng.standard_normal(len(values)) * scale
        # An end of the range can be reached exactly, and is left inwards.
        move = np.where(values <= axis.low, np.abs(move), np.where(values >= axis.high, -np.abs(move), move))
        moved = axis.from_unit(axis.to_unit(values) + move)
        if axis.step:
            stayed = np.abs(moved - values) < axis.step / 2
            return np.where(stayed, axis.snap(values + np.copysign(axis.step, move)), moved)
        return np.where(moved == values, np.nextafter(values, np.copysign(np.inf, move)), moved)

    def cross(
        self, axis: Axis, first: np.ndarray, second: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Either parent's value or, for half of the numbers, a point on the line through both."""
        either = np.where(rng.random(len(first)) < 0.5, first, second)
        if axis.categorical:
            return either
        share = rng.uniform(-0.25, 1.25, len(first))
        blend = axis.from_unit(share * axis.to_unit(first) + (1 - share) * axis.to_unit(second))
        return np.where((rng.random(len(first)) < 0.5) & (first != second), blend, either)
