"""`ZooSearchCV` in the place of `GridSearchCV`."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    get_scorer,
    log_loss,
    make_scorer,
    pairwise_distances,
    precision_score,
    recall_score,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ParameterGrid,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table()
AMOUNTS = numeric_table("regression")[1]
QUIET = {"n_jobs": 1, "verbose": 0, "random_state": 0}
PIPELINE, GRID = (
    make_pipeline(StandardScaler(), LogisticRegression()),
    {"logisticregression__C": [0.001, 0.1, 10.0]},
)


def by_setting(search):
    table = pd.DataFrame(search.cv_results_).dropna(subset="rank_test_AUC").query("mean_test_AUC > 0")
    return table.set_index(table["param_logisticregression__C"].astype(float)).sort_index()


def test_several_scorers_give_the_columns_and_values_of_grid_search():
    scoring = {"AUC": "roc_auc", "hits": "accuracy", "loss": "neg_log_loss"}
    options = {"scoring": scoring, "refit": "AUC", "cv": KFold(3), "return_train_score": True}
    theirs = GridSearchCV(PIPELINE, GRID, **options).fit(X, y)
    ours = oz.ZooSearchCV(PIPELINE, space=oz.Space(GRID), **options, **QUIET).fit(X, y)
    assert set(theirs.cv_results_) <= set(ours.cv_results_)
    columns = [name for name in theirs.cv_results_ if name.endswith(tuple(scoring))]
    np.testing.assert_allclose(by_setting(ours)[columns], by_setting(theirs)[columns], atol=1e-9)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert ours.best_estimator_.named_steps["logisticregression"].coef_[0] == pytest.approx(
        ours.coef_.to_numpy()
    )


def test_reported_labels_and_test_scores_use_the_deployed_cut():
    search = tune("logistic", X, y, scoring=["roc_auc", "recall", "f1"], refit="f1", test_size=0.3)
    rows = search.test_rows_
    assert search.test_scores_ == pytest.approx(
        {name: get_scorer(name)(search, X[rows], y[rows]) for name in ("roc_auc", "recall", "f1")}
    )
    assert search.cv_results_["mean_test_f1"][search.best_index_] == pytest.approx(search.best_score_)
    assert search.test_score_ == search.test_scores_["f1"]
    assert search.pareto_front_ is None


@pytest.mark.parametrize("refit", [True, "other"])
def test_refit_must_name_one_of_several_scorers(refit):
    with pytest.raises(ValueError, match="refit must name"):
        tune("logistic", X, y, scoring={"a": "f1", "b": "accuracy"}, refit=refit)


class Offset(RegressorMixin, BaseEstimator):
    """Checks that the values a row came with their own rows."""

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y, first=None, scale=None):
        assert np.array_equal(first, X[:, 0]) and scale == 2
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 1] + self.shift


def test_fit_parameters_are_cut_by_fold():
    options = {"space": {"shift": [0.0, 1.0]}, "preprocess": False, "test_size": 0.2, "error_score": "raise"}
    search = tune(Offset(), X, X[:, 1] + 1, fit_params={"first": list(X[:, 0]), "scale": 2}, **options)
    assert search.best_params_ == {"shift": 1.0}


def test_metadata_is_routed_to_steps_scorers_and_splitters_also_when_nested():
    def score(truth, predicted, amount):
        assert np.array_equal(amount, 3 * truth)
        return -np.abs(truth - predicted).mean()

    params = {"column": X[:, 0], "scale": 2, "amount": 3 * AMOUNTS, "groups": np.arange(200) % 8}
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(Offset().set_fit_request(first="column", scale=True))
        scorer = make_scorer(score).set_score_request(amount=True)
        options = {
            "space": {"offset__shift": [0.0, 1.0]},
            "scoring": scorer,
            "cv": GroupKFold(2),
            "test_size": 0.2,
        }
        search = oz.ZooSearchCV(model, **options, error_score="raise", **QUIET)
        # In 1.6, cross_validate passes nothing on to any search's own score.
        outer = scorer if sklearn.__version__.startswith("1.6.") else None
        scores = cross_validate(search, X, AMOUNTS, params=params, cv=2, scoring=outer)["test_score"]
        assert np.isfinite(scores).all()
        with pytest.raises(TypeError, match="'colour'"):
            search.fit(X, AMOUNTS, **params, colour=1)


def test_a_routed_cost_tunes_the_cut():
    def gain(truth, predicted, price):
        return np.sum(predicted * np.where(truth == 1, price, -1))

    noise = np.random.default_rng(0).normal(size=(200, 1)) + y[:, None]
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(gain).set_score_request(price=True)
        search = tune(
            "logistic", noise, y, scoring=scorer, fit_params={"price": np.full(200, 6)}, ensemble=True
        )
    assert search.threshold_ < 0.35


@pytest.mark.parametrize(
    ("model", "square", "plain"),
    [
        (SVC(kernel="precomputed"), X @ X.T, SVC(kernel="linear")),
        (KNeighborsClassifier(metric="precomputed"), pairwise_distances(X), KNeighborsClassifier()),
    ],
)
def test_a_precomputed_matrix_gives_what_the_columns_give(model, square, plain):
    options = {"n_trials": 1, "test_size": 0.2, "scoring": "accuracy"}
    search, same = tune(model, square, y, **options), tune(plain, X, y, preprocess=False, **options)
    assert (search.best_score_, search.test_score_) == pytest.approx((same.best_score_, same.test_score_))
    assert (search.predict(square[:50]) == same.predict(X[:50])).all()
    assert cross_val_score(clone(search), square, y, cv=2).min() > 0.75
    with pytest.raises(ValueError, match="square"):
        tune(model, X, y)


def test_a_search_by_name_is_stratified_when_nested_and_still_regresses():
    assert (
        cross_val_score(oz.ZooSearchCV("knn", n_trials=1, **QUIET), *load_iris(return_X_y=True), cv=3).min()
        > 0.85
    )
    assert cross_val_score(oz.ZooSearchCV("ridge", n_trials=1, **QUIET), X, AMOUNTS, cv=2).min() > 0.7


def test_a_clone_keeps_its_requests_and_its_output():
    with sklearn.config_context(enable_metadata_routing=True):
        search = oz.ZooSearchCV(Ridge()).set_fit_request(sample_weight="w")
        assert clone(search).get_metadata_routing().fit.requests["sample_weight"] == "w"
    frame = pd.DataFrame(X, index=np.arange(200) + 7)
    reducer = clone(oz.ZooSearchCV("pca", n_trials=2, **QUIET).set_output(transform="pandas"))
    reduced = reducer.fit_transform(frame)
    assert reduced.index.equals(frame.index) and reduced.columns[0] == "pca0"
    pd.testing.assert_frame_equal(
        reducer.best_estimator_.set_output(transform="pandas").transform(frame), reduced
    )


def test_a_shy_forest_is_calibrated_where_the_score_judges_probabilities():
    rows = np.random.default_rng(0).normal(size=(3000, 12))
    labels = rows[:, 0] > 0
    forest = RandomForestClassifier(20, max_features=1)
    search = tune(forest, rows[:1200], labels[:1200], n_trials=1, cv=2)
    raw = search.best_model_.predict_proba(np.asarray(search.prepare(rows[1200:])))
    assert log_loss(labels[1200:], search.predict_proba(rows[1200:])) < 0.7 * log_loss(labels[1200:], raw)
    assert "calibrated" in str(search)
    assert tune(forest, rows, labels, n_trials=1, cv=2, scoring="roc_auc").best_estimator_.sharpening is None


def test_a_clusterer_is_tuned_by_its_own_score():
    model, grid = KMeans(n_init=1, random_state=0), {"n_clusters": [2, 5]}
    theirs = GridSearchCV(model, grid, cv=KFold(3)).fit(X)
    ours = oz.ZooSearchCV(model, space=grid, cv=KFold(3), preprocess=False, **QUIET).fit(X)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.cv_results_["param_n_clusters"].dtype.kind == "i"


@pytest.mark.parametrize("metric", [precision_score, recall_score])
def test_a_one_sided_score_of_the_users_own_keeps_the_usual_cut(metric):
    def own(estimator, X, y):
        return metric(y, estimator.predict(X), zero_division=0)

    assert tune("logistic", X, y, scoring=own, n_trials=2).threshold_ == 0.5


def test_a_scorer_needs_no_y_where_there_is_none():
    def own(estimator, X):
        return -abs(len(set(estimator.predict(X))) - 3)

    search = tune(KMeans(n_init=1), X, space={"n_clusters": [2, 3, 5]}, scoring=own)
    assert search.best_params_ == {"n_clusters": 3}


def test_a_list_of_grids_tries_each_setting_once():
    grids = [{"C": [4, 2, 3]}, {"kernel": ["linear"], "C": [3, 4]}]
    search = tune(SVC(), X, y, space=[oz.Space(grid) for grid in grids], n_trials=None)
    tried = [params for params in search.cv_results_["params"] if params["C"] != 1]  # Not the untuned ones.
    assert len(tried) == 5
    assert all(params in tried for params in ParameterGrid(grids))


def test_dask_passes_a_fitted_search_on_whole():
    dask = pytest.importorskip("dask")
    X, y = numeric_table()
    search = tune("logistic", X, y, n_trials=1)
    assert dask.delayed(lambda own: own.best_score_)(search).compute(scheduler="sync") == search.best_score_
