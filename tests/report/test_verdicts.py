"""The summary's first rows: the interval, and whether a gain is real."""

import pickle
import re

import numpy as np
import pytest
from optuna_dashboard._custom_plot_data import get_plotly_graph_objects
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_score
from tables import messy_table, numeric_table, tune

from optuna_zoo.report import headline
from optuna_zoo.report.evidence import Verdict
from optuna_zoo.scoring.paired import Estimate

X, amounts = numeric_table("regression")
noise = np.random.default_rng(1).permutation(amounts)


def rows(search):
    return dict(search._page().rows)


def interval(search):
    return tuple(map(float, re.search(r"interval (\S+) to (\S+)\)", rows(search)["Score"]).groups()))


def absolute_error(model, X, y):
    return -np.abs(model.predict(X) - y).mean()


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        ("decision_tree", noise, {"n_trials": 15}),
        (["ridge", "decision_tree"], noise, {"n_trials": 8, "ensemble": True}),
        ("decision_tree", np.digitize(noise, [-1, 1]), {"scoring": "f1_macro", "n_trials": 1}),
        ("logistic", noise > 1, {"scoring": "f1", "cv": 0.3, "n_trials": 2}),
        ("ridge", noise, {"scoring": absolute_error, "refit": False}),
    ],
)
def test_on_shuffled_labels_nothing_was_learned(model, y, options):
    text = " ".join(str(tune(model, X, y, **{"cv": 3} | options)).split())
    assert "nothing was learned" in text
    assert not re.search("clear|the gain is|flexible|wider range|still improving", text)


def test_a_real_gain_is_clear_and_the_same_after_pickling():
    search = tune("decision_tree", X, X[:, 0] > np.random.default_rng(2).normal(size=200), n_trials=6)
    stored = pickle.dumps(search)
    assert re.match("clear over the untuned model .*; clear over a constant", rows(search)["Gain"])
    assert str(pickle.loads(stored)) == str(search)


def test_the_pickle_holds_no_target():
    assert amounts[7].tobytes() not in pickle.dumps(tune("ridge", X, amounts, n_trials=1))


@pytest.mark.parametrize("options", [{}, {"test_size": 0.5}, {"test_size": 0.5, "final_rows": "all"}])
def test_the_interval_is_that_of_a_mean(options):
    X, y = numeric_table("regression", rows=600)
    search = tune("ridge", X, y, n_trials=1, scoring="neg_mean_absolute_error", **options)
    errors = np.abs(search.oof_predictions_ - y)
    if options:
        errors = np.abs(search.predict(X) - y)[search.test_rows_]
    low, high = interval(search)
    score = search.test_score_ if options else search.best_score_
    assert float(rows(search)["Score"].split()[0]) == pytest.approx(score, rel=1e-4) and low < score < high
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(errors), rel=0.3)


def test_groups_and_uneven_weights_widen_the_interval():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 16)
    X = rng.normal(size=(640, 2))
    y = X[:, 0] + rng.normal(size=40)[groups]
    weights = np.where(np.arange(640) % 16, 1e-3, 1.0)
    ties = ({}, {"groups": groups}, {"sample_weight": weights})
    plain, grouped, weighted = (np.ptp(interval(tune("ridge", X, y, n_trials=1, **own))) for own in ties)
    assert grouped / plain == pytest.approx(4, rel=0.35) and weighted / plain == pytest.approx(4, rel=0.35)


def test_under_an_absolute_error_the_constant_is_the_median():
    y, scoring = np.exp(amounts[:198]), "neg_mean_absolute_error"
    search = tune("ridge", X[:198], y, n_trials=1, cv=2, scoring=scoring)
    median = cross_val_score(
        DummyRegressor(strategy="median"), X[:198], y, cv=search.splits_, scoring=scoring
    )
    assert float(rows(search)["Constant"].split()[0]) == pytest.approx(median.mean(), rel=1e-4)


@pytest.mark.parametrize("cv", [5, 0.3])
def test_a_resumed_study_compares_with_the_untuned_model_of_the_first_run(cv, monkeypatch):
    monkeypatch.setattr("optuna_zoo.report.dashboard.is_installed", lambda: False)
    for trials in (2, 4):
        search = tune("knn", X, amounts, storage="study.log", n_trials=trials, cv=cv)
    assert re.match("(clear over|within noise of|none over) the untuned .*clear over", rows(search)["Gain"])


def test_with_no_time_the_interval_comes_from_the_folds(monkeypatch):
    monkeypatch.setattr(headline, "_MOST_SECONDS", -1.0)
    search = tune("ridge", X, amounts, n_trials=1)
    folds = search.study_.best_trial.user_attrs["fold_scores"]
    assert interval(search) == pytest.approx(
        stats.t.interval(0.95, 4, np.mean(folds), stats.sem(folds)), 0.01
    )


@pytest.mark.parametrize(
    ("trials", "late_gain", "words"),
    [(40, 0.02, "still improving"), (40, 0.001, "levelled off"), (3, 0.0, "too early")],
)
def test_a_late_gain_is_weighed_against_the_interval(trials, late_gain, words):
    verdict = Verdict(Estimate(0.8, 0.78, 0.82), None, None, None, learned_nothing=False)
    assert words in headline.Progress(trials, late_gain, False, False).words(verdict)


def test_a_blend_is_headed_as_one_and_the_parameters_come_last():
    options = {"ensemble": True, "n_trials": 4, "cv": 2, "random_state": None}
    search = tune(["ridge", "lasso"], *messy_table("regression"), **options)
    labels = [label for label, text in search._page().rows if text]
    assert labels[:4] == ["Score", "Gain", "More time", "Columns"] and labels[-1] == "Parameters"
    assert str(search).startswith("Blend of ") == ("Blend" in labels)
    assert "categorical ('town'" in rows(search)["Columns"]


def test_the_printed_seed_repeats_the_search():
    first = tune("ridge", X, amounts, random_state=None, n_trials=2)
    seed = int(re.search(r"random_state=(\d+)", rows(first)["Seed"])[1])
    again = tune("ridge", X, amounts, random_state=seed, n_trials=2)
    assert again.best_score_ == first.best_score_ and "Seed" not in str(again)


def test_the_dashboard_charts_the_winning_familys_parameters():
    y = np.sign(X[:, 0]) + np.sign(X[:, 1]) + noise / 10
    study = tune(["decision_tree", "ridge"], X, y, n_trials=24, cv=2, storage="study.log").study_
    chart = get_plotly_graph_objects(study._storage.get_study_system_attrs(study._study_id))
    chart = chart["optuna-zoo-importances"]
    assert "What mattered for decision_tree" in chart and "min_samples_leaf" in chart and "alpha" not in chart
