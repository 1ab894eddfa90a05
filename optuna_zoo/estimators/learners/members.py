"""The models that a learner averages. Each gives an anomaly score on a scale of its own."""

from typing import Protocol, Self

import numpy as np
from sklearn.kernel_approximation import Nystroem

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.base import sample_rows, total_variance
from optuna_zoo.estimators.linear.logistic import logistic_regression

_ANOMALY_LANDMARKS, _OTHER_LANDMARKS = 100, 150
_SOLVER_STEPS = 500
_LEAF_ROWS, _LEAST_LEAVES = 20, 15  # LightGBM's default, lowered where a small table would have few leaves.


class Member(Protocol):
    def fit(self, X: np.ndarray, anomalous: np.ndarray, weights: np.ndarray) -> Self: ...

    def anomaly_score(self, X: np.ndarray) -> np.ndarray: ...


def balanced(weights: np.ndarray, anomalous: np.ndarray) -> np.ndarray:
    """The other rows together weigh as much as the anomalies, so that a penalty fades as labels are added."""
    return np.where(anomalous, weights, weights * weights[anomalous].sum() / weights[~anomalous].sum())


class Linear:
    def __init__(self, C: float) -> None:
        self._model = logistic_regression(C, _SOLVER_STEPS)

    def fit(self, X: np.ndarray, anomalous: np.ndarray, weights: np.ndarray) -> Self:
        self._model.fit(X, anomalous, sample_weight=balanced(weights, anomalous))
        return self

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        return self._model.decision_function(X)


class Kernel(Linear):
    """Logistic regression under an RBF kernel. `gamma` is in units of one over the rows' total variance."""

    def __init__(self, C: float, gamma: float, rng: np.random.RandomState) -> None:
        super().__init__(C)
        self._gamma = gamma
        self._seed = rng.randint(2**31 - 1)

    def fit(self, X: np.ndarray, anomalous: np.ndarray, weights: np.ndarray) -> Self:
        rng = np.random.RandomState(self._seed)
        sides = ((anomalous, _ANOMALY_LANDMARKS), (~anomalous, _OTHER_LANDMARKS))
        landmarks = np.vstack([sample_rows(X[side], most, rng) for side, most in sides])
        gamma = self._gamma / total_variance(X)
        self._map = Nystroem(gamma=gamma, n_components=len(landmarks), random_state=0).fit(landmarks)
        return super().fit(self._map.transform(X), anomalous, weights)

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        return super().anomaly_score(self._map.transform(X))


class Trees:
    """LightGBM, on one thread. With `balance`, the anomalies together weigh as much as the other rows."""

    def __init__(self, params: Params, rounds: int, rng: np.random.RandomState, *, balance: bool) -> None:
        fixed = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_col_wise": True}
        self._params = {**params, **fixed, "seed": rng.randint(2**31 - 1)}
        self._rounds = rounds
        self._balance = balance

    def fit(self, X: np.ndarray, anomalous: np.ndarray, weights: np.ndarray) -> Self:
        import lightgbm  # Only when used: it is slow to import.

        if self._balance:
            weights = balanced(weights, anomalous)
        leaf = int(np.clip(len(X) // _LEAST_LEAVES, 2, _LEAF_ROWS))
        rows = lightgbm.Dataset(X, anomalous.astype(float), weight=weights / weights.mean())
        self._booster = lightgbm.train({"min_child_samples": leaf, **self._params}, rows, self._rounds)
        return self

    def anomaly_score(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.predict(X, raw_score=True, num_threads=1))
