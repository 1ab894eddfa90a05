"""What a deployed model keeps of its training rows."""

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.model.drift.table import summarise
from optuna_zoo.model.explaining.background import keep_background


def remember_rows(model: Estimator, data: Dataset, rows: np.ndarray | None = None) -> None:
    """Give a fitted model what `drift` and `explain` need of these rows of `data`, or of all."""
    summarise(model, data, rows)
    keep_background(model, data, rows)
