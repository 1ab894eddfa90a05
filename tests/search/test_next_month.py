"""A target by name, `retrain`, and an earlier search as the first trial."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import tune

import optuna_zoo as oz


def month(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")).assign(promo=0.0)
    return X, (2 * X.a - X.b + rng.normal(0, 0.5, rows)).rename("price")


def rare(amounts):
    return amounts + np.random.default_rng(3).normal(0, 4, len(amounts)) > 6


@pytest.mark.parametrize("form", [lambda t: t, pl.from_pandas, lambda t: t.to_dict("records")])
def test_the_target_may_be_a_columns_name(form):
    X, y = month(0)
    table = form(X.assign(price=y))
    by_name, by_values = tune("ridge", table, "price"), tune("ridge", X, y)
    assert "price" not in by_name.column_kinds_
    assert by_name.predict(table) == pytest.approx(by_values.predict(X))
    assert by_name.score(table, "price") == by_values.score(X, y)
    assert by_name.retrain(table, "price").predict(X) == pytest.approx(by_values.predict(X))
    with pytest.raises(ValueError, match="Did you mean 'price'"):
        oz.Objective("ridge", table, "prize")


def test_retrain_fits_the_winners_settings_on_the_new_rows_and_leaves_the_search():
    search = tune("ridge", *month(0))
    X, y = month(1)
    X["promo"] = np.arange(400) % 2
    y, before = y + 5 * X.promo, pickle.dumps(search.best_estimator_)
    by_hand = make_pipeline(StandardScaler(), Ridge(**search.best_params_)).fit(X, y)
    assert search.retrain(X, y).predict(X) == pytest.approx(by_hand.predict(X))
    assert pickle.dumps(search.best_estimator_) == before


@pytest.mark.parametrize("options", [{}, {"ensemble": True, "timeout": 30}])
def test_retrain_tunes_the_cut_anew_and_keeps_a_fixed_one(options):
    (X, y), (new, amounts), (test, truth) = month(0), month(1, 1500), month(2, 4000)
    model = tune(["logistic", "knn"], X, y > 0, scoring="f1", **options).retrain(new, rare(amounts))
    assert model.threshold_ < 0.3
    at_half = model.predict_proba(test)[:, 1] > 0.5
    assert f1_score(rare(truth), model.predict(test)) > 1.5 * f1_score(rare(truth), at_half)
    assert tune("logistic", X, y > 0, threshold=0.8).retrain(new, amounts > 3).threshold_ == 0.8


def test_retrain_calibrates_anew():
    (X, y), (new, amounts), (test, truth) = month(0), month(1, 2000), month(2, 2000)
    search = tune("logistic", X, y > 0, space={"class_weight": None}, n_trials=1)
    search.best_estimator_.set_params(sharpening=(0.25, 0.1))
    stale = clone(search.best_estimator_).fit(new, amounts > 0)
    losses = [log_loss(truth > 0, m.predict_proba(test)) for m in (search.retrain(new, amounts > 0), stale)]
    assert losses[0] < 0.5 * losses[1]


def test_retrain_needs_the_new_times_and_serves_a_detector():
    X, y = month(0)
    search = tune("ridge", X, y, time=np.arange(400), n_trials=1)
    with pytest.raises(ValueError, match="Pass time="):
        search.retrain(X, y)
    assert search.retrain(X, y, time=np.arange(400)).score(X, y) > 0.9
    detector = tune("gaussian", X, n_trials=1).retrain(X.assign(a=X.a + 50))
    assert detector.predict(X.assign(a=[50, 0] * 200)[:2]).tolist() == [1, -1]


@pytest.mark.parametrize("model", ["ridge", ["knn", "ridge"]])
def test_an_earlier_search_comes_first_with_its_preparation(model):
    (X, _), (new, _) = month(0), month(1)
    old = tune("ridge", X, X.a * X.b, preprocess="search", n_trials=6)
    search = tune(model, new, new.a * new.b, preprocess="search", first_trials=old, n_trials=2)
    assert search.best_score_ > -0.3  # Without the product among its columns, a ridge has about -1.
    assert search.best_params_["alpha"] == old.best_params_["alpha"]
    stored = pickle.loads(pickle.dumps(search))
    assert not isinstance(stored.first_trials, oz.ZooSearchCV)
    assert clone(stored).fit(new, new.a * new.b).best_score_ == search.best_score_
    with pytest.raises(ValueError, match="'ridge', which this search does not tune"):
        tune("knn", new, new.a * new.b, first_trials=[old])
