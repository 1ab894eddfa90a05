"""A stored study under a changed space, settings that the user trusts, and other ways to steer a search."""

import numpy as np
import optuna
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.svm import SVC
from tables import numeric_table
from tables import tune as tune_quietly

import optuna_zoo as oz

X, y = numeric_table()
_, amounts = numeric_table("regression")


def tune(model, target=amounts, **options):
    return tune_quietly(model, X, target, **{"cv": 2, "storage": "s.log", "preprocess": False} | options)


@pytest.mark.parametrize("name", [None, "mine"])
def test_a_widened_range_goes_on_in_the_same_study(name):
    narrow = tune("ridge", space={"alpha": oz.Float(1e3, 1e4, log=True)}, n_trials=5, study_name=name)
    before = narrow.study_.trials
    wide = tune("ridge", space={"alpha": oz.Float(2, 1e4, log=True)}, n_trials=20, study_name=name)
    assert wide.study_.trials[:5] == before and len(wide.study_.trials) == 20
    assert wide.best_params_["alpha"] < 100


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"alpha": oz.Float(0.1, 10, log=True)}, {"alpha": oz.Float(1e3, 1e4, log=True)}),
        ({"alpha": oz.Float(0.1, 10, log=True)}, {"alpha": oz.Float(1e3, 1e4)}),
        ({"alpha": [0.5, 2.0]}, {"alpha": [1e3, 1e4]}),
        ({"alpha": [0.5, 2.0]}, {"alpha": 1e3}),
        (None, {"alpha": [1e3, 1e4], "fit_intercept": False}),
    ],
)
def test_a_trial_outside_the_new_space_cannot_win(first, second):
    old = tune("ridge", space=first)
    new, again = (tune("ridge", space=second) for _ in range(2))
    assert new.study_.study_name == old.study_.study_name
    assert new.best_model_.alpha >= 1e3 and new.best_score_ < old.best_score_
    assert new.cv_results_["rank_test_score"][new.best_index_] == 1
    assert (again.best_params_, len(again.cv_results_["state"])) == (new.best_params_, 8)
    assert tune("ridge", space=first).best_params_ == old.best_params_


def test_an_old_trial_keeps_the_values_that_were_fixed_then():
    old = tune("svm", y, space={"class_weight": {0: 1, 1: 1.1}, "kernel": "rbf", "C": [5.0, 9.0]})
    new = tune("svm", y, space={"class_weight": {0: 1, 1: 99}, "kernel": "rbf", "C": [5.0, 9.0]}, n_trials=8)
    assert new.cv_results_["number"][new.best_index_] >= 4 and new.best_score_ < old.best_score_


def test_an_old_trial_can_win_among_more_choices():
    old = tune("ridge", space={"alpha": [2.0, 1e3]}, n_trials=3)
    new = tune("ridge", space={"alpha": [2.0, 1e3, 1e4]}, n_trials=6)
    assert (new.best_params_, new.best_index_) == ({"alpha": 2.0}, old.best_index_)


def test_first_trials_run_as_written_and_only_once():
    settings = [{"C": 1e5, "gamma": 0.01}, {"kernel": "linear", "shrinking": False}]
    for n_trials in (3, 5):
        search = tune("svm", y, first_trials=settings, n_trials=n_trials)
    for number, setting in enumerate(settings, 1):
        assert setting.items() <= search.cv_results_["params"][number].items()
        expected = cross_val_score(SVC(**setting), X, y, cv=search.splits_).mean()
        assert search.study_.trials[number].value == pytest.approx(expected)
    assert sum("enqueued" in trial.user_attrs for trial in search.study_.trials) == 2


def test_yesterdays_best_params_give_yesterdays_score():
    old = tune("lightgbm", storage=None)
    new = tune("lightgbm", storage=None, first_trials=[old.best_params_], n_trials=2)
    assert new.study_.trials[1].value == pytest.approx(old.best_score_)


def test_a_setting_goes_to_the_model_that_has_it_and_a_wrong_name_stores_nothing():
    search = tune(["ridge", "knn"], first_trials=[{"n_neighbors": 7}], storage=None)
    assert {"family": "knn", "n_neighbors": 7}.items() <= search.cv_results_["params"][0].items()
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        tune("ridge", first_trials=[{"alpah": 1}], storage=(storage := optuna.storages.InMemoryStorage()))
    assert storage.get_all_studies() == []


def test_enqueue_in_a_study_of_ones_own():
    objective, study = oz.Objective(SVC(), X, y, preprocess=False), optuna.create_study(direction="maximize")
    objective.enqueue(study, {"kernel": "poly", "degree": 2})
    study.optimize(objective, n_trials=1)
    model = objective.refit(study.best_trial).model_
    assert (model.kernel, model.degree, study.best_params["kernel.poly.degree"]) == ("poly", 2, 2)


def test_patience():
    search = tune("ridge", n_trials=99, patience=3, storage=None)
    assert len(search.study_.trials) == search.best_index_ + 4
    assert "patience=3" in str(search)


def test_a_list_of_grids_finds_what_grid_search_finds():
    grids = [
        {"kernel": ["linear"], "C": [0.01, 3.0]},
        {"kernel": ["rbf"], "C": [2.0, 8.0], "gamma": [0.01, 0.1]},
    ]
    search = tune(SVC(), y, space=grids, n_trials=None, cv=KFold(3), storage=None)
    theirs = GridSearchCV(SVC(), grids, cv=KFold(3)).fit(X, y)
    assert search.best_score_ == pytest.approx(theirs.best_score_)
    assert all(setting in search.cv_results_["params"] for setting in theirs.cv_results_["params"])


def test_without_a_refit_there_are_results_and_no_model():
    search = tune("ridge", refit=False)
    assert search.best_params_ == tune("ridge", storage=None).best_params_
    assert not hasattr(search, "best_estimator_") and not hasattr(search, "predict")
    assert "refit=False" in str(search)
    with pytest.raises(NotFittedError, match="refit=False"):
        search.to_code()


@pytest.mark.parametrize(
    ("model", "target", "method"), [(Ridge(), amounts, "predict"), ("lightgbm", y, "predict_proba")]
)
def test_out_of_fold_predictions_are_the_winners_also_when_resumed(model, target, method):
    for search in [tune(model, target) for _ in range(2)]:
        expected = cross_val_predict(
            clone(search.best_estimator_), X, target, cv=search.splits_, method=method
        )
        assert search.oof_predictions_ == pytest.approx(expected)


def test_a_row_that_no_fold_validated_has_no_prediction():
    search = tune("ridge", cv=0.25, storage=None)
    assert np.flatnonzero(~np.isnan(search.oof_predictions_)).tolist() == search.splits_[0][1].tolist()
