"""The scalings that a detector's search chooses among. They follow the preparation, which standardises."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import Estimator, Table, Vector
from optuna_zoo.estimators.detectors.base import total_variance, two_valued
from optuna_zoo.estimators.detectors.ellipsoid import Ellipsoid

SCALERS = ("standard", "minmax", "robust", "whitened")
_NORMAL_IQR = 1.349
_OFTEN, _NEARLY_ALWAYS = 0.25, 0.85  # Beyond the second, the other values may be the very anomalies.


def make_scaler(name: str) -> Estimator:
    """An unfitted transformer. "standard" leaves the prepared rows as they are."""
    if name not in SCALERS:
        raise ValueError(f"scaler must be one of {', '.join(map(repr, SCALERS))}, not {name!r}.")
    return FunctionTransformer() if name == "standard" else Rescaler(name)


class Rescaler(TransformerMixin, BaseEstimator):
    """Weighs the columns anew but keeps their total variance, so that a kernel's width keeps its meaning.

    Args:
        method: "minmax" gives the columns one range, from zero. "robust" gives them one interquartile
            range, around the median. "whitened" removes their correlations.
    """

    def __init__(self, method: str = "robust") -> None:
        self.method = method

    def fit(self, X: Table, y: "Vector | None" = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        if self.method == "whitened":
            self.ellipsoid_ = Ellipsoid(X)
        elif self.method == "minmax":
            self.origin_: np.ndarray = X.min(axis=0)
            self.units_ = _usable(np.ptp(X, axis=0))
        elif self.method == "robust":
            low, self.origin_, high = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
            middle, deviation = (high - low) / _NORMAL_IQR, X.std(axis=0)
            # A column that is mostly one value has no middle range to go by.
            self.units_ = _usable(np.where(middle > 1e-3 * deviation, middle, deviation))
        else:
            raise ValueError(f"method must be 'minmax', 'robust' or 'whitened', not {self.method!r}.")
        self.factor_ = (total_variance(X) / total_variance(self._weigh(X))) ** 0.5
        return self

    def _weigh(self, X: np.ndarray) -> np.ndarray:
        return self.ellipsoid_.whiten(X) if self.method == "whitened" else (X - self.origin_) / self.units_

    def transform(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "factor_")
        rows = self._weigh(validate_data(self, X, dtype=np.float64, reset=False))
        rows *= self.factor_
        return rows


class MostlyZeroLog:
    """Takes the log of each column that often has its lowest value, and keeps its variance.

    The central rows of such a column hardly differ, so its ordinary tail would drown all other columns.
    """

    def __init__(self, X: np.ndarray) -> None:
        zeros = np.quantile(X, _OFTEN / 2, axis=0, method="lower")
        often = np.mean(zeros == X, axis=0) > _OFTEN
        varies = np.mean(zeros < X, axis=0) > 1 - _NEARLY_ALWAYS
        self._columns = np.flatnonzero(often & varies & ~two_valued(X))
        self._zeros = zeros[self._columns]
        amounts = X[:, self._columns] - self._zeros
        self._units = np.array([np.median(column[column > 0]) for column in amounts.T])
        self._scales = amounts.std(axis=0) / self._logs(X).std(axis=0)

    def _logs(self, X: np.ndarray) -> np.ndarray:
        amounts = (X[:, self._columns] - self._zeros) / self._units
        return np.where(amounts > 0, np.log1p(np.abs(amounts)), amounts)

    def transform(self, X: np.ndarray) -> np.ndarray:
        rows = X.copy()
        rows[:, self._columns] = self._logs(X) * self._scales
        return rows


def _usable(units: np.ndarray) -> np.ndarray:
    """1 for a column that is constant but for rounding."""
    return np.where(units > 1e-12 * units.max(), units, 1.0)
