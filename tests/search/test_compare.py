"""`oz.compare`, against scikit-learn's metrics and SciPy's intervals."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.scoring.paired import paired_bootstrap
from optuna_zoo.search import comparison

X, AMOUNT = numeric_table("regression", rows=600)
LABELS = np.where(AMOUNT > 2, "bad", "fine").astype(object)
OLD, NEW = np.s_[:300], np.s_[300:]
LINE, MEAN = (model.fit(X[OLD], AMOUNT[OLD]) for model in (LinearRegression(), DummyRegressor()))
STUMP = DecisionTreeClassifier(max_depth=1).fit(X[OLD], LABELS[OLD])


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(comparison, "paired_bootstrap", partial(paired_bootstrap, draws=30))


@pytest.fixture(scope="module")
def search():
    return tune("logistic", X[OLD], LABELS[OLD], scoring="f1", n_trials=1)


def test_the_interval_is_the_paired_t_interval_and_copies_do_not_narrow_it():
    losses = [(model.predict(X[NEW]) - AMOUNT[NEW]) ** 2 for model in (MEAN, LINE)]
    wanted = stats.ttest_rel(*losses).confidence_interval()
    rows = np.tile(np.arange(300, 600), 4)
    found = oz.compare(LINE, MEAN, X[rows], AMOUNT[rows], "neg_mean_squared_error")
    np.testing.assert_allclose([found.low, found.high], wanted, atol=0.1 * np.ptp(wanted))
    assert str(found).startswith("a is better: neg_mean_squared_error is -")


def test_the_default_is_what_score_measures(search, few_draws):
    weights = np.arange(300.0)
    found = oz.compare(MEAN, LINE, X[NEW], AMOUNT[NEW], sample_weight=weights)
    assert found.scores == pytest.approx([each.score(X[NEW], AMOUNT[NEW], weights) for each in (MEAN, LINE)])
    assert found.low < found.difference < found.high < 0 and str(found).startswith("b is better: r2")
    assert oz.compare(STUMP, search, X[NEW], LABELS[NEW]).scores[1] == search.score(X[NEW], LABELS[NEW])
    same = oz.compare(STUMP, STUMP, X[NEW], LABELS[NEW])
    assert (same.difference, same.low, same.high, same.scoring) == (0, 0, 0, "accuracy")


def own_score(model, X, y):
    return np.mean((model.predict(X) == y) * X[:, 0] ** 2) + model.score(X, y)


@pytest.mark.parametrize(
    ("scoring", "score"),
    [
        ("roc_auc", lambda model, X, y: metrics.roc_auc_score(y == "bad", model.predict_proba(X)[:, 0])),
        ("f1", lambda model, X, y: metrics.f1_score(y, model.predict(X), pos_label="bad")),
        ("neg_log_loss", lambda model, X, y: -metrics.log_loss(y, model.predict_proba(X))),
        (own_score, own_score),
    ],
)
def test_any_score_of_any_model(search, few_draws, scoring, score):
    found = oz.compare(search, STUMP, X[NEW], LABELS[NEW], scoring)
    wanted = score(search, X[NEW], LABELS[NEW]) - score(STUMP, X[NEW], LABELS[NEW])
    assert found.difference == pytest.approx(wanted) and found.low < wanted < found.high


def test_detectors_are_compared_by_their_auc(few_draws):
    ours = tune("gaussian", X[OLD], n_trials=1)
    forest = IsolationForest(n_estimators=3, random_state=0).fit(X[OLD])
    far = (np.abs(X[NEW, 0]) > 2).astype(int)
    wanted = [metrics.roc_auc_score(far, -each.score_samples(X[NEW])) for each in (ours, forest)]
    assert oz.compare(ours, forest, X[NEW], far).scores == pytest.approx(wanted)


def test_bad_input_is_named():
    other = LogisticRegression().fit(X, AMOUNT > 0)
    with pytest.raises(ValueError, match="a is for regression and b for classification"):
        oz.compare(LINE, STUMP, X, AMOUNT)
    with pytest.raises(ValueError, match="a has the classes"):
        oz.compare(STUMP, other, X, LABELS)
    with pytest.raises(ValueError, match="lengths must be the same"):
        oz.compare(LINE, MEAN, X, AMOUNT[OLD])
    with pytest.raises(ValueError, match="undefined on these rows"):
        oz.compare(other, other, X[:9], np.ones(9, bool), "roc_auc")
    with pytest.raises(NotFittedError):
        oz.compare(LINE, oz.ZooSearchCV("ridge"), X, AMOUNT)
    with pytest.raises(TypeError, match="b must be a fitted"):
        oz.compare(LINE, LINE.predict(X), X, AMOUNT)
