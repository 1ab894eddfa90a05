"""Folds, groups, weights and the test rows."""

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tables import numeric_table, tune

import optuna_zoo as oz

FORMS = [
    (None, 5),
    (3, 3),
    (0.25, 1),
    ("bootstrap", 10),
    (KFold(4, shuffle=True), 4),
    (TimeSeriesSplit(3), 3),
    (PredefinedSplit(np.arange(200) % 2), 2),
    ([(np.arange(120), np.arange(120, 200))], 1),
]


@pytest.mark.parametrize(("cv", "n_splits"), FORMS, ids=lambda value: str(value)[:15])
def test_plain_scikit_learn_reproduces_the_best_score(cv, n_splits):
    X, y = numeric_table()
    search = tune("svm", X, y, cv=cv, n_trials=8, test_size=0.1)
    plain = make_pipeline(StandardScaler(), SVC(**search.best_params_))
    assert len(search.splits_) == n_splits
    assert search.best_score_ == pytest.approx(cross_val_score(plain, X, y, cv=search.splits_).mean())

    assert not np.isin(search.test_rows_, np.concatenate([np.concatenate(s) for s in search.splits_])).any()
    rest = np.setdiff1d(np.arange(200), search.test_rows_)
    assert search.test_score_ == plain.fit(X[rest], y[rest]).score(X[search.test_rows_], y[search.test_rows_])


@pytest.mark.parametrize("cv", [None, 0.25])
def test_default_splits_are_stratified_on_sorted_rows(cv):
    X, _ = numeric_table()
    y = np.arange(200) >= 160
    assert {y[valid].mean() for _, valid in oz.Objective("svm", X, y, cv=cv).splits} == {0.2}


def test_bootstrap_scores_the_rows_out_of_bag():
    for train, valid in oz.Objective("svm", *numeric_table(), cv="bootstrap").splits:
        assert len(train) == 200
        assert set(valid) == set(range(200)) - set(train)


def test_default_folds_get_fewer_as_data_grows_and_smaller_for_kernels():
    assert [len(oz.Objective("ridge", *numeric_table(rows=n)).splits) for n in (900, 20_000, 120_000)] == [
        5,
        3,
        1,
    ]
    assert {len(train) for train, _ in oz.Objective("svm", *numeric_table(rows=20_000)).splits} == {4000}
    assert {len(train) for train, _ in oz.Objective("svm", *numeric_table(rows=20_000), cv=2).splits} == {
        10_000
    }


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("cv", [None, 3, 0.3, "bootstrap", GroupKFold(2)], ids=str)
def test_a_group_is_never_on_two_sides(cv, task):
    X, y = numeric_table(task)
    groups = np.array([f"patient {i % 5}" for i in range(200)])
    search = tune("ridge", X, y, groups=groups, cv=cv, test_size=0.2, n_trials=1)
    for train, valid in search.splits_:
        sides = [set(groups[rows]) for rows in (train, valid, search.test_rows_)]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 5


def test_a_splitter_that_ignores_groups_is_reported():
    search = tune("ridge", *numeric_table(), groups=np.arange(200) % 7, cv=KFold(3), n_trials=1)
    assert "both sides" in " ".join(str(search).split())


def test_time_ordered_splits_test_on_the_last_rows():
    search = tune("lightgbm", *numeric_table(), cv=TimeSeriesSplit(3), test_size=40, n_trials=2)
    assert search.test_rows_.tolist() == list(range(160, 200))
    assert all(train.max() < valid.min() for train, valid in search.splits_)


def test_weights_count_in_fitting_and_in_scoring():
    X, y = numeric_table("regression")
    w = np.random.default_rng(0).exponential(size=200)
    search = tune("ridge", X, y, sample_weight=w, preprocess=False)
    model = Ridge(**search.best_params_)
    errors = [
        root_mean_squared_error(y[b], model.fit(X[a], y[a], w[a]).predict(X[b]), sample_weight=w[b])
        for a, b in search.splits_
    ]
    assert search.best_score_ == pytest.approx(-np.mean(errors))
    assert search.predict(X) == pytest.approx(model.fit(X, y, w).predict(X))


def test_an_unseeded_splitter_follows_the_seed_and_leaves_numpy_alone():
    X, y = numeric_table()
    state = np.random.get_state()[1:3]
    first, second = (tune("ridge", X, y, cv=ShuffleSplit(2)).splits_ for _ in range(2))
    np.testing.assert_equal(first, second)
    np.testing.assert_equal(np.random.get_state()[1:3], state)


def test_a_generator_of_splits_serves_every_trial():
    X, y = numeric_table()
    assert np.isfinite(tune("ridge", X, y, cv=KFold(3).split(X)).cv_results_["split2_test_score"]).all()


def test_r2_with_one_row_a_fold_is_pooled():
    X, y = numeric_table("regression", rows=30)
    assert 0.5 < tune("ridge", X, y, cv=LeaveOneOut(), scoring="r2").best_score_ < 1


def test_weights_reach_the_model_when_metadata_routing_is_on():
    X, y = numeric_table()
    options = {"sample_weight": y + 1.0, "scoring": "neg_log_loss", "n_trials": 1}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = tune("svm", X, y, **options)
    assert routed.best_score_ == tune("svm", X, y, **options).best_score_
