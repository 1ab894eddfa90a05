"""The held-out likelihood of probabilistic PCA, and what it says about the columns' units."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.utils import gen_batches

from optuna_zoo._types import Matrix
from optuna_zoo.data.table import random_rows

_TIE = 1e-7  # Charged for each component, so that the fewest win among equal models.


def likelihoods(model: PCA, X: Any) -> np.ndarray:
    """The mean log-likelihood of `X` under the first 1, 2, ... components of `model`.

    It is `PCA.score` where that is sound. No variance falls to zero, and the variance left over is spread
    over all remaining directions even when the training rows were fewer than the columns.
    """
    X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    (n, width), axes = X.shape, model.components_.astype(np.float64)
    inside, outside = np.zeros(len(axes)), 0.0
    for rows in gen_batches(n, max(1, 2**22 // width)):
        centred = (X[rows].toarray() if sparse.issparse(X) else X[rows]).astype(np.float64) - model.mean_
        places = centred @ axes.T
        inside += np.square(places).sum(axis=0) / n
        outside += np.square(centred - places @ axes).sum() / n

    variances, counts = model.explained_variance_.astype(np.float64), np.arange(1, len(axes) + 1)
    floor = float(np.finfo(model.components_.dtype).eps) ** 0.75 * (variances[0] or 1.0)
    dropped = model.noise_variance_ * (min(width, model.n_samples_) - len(axes))
    noise = np.maximum((dropped + _after(variances)) / np.maximum(width - counts, 1), floor)
    variances = np.maximum(variances, floor)
    kept = np.cumsum(np.log(variances) + inside / variances)
    rest = (width - counts) * np.log(noise) + (outside + _after(inside)) / noise
    return -(width * np.log(2 * np.pi) + kept + rest) / 2 - _TIE * counts


def _after(values: np.ndarray) -> np.ndarray:
    """For each place, the sum of the values after it."""
    return np.append(np.cumsum(values[:0:-1])[::-1], 0.0)


def likelihood_curve(X: np.ndarray, n_folds: int) -> np.ndarray:
    """The cross-validated likelihood of 1, 2, ... components, from one decomposition a fold."""
    folds = np.random.default_rng(0).permutation(len(X)) % n_folds
    curves = [likelihoods(PCA(svd_solver="full").fit(X[folds != k]), X[folds == k]) for k in range(n_folds)]
    return np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)


def sample_rows(X: Matrix, most: int) -> Matrix:
    return X[random_rows(X, most)]


def share_a_unit(X: np.ndarray) -> bool:
    """Whether the columns' spreads are alike, or the rows are likelier with the same noise in every column.

    Standardising such columns would make their noise uneven, and uneven noise looks like more components.
    """
    X = sample_rows(X, 1000)
    X = sample_rows(X[:, np.ptp(X, axis=0) > 0].T, 100).T
    spreads = X.std(axis=0)
    if not len(spreads) or spreads.max() <= 3 * spreads.min():
        return True
    if len(X) < 10:
        return False
    raw, scaled = likelihood_curve(X, 3), likelihood_curve(X / spreads, 3) - np.log(spreads).sum()
    return bool(raw.max() > scaled.max() + 1e-3 and raw.argmax() <= scaled.argmax())
