"""A cheap, fixed ensemble of detectors, against which a search without labels measures its trials."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo.estimators.detectors import DBSCANDetector, GaussianDetector
from optuna_zoo.estimators.detectors.base import sample_rows
from optuna_zoo.estimators.scalers import make_scaler

_ROWS = 1000


class Consensus(BaseEstimator):
    """Scores a row by its mean rank among the training rows, from 0 to 1, over three detectors.

    They are an isolation forest, the distance to a far neighbour and a robust Gaussian: unlike each other,
    and not fitted to any benchmark. In `benchmarks/detector_prior.py`, ensembles learned from labelled sets
    do worse on other sets. It takes prepared, dense rows, and learns from at most 1,000 of them.
    """

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rng = check_random_state(self.random_state)
        X = sample_rows(validate_data(self, X, dtype=np.float64, ensure_min_samples=2), _ROWS, rng)
        members = [
            ("standard", IsolationForest(random_state=rng)),
            ("minmax", DBSCANDetector(min_samples=max(2, len(X) // 20), border=False)),
            ("standard", GaussianDetector(support_fraction=0.8)),
        ]
        self.members_ = [make_pipeline(make_scaler(name), model).fit(X) for name, model in members]
        self.references_ = [np.sort(member.score_samples(X)) for member in self.members_]
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher for more normal rows."""
        check_is_fitted(self, "references_")
        X = validate_data(self, X, dtype=np.float64, reset=False)
        ranks = [
            np.interp(member.score_samples(X), reference, np.linspace(0, 1, len(reference)))
            for member, reference in zip(self.members_, self.references_, strict=True)
        ]
        return np.mean(ranks, axis=0)
