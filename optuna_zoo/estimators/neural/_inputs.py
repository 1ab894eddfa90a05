"""Tables, images and sequences: from what the user gives to standardised tensors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, validate_data
from torch import Tensor

from optuna_zoo._text import count, some
from optuna_zoo._types import Estimator, Table


class Tables:
    """Rows of numbers. Each column is a channel.

    `read` gives an array with the channels last, and `tensors` gives the network's input.
    """

    exact = True  # Predict in 64-bit floats, so that a row's answer does not depend on its batch.
    shape: tuple[int, ...]

    def read(self, model: Estimator, X: Table, reset: bool) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            other = [name for name, dtype in X.dtypes.items() if not _may_hold_numbers(dtype)]
            if other:
                raise ValueError(
                    f"{type(model).__name__} takes only numbers, but X has other values in {some(other)}. "
                    "Encode or drop those columns."
                )
        return validate_data(model, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def fit(self, rows: np.ndarray) -> None:
        self.shape = rows.shape[1:]
        self._fit_scale(rows)
        # Scaling would blow up the indicator of a rare category.
        self.scale[((rows == 0) | (rows == 1)).all(axis=0)] = 1.0

    def tensors(self, rows: np.ndarray, dtype: torch.dtype) -> "Tensor | Ragged":
        return self._standardised(rows, dtype)

    def _fit_scale(self, values: np.ndarray) -> None:
        empty = np.isnan(values).all(axis=0)
        scaler = StandardScaler().fit(np.where(empty, 0.0, values) if empty.any() else values)
        self.mean, self.scale = scaler.mean_, np.where(empty, np.inf, scaler.scale_)

    def _standardised(self, values: np.ndarray, dtype: torch.dtype) -> Tensor:
        """A missing value becomes its channel's mean."""
        return torch.from_numpy((values - self.mean) / self.scale).to(dtype).contiguous().nan_to_num_()


def _may_hold_numbers(dtype: object) -> bool:
    return pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_object_dtype(dtype)


class Images(Tables):
    """Arrays of shape (n, h, w), (n, c, h, w) or (n, h, w, c). The network gets (n, c, h, w)."""

    exact = False  # Convolutions are slow in 64-bit floats.

    def read(self, model: Estimator, X: Table, reset: bool) -> np.ndarray:
        X = check_array(X, allow_nd=True, dtype=[np.float32, np.float64], ensure_all_finite="allow-nan")
        if reset:
            if X.ndim > 4 or 0 in X.shape:
                raise ValueError(
                    f"Images have the shape (n, h, w), (n, c, h, w) or (n, h, w, c), not {X.shape}."
                )
            self.given = X.shape[1:]
        elif X.shape[1:] != self.given:
            raise ValueError(f"Each image must have the shape {self.given}, as at fit, not {X.shape[1:]}.")
        if X.ndim == 3:
            return X[..., None]
        return X if X.shape[3] < X.shape[1] else np.moveaxis(X, 1, 3)

    def fit(self, rows: np.ndarray) -> None:
        _, height, width, channels = rows.shape
        self.shape = (channels, height, width)
        self._fit_scale(rows.reshape(-1, channels))

    def tensors(self, rows: np.ndarray, dtype: torch.dtype) -> Tensor:
        return self._standardised(rows, dtype).permute(0, 3, 1, 2).contiguous()


@dataclass(frozen=True)
class Ragged:
    """Sequences of any lengths, stored end to end."""

    values: Tensor
    starts: Tensor
    lengths: Tensor

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Tensor | slice) -> "Ragged":
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows])

    def to(self, device: torch.device) -> "Ragged":
        return Ragged(self.values.to(device), self.starts.to(device), self.lengths.to(device))

    def padded(self) -> Tensor:
        """(steps, rows, channels). A short sequence repeats its last step."""
        steps = torch.arange(int(self.lengths.max()), device=self.values.device)[:, None]
        return self.values[self.starts + steps.minimum(self.lengths - 1)]


class Sequences(Tables):
    """(rows, steps), (rows, steps, channels) or a list of sequences. `read` gives an array of arrays."""

    def read(self, model: Estimator, X: Table, reset: bool) -> np.ndarray:
        is_list = isinstance(X, list | tuple) or (
            X.ndim == 1 and X.dtype == object if hasattr(X, "ndim") else False
        )
        if not is_list and (sparse.issparse(X) or len(X.shape) < 3):
            X = super().read(model, X, reset)
        elif reset:
            forget_columns(model)
        rows = np.empty(len(X), dtype=object)
        if not len(rows):
            raise ValueError("X holds no sequences.")
        for place, sequence in enumerate(X):
            rows[place] = _steps(sequence, place)
        if reset:
            self.shape = rows[0].shape[1:]
            if is_list and len({np.shape(sequence) for sequence in X}) == 1 and np.ndim(next(iter(X))) == 1:
                model.n_features_in_ = len(next(iter(X)))  # It is also a table.
        for place, steps in enumerate(rows):
            if steps.shape[1:] != self.shape:
                raise ValueError(
                    f"Sequence {place} has {count(steps.shape[1], 'channel')}, but the model takes "
                    f"{self.shape[0]}. Give each sequence the shape (steps, {self.shape[0]})."
                )
        return rows

    def fit(self, rows: np.ndarray) -> None:
        self._fit_scale(np.concatenate(list(rows)))

    def tensors(self, rows: np.ndarray, dtype: torch.dtype) -> Ragged:
        lengths = torch.tensor([len(steps) for steps in rows])
        return Ragged(
            self._standardised(np.concatenate(list(rows)), dtype), lengths.cumsum(0) - lengths, lengths
        )


def forget_columns(model: Estimator) -> None:
    """Drop what an earlier fit on a table recorded."""
    for name in ("n_features_in_", "feature_names_in_"):
        vars(model).pop(name, None)


def _steps(sequence: ArrayLike, place: int) -> np.ndarray:
    """(steps, channels). Empty steps at the end are padding, and another gap repeats the value before it."""
    try:
        steps = np.asarray(sequence, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Sequence {place} must hold only numbers, as many at each step ({error})."
        ) from None
    if steps.ndim not in (1, 2) or not steps.size:
        raise ValueError(
            f"Sequence {place} has the shape {steps.shape}. Each needs the shape (steps,) or "
            "(steps, channels), with at least one step."
        )
    steps = steps.reshape(len(steps), -1)
    if np.isfinite(steps).all():
        return steps
    if np.isinf(steps).any():
        raise ValueError(f"Sequence {place} holds an infinite value. Replace it with a number or NaN.")
    last_known = np.maximum.accumulate(np.where(np.isnan(steps), 0, np.arange(len(steps))[:, None]))
    return np.take_along_axis(steps, last_known, axis=0)[: last_known.max() + 1]
