"""The summary, the script and the plots."""

import html
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge, lasso_path
from sklearn.model_selection import cross_val_score, validation_curve
from sklearn.pipeline import make_pipeline
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.report.dashboard import command_for
from optuna_zoo.report.page import Page

X, y = numeric_table()
_, amounts = numeric_table("regression")
NASTY = ["<script>alert(1)</script>", "[x](y)", "$a$ & ```", "<b>b</b>", "e"]


def row(search, label):
    return dict(search._page().rows)[label]


def test_the_constant_is_scikit_learns_dummy():
    uneven = np.digitize(amounts, [-1, 3])
    search = tune("logistic", X, uneven, n_trials=1)
    scores = cross_val_score(DummyClassifier(), X, uneven, cv=search.splits_, scoring="neg_log_loss")
    assert float(row(search, "Constant").split()[0]) == pytest.approx(scores.mean(), rel=1e-4)


def test_folds_that_score_alike_have_no_spread():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat([0, 1], [20, 30]))
    search = tune("logistic", rng.normal(size=(50, 2)), labels, n_trials=1, cv=5)
    assert " ± 0 over folds" in row(search, "Constant")


@pytest.mark.parametrize(
    ("model", "target", "verdict"),
    [
        ("decision_tree", amounts, "overfits:"),
        ("ridge", X[:, 0] ** 2 + X[:, 1] / 2, "underfits,"),
        ("ridge", X[:, 0] + X[:, 1], "neither"),
        ("decision_tree", np.sin(1e6 * X[:, 0]), "no better than a constant"),
    ],
)
def test_the_verdict_on_the_fit(model, target, verdict):
    assert verdict in row(tune(model, X, target, n_trials=1), "Training")


def test_what_mattered_and_what_lies_at_an_edge():
    space = oz.Space(alpha=oz.Float(100, 1e4, log=True), tol=oz.Float(1e-5, 1e-3))
    search = tune(Ridge(), X, amounts, space=space, n_trials=25, cv=2)
    assert row(search, "Mattered").startswith("alpha")
    assert "alpha is at the low end of 100 to 10000" in row(search, "At an edge")


def test_column_names_stay_text():
    table = pd.DataFrame(X, columns=NASTY).assign(**{NASTY[0]: 1.0, NASTY[2]: 2.0})
    search = tune("lasso", table, amounts)
    assert NASTY[0] in str(search)
    shown = search._repr_mimebundle_()["text/html"]
    assert "<script>" not in shown
    assert html.escape(NASTY[0]) in shown
    names = {trace.name for trace in oz.plot.coefficient_path(search, table, amounts).data}
    assert names == {"[x](y)", "&lt;b&gt;b&lt;/b&gt;", "e"}
    assert re.fullmatch(r"````\n[^`]*```[^`]*\n````\n", Page("t", [("a", NASTY[2])]).markdown())


def test_the_dashboard_command_holds_no_password():
    assert "secret" not in command_for("postgresql://me:a@secret@db/x?password=secret")
    assert command_for("my runs/a.log") == "optuna-dashboard 'my runs/a.log'"
    assert row(tune("ridge", X, amounts, storage="a.log"), "Dashboard") == "optuna-dashboard a.log"


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        ("svm", messy_table(), {"scoring": "neg_log_loss"}),
        ("lightgbm", messy_table("regression"), {}),
        (
            CatBoostClassifier(iterations=5, cat_features=[4]),
            (pd.DataFrame(X).assign(k=y).drop(columns=0), y),
            {},
        ),
        (make_pipeline(SelectKBest(f_regression), Ridge()), (X, amounts), {}),
        (["ridge", "decision_tree", "knn"], (X, amounts), {"ensemble": True}),
        ("lof", (X, np.where(amounts > 4, "odd", "ok")), {"scoring": "f1", "anomaly_label": "odd"}),
        ("pca", (X, None), {}),
    ],
)
def test_the_script_rebuilds_the_winner(model, data, options, capsys):
    search = pickle.loads(pickle.dumps(tune(model, *data, cv=2, **options)))
    code = search.to_code()
    assert capsys.readouterr().out.strip() == code.strip()
    scope = dict(zip("Xy", data, strict=True))
    exec(code, scope)
    method = next(
        m for m in ("predict_proba", "decision_function", "predict", "transform") if hasattr(search, m)
    )
    assert getattr(scope["model"], method)(data[0]) == pytest.approx(getattr(search, method)(data[0]))


@pytest.fixture(scope="module")
def ridge():
    return tune("ridge", X, amounts, preprocess=False, cv=3)


def test_the_validation_curve_is_scikit_learns(ridge):
    valid, train = oz.plot.validation_curve(ridge, X, amounts).data
    options = {"cv": ridge.splits_, "scoring": "neg_root_mean_squared_error"}
    theirs = validation_curve(Ridge(), X, amounts, param_name="alpha", param_range=valid.x, **options)
    assert list(train.y) == pytest.approx(theirs[0].mean(axis=1))
    assert list(valid.y) == pytest.approx(theirs[1].mean(axis=1))
    with pytest.raises(ValueError, match="same X and y"):
        oz.plot.validation_curve(ridge, X[:50], amounts[:50])
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        oz.plot.validation_curve(ridge, X, amounts, "alpah")


def test_the_learning_curve_ends_at_the_best_score(ridge):
    valid, train = oz.plot.learning_curve(ridge, X, amounts).data
    assert valid.y[-1] == pytest.approx(ridge.best_score_)
    assert train.y[0] - valid.y[0] > train.y[-1] - valid.y[-1] > 0


def test_the_path_is_lassos():
    figure = oz.plot.coefficient_path(tune("lasso", X, amounts), X, amounts)
    first = next(trace for trace in figure.data if trace.name == "0")
    theirs = lasso_path((X - X.mean(axis=0)) / X.std(axis=0), amounts - amounts.mean(), alphas=first.x[::-1])
    assert list(first.y) == pytest.approx(theirs[1][0, ::-1], abs=1e-3)


def test_variance_is_near_the_formula_for_least_squares(ridge):
    noisy = X[:, 0] + np.random.default_rng(1).normal(size=200)
    total, bias, variance = oz.plot.bias_variance(ridge, X, noisy, values=[1e-6, 1e6], n_resamples=60).data
    assert variance.y[0] == pytest.approx(6 / 133, rel=0.4)  # Noise times parameters over rows.
    assert bias.y[1] > bias.y[0]
    assert np.add(bias.y, variance.y) == pytest.approx(total.y)


def test_scores_over_time_and_of_a_detector():
    search = tune(["ridge", "knn"], X, amounts, n_trials=6)
    lines = {t.name: t.y[-1] for t in oz.plot.score_against_time(search).data if t.mode == "lines"}
    assert lines == search.leaderboard_.set_index("family").tuned_score.to_dict()
    detector = tune("gaussian", X, amounts > 4, n_trials=1)
    figure = oz.plot.detector_scores(detector, X, amounts > 4)
    assert {bar.name: sum(bar.y) for bar in figure.data} == {
        "normal": (amounts <= 4).sum(),
        "anomaly": (amounts > 4).sum(),
    }
    assert figure.layout.shapes[0].x0 == detector.best_estimator_.offset_


def test_a_fitted_search_shows_and_pickles_no_password_and_no_rows():
    search = tune(oz.Objective("ridge", X, amounts), storage="sqlite:///a.db?odbc_connect=PWD%3Dhunter2")
    stored = pickle.dumps(search)
    assert "hunter2" not in str(search) + repr(search)
    assert b"hunter2" not in stored + Path("a.db").read_bytes()
    assert X[7].tobytes() not in stored
    assert pickle.loads(stored).predict(X) == pytest.approx(search.predict(X))
