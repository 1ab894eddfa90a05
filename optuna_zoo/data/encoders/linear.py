"""A linear model on very wide blocks, fitted for all inner folds and classes in the same passes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from optuna_zoo.data.encoders.base import Target
from optuna_zoo.data.memo import Matrix

_MOST_STEPS = 30
_SMALL_GAIN = 1e-3  # Of the out-of-fold loss. Two such steps in a row end the fit.
_PENALTY = {True: 0.45, False: 5.0}  # For log loss and for squared error, on rows of unit length.
_PRIOR_MASS = 0.5  # That of a few rows, so that a rare n-gram seems to lean less than it does.
_EVEN_RATE = 0.3
_LEANING_RATE = 3.0


@dataclass
class Block:
    """Inputs as 32-bit floats. With `codes`, each row of the table is one of the matrix's distinct rows."""

    matrix: Matrix
    codes: np.ndarray | None

    def times(self, weights: np.ndarray) -> np.ndarray:
        product = self.matrix @ weights
        return product if self.codes is None else product[self.codes]

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self.matrix.T @ (values if self.codes is None else self._sums @ values)

    def rows(self, picked: np.ndarray) -> Matrix:
        """Some of the distinct rows."""
        return self.matrix[picked]

    @cached_property
    def squares(self) -> np.ndarray:
        """Each column's sum of squares."""
        squared = self.matrix**2 if isinstance(self.matrix, np.ndarray) else self.matrix.power(2)
        return squared.T @ self._repeats

    @property
    def _repeats(self) -> np.ndarray:
        if self.codes is None:
            return np.ones(self.matrix.shape[0], np.float32)
        return np.bincount(self.codes, minlength=self.matrix.shape[0]).astype(np.float32)

    @cached_property
    def _sums(self) -> sparse.csc_matrix:
        assert self.codes is not None
        n_rows = len(self.codes)
        parts = np.ones(n_rows, np.float32), self.codes, np.arange(n_rows + 1)
        return sparse.csc_matrix(parts, shape=(self.matrix.shape[0], n_rows))


@dataclass
class FlagBlock(Block):
    """A sparse matrix of ones, times a scale for each row and column. The product is never written out."""

    matrix: sparse.csr_matrix
    row_scales: np.ndarray
    column_scales: np.ndarray

    def times(self, weights: np.ndarray) -> np.ndarray:
        return (self.row_scales * (self.matrix @ (self.column_scales * weights)))[self.codes]

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self.column_scales * (self.matrix.T @ (self.row_scales * (self._sums @ values)))

    def rows(self, picked: np.ndarray) -> Matrix:
        scales = sparse.diags(self.row_scales[picked, 0]), sparse.diags(self.column_scales[:, 0])
        return scales[0] @ self.matrix[picked] @ scales[1]

    @cached_property
    def squares(self) -> np.ndarray:
        return self.column_scales[:, 0] ** 2 * (self.matrix.T @ (self.row_scales[:, 0] ** 2 * self._repeats))


class LinearModel:
    """Ridge or one-against-the-rest logistic regression, by conjugate gradients.

    It stops when the out-of-fold loss does, which suits the penalty to the data and makes a useless column
    cost two steps. New rows get the mean of the folds' models; in time order, a model of all rows.

    Attributes:
        weights: For each block, a row for each of its columns and a column for each of the target's.
        intercept: The margin of a row of zeros.
    """

    def cross_fit(self, blocks: list[Block], target: Target) -> np.ndarray:
        """The out-of-fold margins, less the overall one. A row that no fold holds out gets 0."""
        n_rows, width = target.values.shape
        folds = target.folds
        in_time_order = target.inner.order is not None
        if in_time_order or not folds:
            folds = [*folds, (np.arange(n_rows), np.arange(0))]
        trains = np.zeros((n_rows, len(folds), 1), np.float32)
        for i, (train, _) in enumerate(folds):
            trains[train, i] = 1
        held = np.concatenate([rows for _, rows in folds])
        holder = np.repeat(np.arange(len(folds)), [len(rows) for _, rows in folds])
        constant = Block(np.ones((n_rows, 1), np.float32), None)
        descent = _Descent([*blocks, constant], target, trains)

        best = descent.weights, np.zeros((len(held), width))
        best_loss = descent.loss(held, holder)
        small_gains = 0
        for _ in range(_MOST_STEPS if len(held) else 0):
            descent.step()
            loss = descent.loss(held, holder)
            small_gains = small_gains + 1 if loss > best_loss * (1 - _SMALL_GAIN) else 0
            if loss < best_loss:
                best_loss = loss
                best = descent.weights, (descent.margins - descent.start)[held, holder]
            if small_gains == 2:
                break
        by_fold = [weights.reshape(len(weights), len(folds), width) for weights in best[0]]
        *self.weights, self.intercept = [
            w[:, -1].copy() if in_time_order else w.mean(axis=1) for w in by_fold
        ]
        margins = np.zeros((n_rows, width))
        margins[held] = best[1]
        return margins

    def margins(self, blocks: list[Block]) -> np.ndarray:
        parts = [block.times(weights) for block, weights in zip(blocks, self.weights, strict=True)]
        return np.sum(parts, axis=0, dtype=np.float64) + self.intercept


class _Descent:
    """Polak and Ribière's method with one Newton step along each direction.

    Margins go by row, fold and target column; weights have a column for each fold and target column.
    """

    def __init__(self, blocks: list[Block], target: Target, trains: np.ndarray) -> None:
        self.blocks = blocks
        self.classifies = target.classifies
        self.penalty = _PENALTY[target.classifies]
        self.trains = trains
        self.truth = target.values.astype(np.float32)[:, None, :]
        mean = ((self.truth * trains).sum(axis=0) + self.classifies / 2) / (trains.sum(axis=0) + 1)
        self.start = special.logit(mean) if self.classifies else mean
        self.margins = np.tile(self.start, (len(trains), 1, 1))
        self.weights = [np.zeros((block.matrix.shape[1], mean.size), np.float32) for block in blocks]
        curvature = float(np.mean(mean * (1 - mean))) if self.classifies else 1.0
        # Half of Jacobi's scaling: rare columns still move slowly, which is the early stop's penalty.
        self.rates = [1 / np.sqrt(curvature * block.squares[:, None] + self.penalty) for block in blocks]
        errors = self._errors(self._answers())
        for i, block in enumerate(blocks):
            if self.classifies and isinstance(block, FlagBlock):
                self.rates[i] = self.rates[i] * _one_sidedness(block, errors)
        self.directions = self.weights
        self.scaled = self.weights
        self.size = np.full(mean.size, np.inf, np.float32)

    def _answers(self) -> np.ndarray:
        return special.expit(self.margins) if self.classifies else self.margins

    def _errors(self, answers: np.ndarray) -> np.ndarray:
        return ((answers - self.truth) * self.trains).reshape(len(answers), -1)

    def step(self) -> None:
        answers = self._answers()
        errors = self._errors(answers)
        gradients = [
            block.transposed_times(errors) + self.penalty * weights
            for block, weights in zip(self.blocks, self.weights, strict=True)
        ]
        scaled = [rate * gradient for rate, gradient in zip(self.rates, gradients, strict=True)]
        size = _dot(gradients, scaled)
        keep = np.maximum(size - _dot(gradients, self.scaled), 0) / np.where(self.size > 0, self.size, np.inf)
        self.directions = [keep * old - new for old, new in zip(self.directions, scaled, strict=True)]
        self.scaled = scaled
        self.size = size

        moves = sum(block.times(way) for block, way in zip(self.blocks, self.directions, strict=True))
        moves = np.reshape(moves, self.margins.shape)
        bends = answers * (1 - answers) * self.trains if self.classifies else self.trains
        curvature = (bends * moves**2).sum(axis=0).ravel() + self.penalty * _dot(
            self.directions, self.directions
        )
        length = -_dot(gradients, self.directions) / np.where(curvature > 0, curvature, np.inf)
        self.weights = [old + length * way for old, way in zip(self.weights, self.directions, strict=True)]
        self.margins = self.margins + length.reshape(self.start.shape) * moves

    def loss(self, rows: np.ndarray, folds: np.ndarray) -> float:
        margins = self.margins[rows, folds]
        truth = self.truth[rows, 0]
        losses = np.logaddexp(0, margins) - truth * margins if self.classifies else (margins - truth) ** 2
        return float(losses.sum(dtype=np.float64))


def _one_sidedness(block: Block, errors: np.ndarray) -> np.ndarray:
    """Above 1 for an n-gram that leans to one class, so that it moves first, as naive Bayes would have it."""
    totals = block.transposed_times(np.ones((len(errors), 1), np.float32)) + _PRIOR_MASS
    leanings = np.abs(block.transposed_times(errors)) / totals / np.maximum(errors.std(axis=0), 1e-6)
    return _EVEN_RATE + _LEANING_RATE * leanings


def _dot(first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
    return np.sum([np.einsum("ij,ij->j", a, b) for a, b in zip(first, second, strict=True)], axis=0)
