"""A quick boosted model on a sample of the numeric columns, which tells where to generate new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_zoo.data.encoders.base import Target
from optuna_zoo.data.reading import Cells

PROBED_ROWS = 8000
_ROUNDS = 30
_MOST_CLASSES = 4  # Only the largest are probed.
_SETTINGS = {
    "learning_rate": 0.25,
    "num_leaves": 8,
    "min_data_in_leaf": 10,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Probe:
    """What the model found.

    Attributes:
        numbers: The sampled rows.
        centred: Their target, less its mean.
        errors: What the model leaves unexplained in them.
        gains: Each column's share of what it explains.
    """

    numbers: np.ndarray
    centred: np.ndarray
    errors: np.ndarray
    gains: np.ndarray

    @classmethod
    def of(cls, cells: Cells, places: Sequence[int], target: Target) -> "Probe":
        import lightgbm

        rows = np.random.default_rng(0).permutation(len(cells))[:PROBED_ROWS]
        numbers = cells.measurements(places, rows)
        values = target.values[rows]
        values = values[:, np.argsort(-values.sum(axis=0), kind="stable")[:_MOST_CLASSES]]
        settings = _SETTINGS | {"objective": "binary" if target.classifies else "regression"}
        errors = np.zeros(values.shape)
        gains = np.zeros(len(places))
        for i, column in enumerate(values.T):
            model = lightgbm.train(settings, lightgbm.Dataset(numbers, column), _ROUNDS)
            errors[:, i] = column - model.predict(numbers, num_threads=1)
            gains += model.feature_importance("gain")
        return cls(
            numbers, values - values.mean(axis=0), errors - errors.mean(axis=0), gains / (gains.sum() or 1.0)
        )

    @property
    def strongest(self) -> list[int]:
        """The columns that the model uses, best first."""
        return [int(i) for i in np.argsort(-self.gains, kind="stable") if self.gains[i] > 0]
