"""What a timeout does to a search. How closely it is kept is measured in benchmarks/deadline.py."""

import numpy as np
import pytest
from faults import Faulty
from lightgbm import LGBMRegressor
from sklearn.svm import SVC
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.evaluation import Config, TrialSpec
from optuna_zoo.evaluation.refit import Refit

X, y = numeric_table("regression")
SHIFT = {"shift": oz.Float(0, 1)}


def words(search):
    return " ".join(str(search).split())


def test_a_setting_that_hangs_in_c_costs_only_a_share_of_the_time():
    space = {"fault": ["none", "hang"], **SHIFT}
    search = tune(Faulty(), X, y, space=space, n_trials=None, timeout=10, cv=2)
    slow = [trial for trial in search.study_.trials if trial.user_attrs.get("too_slow")]
    assert slow and {trial.params["fault"] for trial in slow} == {"hang"}
    assert search.best_index_ > slow[0].number or len(search.study_.trials) > slow[0].number + 3
    assert len(search.final_rows_) == 200 and "too slow" in words(search)


def test_an_untuned_model_that_hangs_leaves_time_for_the_others():
    search = tune(Faulty("hang"), X, y, space={"fault": ["none", "fine"], **SHIFT}, n_trials=4, timeout=12)
    assert search.best_params_["fault"] != "hang"
    assert "no score: it was too slow" in words(search)


def test_when_nothing_finishes_the_error_says_what_to_raise():
    with pytest.raises(RuntimeError, match="Raise timeout"):
        tune(Faulty("hang"), X, y, space=SHIFT, n_trials=None, timeout=2)


@pytest.mark.parametrize("cv", [None, 3])
def test_a_model_too_slow_for_all_rows_gets_as_many_as_fit(cv):
    X, y = numeric_table("regression", rows=100_000)
    options = {"space": SHIFT, "storage": "s.log", "cv": cv}
    search = tune(Faulty(rows_a_second=5000), X, y, n_trials=None, timeout=12, **options)
    assert len(search.splits_[0][0]) < search.best_model_.rows_ == len(search.final_rows_) < 70_000
    assert f"a sample of {len(search.final_rows_):,} of the 100,000 rows" in words(search)
    assert cv is None or len(search.splits_) == cv

    resumed = tune(Faulty(rows_a_second=5000), X, y, n_trials=1, timeout=8, **options)
    np.testing.assert_equal(resumed.splits_, search.splits_)


def test_a_final_fit_that_hangs_leaves_the_smaller_one_before_it():
    search = tune(Faulty("hang", from_rows=200), X, y, space=SHIFT, n_trials=2, timeout=8)
    assert search.best_model_.rows_ == len(search.final_rows_) == 160


def test_default_folds_are_dropped_when_fits_are_slow():
    search = tune(Faulty(seconds=1.0), X, y, space=SHIFT, n_trials=None, timeout=12, target_score=-9)
    assert len(search.splits_) == 2 and "to fit the time limit" in words(search)


def test_a_solver_that_does_not_converge_is_bounded_with_no_time_limit():
    X, _ = numeric_table(rows=100)
    search = tune(
        SVC(kernel="poly", gamma=1.0), X * 100 + 1000, np.arange(100) % 2, preprocess=False, n_trials=1, cv=2
    )
    assert search.best_params_["max_iter"] == search.best_model_.n_iter_[0]


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_that_is_watched_is_the_plain_model_until_it_is_stopped(model):
    objective = oz.Objective(model, X, y, n_jobs=1)
    rounds = objective.problem.lead.trainer.chooses

    def fit(n, deadline):
        return Refit()(
            objective.evaluator, TrialSpec(Config(model, {rounds: n, "learning_rate": 0.1})), deadline
        )

    plain, watched, cut = fit(20, np.inf), fit(20, 1e18), fit(20, 0.0)
    assert (watched.cut, cut.cut) == ({}, {rounds: 1})
    assert (watched.estimator.predict(X) == plain.estimator.predict(X)).all()
    assert cut.estimator.model.get_params()[rounds] == 1
    assert watched.estimator.model_.get_params().get("callbacks") is None
    assert cut.estimator.predict(X) == pytest.approx(fit(1, np.inf).estimator.predict(X))


def test_spare_time_buys_a_lower_rate_and_more_rounds():
    search = tune("lightgbm", X, y, n_trials=8, timeout=100)
    trial = search.cv_results_["params"][search.best_index_]
    model = search.best_model_
    assert model.learning_rate == search.best_params_["learning_rate"] < trial["learning_rate"]
    further = model.learning_rate * model.n_estimators / (trial["learning_rate"] * trial["n_estimators"])
    unfinished = search.study_.best_trial.user_attrs.get("still_improving", False)
    assert further == pytest.approx((200 / 160) ** 0.4 * (1.5 if unfinished else 1), rel=0.02)
    assert "where the trial had learning_rate" in words(search)
    assert tune(LGBMRegressor(learning_rate=0.2), X, y, timeout=100).best_model_.learning_rate == 0.2


def test_spare_time_buys_more_trees_unless_the_user_counted_them():
    options = {"timeout": 200, "cv": 2, "n_trials": 2}
    leaves = {"min_samples_leaf": [2, 3]}
    assert tune("extra_trees", X, y, space=leaves, **options).best_model_.n_estimators == 500
    assert (
        tune("extra_trees", X, y, space=leaves | {"n_estimators": 9}, **options).best_model_.n_estimators == 9
    )


@pytest.mark.parametrize("stops_early", [True, False])
def test_with_time_to_spare_a_network_is_trained_anew_and_longer_if_it_stops_early(stops_early):
    pytest.importorskip("torch")
    X, y = numeric_table(rows=300)
    space = {"width_1": [32]}
    model = oz.estimators.NeuralNetClassifier(n_layers=1)
    search = tune(model, X, y, cv=0.3, n_trials=4, timeout=200, space=space | {"early_stopping": stops_early})
    tried = search.cv_results_["params"][search.best_index_]["epochs"]
    longer = stops_early and search.best_index_ > 0
    assert search.best_model_.epochs == (round(2.5 * tried) if longer else tried)
    assert "trained further" not in str(search)
