import logging
import os
import pickle
import random
import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table()

# Each of these asks for something that the package does differently on purpose.
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the folds; weights do not.",
    "check_sample_weight_equivalence_on_sparse_data": "Repeated rows change the folds; weights do not.",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        oz.ZooSearchCV(model, n_trials=2, cv=2, random_state=0, verbose=0)
        for model in (LogisticRegression(), Ridge())
    ],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


class MySVC(SVC):
    pass


def test_a_moved_parameter_stays_fixed_and_a_subclass_stays_itself():
    model = MySVC(C=3.0, kernel="poly")
    search = tune(model, X, y, n_trials=8)
    assert type(search.best_model_) is MySVC
    assert (search.best_model_.C, search.best_model_.kernel) == (3.0, "poly")
    assert {name for t in search.study_.trials for name in t.params} == {
        "kernel.poly.degree",
        "kernel.poly.coef0",
    }
    assert set(search.best_params_) == {"degree", "coef0", "gamma"}
    assert model.get_params() == MySVC(C=3.0, kernel="poly").get_params() and not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("model", "space"),
    [
        (LinearSVC(loss="hinge"), None),
        (LinearSVC(dual=False), None),
        (LinearSVC(), {"loss": ["hinge", "squared_hinge"]}),
        (LogisticRegression(solver="liblinear"), None),
        (LogisticRegression(), {"l1_ratio": [0.0, 0.5, 1.0]}),
        (AdaBoostClassifier(GaussianNB(), n_estimators=3), None),
        ("random_forest", {"oob_score": True, "n_estimators": 15}),
    ],
    ids=str,
)
def test_branches_that_clash_with_the_users_settings_are_dropped(model, space):
    search = tune(model, X, y, space=space, n_trials=12, cv=2, sampler=optuna.samplers.RandomSampler(0))
    assert not any(search.cv_results_["failure"])


def test_the_first_trial_is_the_given_model_with_the_fixed_values():
    search = tune(SVC(gamma=0.7), X, y, space={"class_weight": {0: 1, 1: 4}})
    plain = make_pipeline(StandardScaler(), SVC(gamma=0.7, class_weight={0: 1, 1: 4}))
    assert search.study_.trials[0].value == pytest.approx(
        cross_val_score(plain, X, y, cv=search.splits_).mean()
    )


def test_a_penalty_that_the_user_set_stays_in_the_targets_unit():
    X, y = numeric_table("regression")
    search = tune(ElasticNet(alpha=20.0), X, 100 * y, n_trials=1)
    assert search.predict(X) == pytest.approx(
        make_pipeline(StandardScaler(), ElasticNet(alpha=20.0)).fit(X, 100 * y).predict(X)
    )


@pytest.mark.parametrize("space", [{"C": oz.Float(1e-5, 1e-4)}, oz.Space(C=[1e-5, 1e-4])])
def test_the_untuned_model_cannot_win_from_outside_the_users_space(space):
    search = tune("logistic", X, y, space=space)
    assert search.study_.trials[0].value > search.best_score_ == search.study_.best_value
    assert search.best_model_.C <= 1e-4
    assert "could not win" in " ".join(str(search).split())
    with pytest.raises(RuntimeError, match="Raise n_trials"):
        tune("logistic", X, y, space=space, n_trials=1)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    "sampler",
    [optuna.samplers.BruteForceSampler, lambda: optuna.samplers.GridSampler({"C": [2.0, 3.0, 4.0]})],
)
def test_exhaustive_samplers_try_every_setting_and_stop(sampler):
    search = tune("svm", X, y, space=oz.Space(C=[2.0, 3.0, 4.0]), sampler=sampler(), n_trials=50)
    assert sorted(params["C"] for params in search.cv_results_["params"]) == [1.0, 2.0, 3.0, 4.0]


def test_a_pipeline_gets_its_input_as_given():
    texts, labels = ["good fine"] * 20 + ["bad awful"] * 20, [1] * 20 + [0] * 20
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    search = tune(
        model, texts, labels, space={"logisticregression__C": [5.0, 50.0]}, sample_weight=np.ones(40)
    )
    assert search.predict(["fine", "awful"]).tolist() == [1, 0]
    assert search.best_params_["logisticregression__C"] == search.best_model_[-1].C


def test_a_model_that_writes_into_its_input_harms_nothing():
    X, y = numeric_table("regression")
    before = (X := X + 5).copy()
    search = tune(Ridge(copy_X=False), X, y, preprocess=False, space={"alpha": 1.0}, n_trials=3)
    assert (before == X).all()
    assert len(set(search.cv_results_["mean_test_score"])) == 1


def test_an_unknown_estimator_works_with_a_space(messy):
    search = tune(GaussianNB, *messy, space={"var_smoothing": oz.Float(1e-9, 1, log=True)})
    assert search.best_model_.var_smoothing == search.best_params_["var_smoothing"]


@pytest.mark.parametrize(
    ("target", "options", "task"),
    [
        (y.astype(float), {}, "classification"),
        (pd.Categorical(np.arange(200) % 40), {}, "classification"),
        (np.arange(200) % 150, {}, "regression"),
        (y + 0.5, {}, "regression"),
        (y, {"scoring": "r2"}, "regression"),
    ],
)
def test_the_task_is_inferred_and_reported(target, options, task):
    assert f"{task} (inferred" in str(tune("ridge", X, target, n_trials=1, **options))


def test_default_scores_and_calibration():
    names = [
        tune(m, X, t, n_trials=1).study_.metric_names for m, t in [("svm", y), ("knn", y), ("svm", X[:, 0])]
    ]
    assert names == [["accuracy"], ["neg_log_loss"], ["neg_root_mean_squared_error"]]
    assert not hasattr(tune("svm", X, y), "predict_proba")
    search = tune("svm", X, y, scoring="neg_log_loss")
    new_X, new_y = numeric_table(seed=1)
    assert type(search.best_model_) is SVC
    assert -search.score(new_X, new_y) == pytest.approx(log_loss(new_y, search.predict_proba(new_X)))
    assert search.score(new_X, new_y) > -0.4


def test_nests_in_scikit_learn():
    search = oz.ZooSearchCV("logistic", n_trials=2, verbose=0)
    assert is_classifier(search) and is_regressor(oz.ZooSearchCV("svm", task="regression"))
    assert cross_val_score(search, X, y, cv=2, scoring="roc_auc").min() > 0.9
    assert VotingClassifier([("a", search)], voting="soft").fit(X, y).score(X, y) > 0.8


def test_the_same_seed_gives_the_same_result():
    options = {"space": {"n_estimators": 5}, "n_trials": 14, "cv": 2, "n_jobs": 2}
    X, y = numeric_table(rows=1100, columns=20)
    first, second, other = (tune("extra_trees", X, y, random_state=seed, **options) for seed in (1, 1, 2))
    assert first.cv_results_["mean_test_score"].tolist() == second.cv_results_["mean_test_score"].tolist()
    assert (first.predict_proba(X) == second.predict_proba(X)).all()
    assert first.best_score_ != other.best_score_


def test_what_ends_a_search():
    assert len(tune("ridge", X, y, n_trials=None).study_.trials) == 100
    assert len(tune("ridge", X, y, target_score=0.5).study_.trials) == 1
    assert (
        len(tune("ridge", X, y, n_trials=9, callbacks=[optuna.study.MaxTrialsCallback(3)]).study_.trials) == 3
    )
    assert "every setting" in " ".join(
        str(tune("ridge", X, y, n_trials=None, space={"alpha": [2.0, 3.0]})).split()
    )


def test_ctrl_c_returns_the_best_so_far_and_does_not_count():
    calls = iter(range(99))

    def scorer(estimator, X, y):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return estimator.score(X, y)

    assert "Ctrl-C" in str(tune("svm", X, y, scoring=scorer, cv=2, storage="s.log"))
    states = tune("svm", X, y, scoring=scorer, cv=2, storage="s.log").cv_results_["state"]
    assert states == ["COMPLETE", "COMPLETE", "FAIL", "COMPLETE", "COMPLETE"]


def test_output_and_global_state(capfd, caplog):
    optuna.logging.set_verbosity(logging.INFO)
    before = (
        list(warnings.filters),
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = tune("mlp", X, y, space={"max_iter": 2}, random_state=None)
    assert (capfd.readouterr(), caught, os.listdir()) == (("", ""), [], [])
    assert before == (
        warnings.filters,
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )
    assert optuna.logging.get_verbosity() == logging.INFO
    assert "The final fit warned" in str(search)

    tune(SVC(C=2.0), X, y, verbose=1)
    out, err = capfd.readouterr()
    assert out == "Tuning SVC for accuracy. Fixed: C=2.0. Searched: kernel, gamma, degree, coef0.\n"
    assert err.count("\n") == 1 and "100%" in err


def test_results_table_and_pickle(messy):
    search = tune("svm", *messy, n_trials=6)
    table = pd.DataFrame(search.cv_results_)
    assert table.mean_test_score.tolist() == pytest.approx(table.filter(like="split").mean(axis=1).tolist())
    assert table.loc[search.best_index_, ["rank_test_score", "params"]].tolist() == [1, search.best_params_]
    assert str(pickle.loads(pickle.dumps(search))) == str(search)
    assert str(clone(search)).startswith("ZooSearchCV(")


@pytest.mark.parametrize("model", ["svm", "polynomial", "mds", "svdd", "one_class_svm"])
def test_numpys_global_generator_is_left_alone(model):
    table, target = numeric_table("regression", rows=60)
    before = np.random.get_state()[1:3]
    tune(model, table, target if model in ("svm", "polynomial") else None, cv=2, n_trials=4)
    np.testing.assert_equal(np.random.get_state()[1:3], before)
