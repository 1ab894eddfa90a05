"""A time limit always gives a model that has learned."""

import time

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from tables import numeric_table, tune

from optuna_zoo.estimators import ClassMeansClassifier
from optuna_zoo.training import Timer
from optuna_zoo.training.boosting import BoostingTrainer
from optuna_zoo.workers.jobs import OutOfTime


def blobs(rows, columns, classes, informative):
    rng = np.random.default_rng(0)
    y, centres = rng.integers(classes, size=rows), np.zeros((classes, columns))
    centres[:, :informative] = rng.normal(size=(classes, informative))
    return centres[y] + rng.normal(size=(rows, columns)), y


def test_with_many_rows_the_class_means_are_linear_discriminant_analysis():
    X, y = blobs(20_000, 4, 3, 4)
    expected = LinearDiscriminantAnalysis().fit(X, y).predict_proba(X[:50])
    for rows in (X, sparse.csr_matrix(X)):
        assert ClassMeansClassifier().fit(rows, y).predict_proba(rows[:50]) == pytest.approx(
            expected, abs=0.03
        )


def test_they_learn_from_few_rows_among_many_columns_of_noise():
    X, y = blobs(600, 5000, 2, 30)
    model = ClassMeansClassifier().fit(np.c_[X[:100], np.ones(100)], y[:100])
    assert log_loss(y[100:], model.predict_proba(np.c_[X[100:], np.ones(500)])) < 0.1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_when_no_trial_can_finish_a_cheaper_model_is_fitted_and_named(task, monkeypatch):
    def never(self, training):
        raise OutOfTime

    monkeypatch.setattr(BoostingTrainer, "cross_validate", never)
    X, y = numeric_table(task)
    with pytest.warns(UserWarning, match="too short for lightgbm"):
        search = tune("lightgbm", X, y, n_trials=None, timeout=5, test_size=0.2)
    assert search.score(*numeric_table(task, seed=1)) > 0.75
    assert "too short for lightgbm" in " ".join(str(search).split()) and search.test_score_ is not None


@pytest.mark.parametrize(("classes", "family"), [(20, "fallback"), (2, "lightgbm")])
def test_a_barely_begun_booster_gives_way_only_to_a_far_better_model(classes, family, monkeypatch, recwarn):
    monkeypatch.setattr(Timer, "share", lambda *_: -time.monotonic())  # One round a fold.
    X, y = blobs(600, 30, classes, 30 if classes > 2 else 1)
    model = LGBMClassifier(learning_rate=0.01, early_stopping_rounds=5)
    assert tune(model, X, y, timeout=60, cv=2, n_trials=2).best_family_ == family
