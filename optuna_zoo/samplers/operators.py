"""How values are made, changed and mixed, one coordinate at a time."""

import numpy as np

from optuna_zoo.samplers.axis import Scale


class Operators:
    """The three ways in which a sampler gets a value. Subclass it and pass `operators=` to replace any.

    A method of a subclass is given one `Axis` and an array of its values, and returns valid values.

    Examples:
        >>> from optuna_zoo.samplers import MutationSampler, Operators
        >>> class Timid(Operators):
        ...     def mutate(self, axis, values, rng, scale=0.15):
        ...         return super().mutate(axis, values, rng, scale / 4)
        >>> sampler = MutationSampler(operators=Timid())
    """

    def generate(self, axis: Scale, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` values, uniform on the axis's own scale."""
        return axis.from_unit(rng.random(n))

    def mutate(
        self, axis: Scale, values: np.ndarray, rng: np.random.Generator, scale: np.ndarray | float = 0.15
    ) -> np.ndarray:
        """A different value for each of `values`. `scale` is a typical move, as a share of the range."""
        size = np.where(axis.categorical, axis.size, 2)
        other_category = (values + 1 + np.floor(rng.random(len(values)) * (size - 1))) % size
        move = rng.standard_normal(len(values)) * scale
        # An end of the range can be reached exactly, and is left inwards.
        move = np.where(values <= axis.low, np.abs(move), np.where(values >= axis.high, -np.abs(move), move))
        moved = axis.from_unit(axis.to_unit(values) + move)
        least = np.maximum(axis.stride, np.abs(np.spacing(values)))
        moved = np.where(np.abs(moved - values) > least / 2, moved, values + np.copysign(least, move))
        return axis.snap(np.where(axis.categorical, other_category, moved))

    def cross(
        self, axis: Scale, first: np.ndarray, second: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Either parent's value or, for half of the numbers, a point on the line through both."""
        either = np.where(rng.random(len(first)) < 0.5, first, second)
        if axis.categorical:
            return either
        share = rng.uniform(-0.25, 1.25, len(first))
        blend = axis.from_unit(share * axis.to_unit(first) + (1 - share) * axis.to_unit(second))
        return np.where((rng.random(len(first)) < 0.5) & (first != second), blend, either)
