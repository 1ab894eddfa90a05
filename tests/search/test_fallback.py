"""The fallback stands in only where nothing has a score, and the user configured nothing."""

import time

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from tables import numeric_table, tune

from optuna_zoo.estimators import ClassMeansClassifier
from optuna_zoo.evaluation import Evaluator, Seconds, TrialResult
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.intensifier import Intensifier
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.search.fallback import fallback_budget
from optuna_zoo.training import Timer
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


@pytest.fixture
def no_time(monkeypatch):
    evaluate = Evaluator.evaluate

    def only_the_fallback(self, spec, *more):
        if spec.config.family != "fallback":
            raise OutOfTime
        return evaluate(self, spec, *more)

    monkeypatch.setattr(Evaluator, "evaluate", only_the_fallback)
    monkeypatch.setattr("optuna_zoo.search.executor._needs_worker", lambda *_: False)


@pytest.mark.parametrize("family", ["lightgbm", "genetic_selection"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_when_no_trial_can_finish_a_cheaper_model_is_fitted_and_named(family, task, no_time):
    X, y = numeric_table(task)
    with pytest.warns(UserWarning, match=f"too short for {family}"):
        search = tune(family, X, y, n_trials=None, timeout=2, test_size=0.2)
    assert search.score(*numeric_table(task, seed=1)) > 0.75
    assert f"too short for {family}" in " ".join(str(search).split()) and search.test_score_ is not None


def test_with_no_time_left_the_fallbacks_trial_is_shorter_than_its_budget():
    """A fit takes 0.01 ms a row, on a table of a million."""
    spent = Budget(timeout=10)
    spent.start -= 12
    budget = fallback_budget(spent)
    costs = CostModel({"fallback": Workload("fallback", 10**6, 800_000, 200_000, 1)}, budget.policy)

    def probe(label, untuned, fidelity, deadline):
        return TrialResult(seconds=Seconds(fit=1e-5 * fidelity.rows))

    assert 1e-5 * Intensifier(budget, costs).choose(probe)["fallback"].rows < budget.seconds / 2


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (LGBMRegressor(monotone_constraints=[1, 0, 0, 0, 0]), {}),
        (["ridge", LGBMRegressor(objective="huber")], {}),
        ("lightgbm", {"space": {"num_leaves": [3, 4]}}),
        ("lightgbm", {"first_trials": [{"num_leaves": 3}]}),
        ("lightgbm", {"fit_params": {"init_score": np.zeros(200)}}),
    ],
)
def test_a_model_that_the_user_configured_is_not_replaced(model, options, no_time):
    with pytest.raises(RuntimeError, match="Raise timeout"):
        tune(model, *numeric_table("regression"), n_trials=None, timeout=0.5, **options)


def test_a_barely_begun_booster_has_a_score_and_stays(monkeypatch):
    monkeypatch.setattr(Timer, "share", lambda *_: -time.monotonic())  # One round a fold.
    X, y = blobs(600, 30, 20, 30)
    assert tune("lightgbm", X, y, timeout=60, cv=2, n_trials=2, refit=False).best_family_ == "lightgbm"
