"""The score of a detector when no anomaly is known: how well it agrees with a reference ensemble."""

import numpy as np
from scipy.stats import rankdata
from sklearn.pipeline import Pipeline

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.features import Preparation, TablePreparer
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.common.protocol import is_estimator, seeded
from optuna_zoo.estimators.detectors.consensus import Consensus


def reference_scores(model: Estimator, X: Table, new: Table, schema: Schema | None, seed: int) -> np.ndarray:
    """For the `new` rows, from a reference fitted on `X`. It sees what the detector in `model` would."""
    if isinstance(model, Pipeline):
        schema = None
        for step in (seeded(step) for _, step in model.steps[:-1] if is_estimator(step)):
            X, new = step.fit_transform(X), step.transform(new)
    features = TablePreparer(Preparation(), "anomaly", schema)
    X, new = features.fit_transform(X, np.zeros(n_rows(X))), features.transform(new)
    return Consensus(random_state=seed).fit_scores_only(X).score_samples(new)


def agreement(
    estimator: Estimator, X: Table, y: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """Spearman's correlation of a detector's scores with the reference's, `y`; 0 if either is constant."""
    (ours, both), (_, theirs) = np.cov(
        rankdata(estimator.score_samples(X)), rankdata(y), aweights=sample_weight
    )
    return float(both / np.sqrt(ours * theirs)) if ours * theirs > 0 else 0.0
