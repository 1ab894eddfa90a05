"""What the least-squares families share: one pass over a fold serves every penalty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import enet_path
from sklearn.utils import gen_batches

from optuna_zoo._types import Estimator
from optuna_zoo.data.folds import Fold
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Fixed
from optuna_zoo.training import Trainer
from optuna_zoo.training.shared_work import SharedWorkTrainer, Shortcut

_BATCH_ROWS = 1024  # A copy of so few stays in the processor's cache.


def _is_float64_array(X: object) -> bool:
    return isinstance(X, np.ndarray) and X.dtype == np.float64


class _Solved(BaseEstimator):
    def __init__(self, coef: np.ndarray, intercept: float) -> None:
        self.coef, self.intercept = coef, intercept

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef + self.intercept


@dataclass(frozen=True)
class Moments:
    """The weighted means and centred cross products of a fold's columns, with the target as the last."""

    means: np.ndarray
    products: np.ndarray
    weight: float

    @classmethod
    def of(cls, fold: Fold) -> "Moments":
        if cls not in fold.shared:
            fold.shared[cls] = cls._of_rows(fold.train.X, fold.train.y, fold.train.weights)
        return fold.shared[cls]

    @classmethod
    def _of_rows(cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> "Moments":
        shares = np.ones(len(y)) if weights is None else weights
        means = np.append(shares @ X, shares @ y) / shares.sum()
        products = np.zeros((len(means), len(means)))
        for rows in gen_batches(len(y), _BATCH_ROWS):
            table = np.column_stack([X[rows], y[rows]])
            table -= means
            if weights is not None:
                table *= np.sqrt(weights[rows])[:, None]
            products += table.T @ table
        return cls(means, products, shares.sum())

    @cached_property
    def few_rows(self) -> np.ndarray:
        """A square table with the same mean products, and so the same squared error for any coefficients."""
        scale = np.sqrt(np.diag(self.products))
        values, vectors = linalg.eigh(self.products / np.outer(safe := np.where(scale > 0, scale, 1), safe))
        rows = np.sqrt(np.maximum(values, 0) * len(values) / self.weight)[:, None] * vectors.T
        return np.asfortranarray(rows * scale)


class LeastSquaresFamily(Family):
    def solve(self, model: Estimator, moments: Moments) -> tuple[np.ndarray, float] | None:
        """The coefficients that `model` would find, and the passes over the rows that it would need."""
        raise NotImplementedError

    def shortcut(self, model: Estimator, fold: Fold) -> Shortcut | None:
        X, valid = fold.train.X, fold.features.prepared
        tall = _is_float64_array(X) and X.shape[1] < min(len(X), 2000)
        usual = isinstance(model.alpha, float) and model.alpha > 0 and model.fit_intercept is True
        if not (tall and usual) or fold.train.y.ndim > 1 or hasattr(fold.train.target, "classes_"):
            return None
        moments = Moments.of(fold)
        if not np.isfinite(moments.products).all() or (solved := self.solve(model, moments)) is None:
            return None
        coef, passes = solved
        intercept = moments.means[-1] - moments.means[:-1] @ coef
        return Shortcut(_Solved(coef, intercept), None, valid, saved=1.5e-9 * X.size * (10 + passes))

    def trainer(self, data: DataProfile) -> Trainer:
        dense = not (data.classification or sparse.issparse(data.table))
        return SharedWorkTrainer(self.owns, self.shortcut, dense and data.n_columns < min(data.n_rows, 300))


class L1Family(LeastSquaresFamily):
    target_units = ("alpha",)
    cheap_work = 2.5e6

    def gram(self, data: DataProfile) -> dict[str, Fixed]:
        """A space's entry for a tall table, where the Gram matrix saves the final fit hundreds of passes."""
        X = data.prepared.X
        dense = _is_float64_array(X) and not data.width_varies
        return {"precompute": Fixed(True)} if dense and data.n_rows >= 10_000 and X.shape[1] < 300 else {}

    def solve(self, model: Estimator, moments: Moments) -> tuple[np.ndarray, float] | None:
        """The same steps of coordinate descent as on all the rows."""
        if model.selection != "cyclic" or not isinstance(model.precompute, bool):
            return None
        options = {name: getattr(model, name) for name in ("l1_ratio", "tol", "max_iter", "positive")}
        X, y = moments.few_rows[:, :-1], moments.few_rows[:, -1]
        _, coefs, _, passes = enet_path(
            X, y, alphas=[model.alpha], precompute=False, check_input=False, return_n_iter=True, **options
        )
        return coefs[:, 0], 0 if model.precompute else passes[0]
