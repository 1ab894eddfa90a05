"""`predict_interval`, against the known distribution of generated targets."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import messy_table, numeric_table, tune


def ridge(X, y, **options):
    return tune("ridge", X, y, **{"n_trials": 1} | options)


def covered(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


def uneven(rows, seed):
    """The noise is four times as large in the south, and three times where `b` is positive."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    X["side"] = rng.choice(["north", "south"], rows)
    noise = np.where(X.side == "south", 4, 1) * np.where(X.b > 0, 3, 1)
    return X, 5 * X.a.to_numpy() + rng.normal(scale=noise), noise


@pytest.fixture(scope="module")
def search():
    return ridge(*uneven(3000, 0)[:2])


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_it_covers_what_was_asked(search, coverage):
    X, y, _ = uneven(10_000, 1)
    error = np.sqrt(coverage * (1 - coverage) * (1 / 3000 + 1 / 10_000))
    assert covered(search, X, y, coverage).mean() == pytest.approx(coverage, abs=3 * error)


def test_the_width_follows_the_noise(search):
    X, _, noise = uneven(2000, 1)
    for level in np.unique(noise):
        assert np.median(widths(search, X[noise == level])) == pytest.approx(2 * 1.645 * level, rel=0.25)


def test_even_noise_gives_the_normal_interval_in_a_small_pickle():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    model = ridge(X, X[:, 0] + rng.normal(size=4000)).best_estimator_
    np.testing.assert_allclose(widths(model, X[:50]), 2 * stats.norm.ppf(0.95), rtol=0.15)
    assert len(pickle.dumps(model.interval_)) < 2500


def test_a_skewed_error_gives_a_skewed_interval():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    model = ridge(X, 3 * X[:, 0] + rng.exponential(size=3000))
    reach = np.median(model.predict_interval(X) - model.predict(X)[:, None], axis=0)
    np.testing.assert_allclose(reach, stats.expon.ppf([0.05, 0.95]) - 1, atol=0.2)


def test_it_stays_in_the_targets_range_and_keeps_a_width():
    rng = np.random.default_rng(0)
    X, far = rng.normal(size=(1000, 1)), np.linspace(-9, 9, 50)[:, None]
    amount = X[:, 0] + rng.normal(size=1000)
    positive = ridge(X, np.exp(amount)).predict_interval(far, 0.99)
    stars = ridge(X, (amount + 3).round().clip(1, 5), task="regression").predict_interval(far, 0.99)
    assert positive.min() > 0 and (stars.min(), stars.max()) == (1, 5)
    assert (np.diff(positive) > 0).all() and (np.diff(stars) > 0).all()
    low, high = ridge(X, amount).predict_interval([[20.0]])[0]
    assert amount.max() < low < 20 < high  # An end that no row was held back by is no limit.


def test_in_time_order_the_latest_errors_count():
    rng = np.random.default_rng(0)
    day = np.arange(4000)
    X = rng.normal(size=(4000, 2))
    y = X[:, 0] + rng.normal(scale=np.where(day < 1600, 1, 4))
    shuffled = rng.permutation(2000)
    model = ridge(X[shuffled], y[shuffled], time=shuffled)
    assert covered(model, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.04)


def test_rows_count_by_their_weights():
    rng = np.random.default_rng(0)
    X, kind = rng.normal(size=(3000, 2)), np.arange(3000) % 3
    y = X[:, 0] + rng.normal(scale=np.array([1, 5, 100])[kind])
    weights = np.array([20.0, 1.0, 0.0])[kind]
    inside = covered(ridge(X, y, sample_weight=weights), X, y)
    assert np.average(inside, weights=weights) == pytest.approx(0.9, abs=0.02)


def test_it_holds_for_new_groups():
    def shops(n_shops, seed):
        rng = np.random.default_rng(seed)
        shop = np.repeat(np.arange(n_shops), 10)
        X = np.column_stack([rng.normal(size=(n_shops, 3))[shop], rng.normal(size=len(shop))])
        return X, X[:, 3] + rng.normal(size=n_shops)[shop] + rng.normal(scale=0.1, size=len(shop)), shop

    X, y, shop = shops(200, 0)
    model = ridge(X, y, groups=shop)
    assert covered(model, *shops(2000, 1)[:2]).mean() == pytest.approx(0.9, abs=0.05)
    with pytest.raises(ValueError, match="Too few rows"):
        model.predict_interval(X, 0.998)


def test_too_few_rows_is_an_error_and_copies_add_none():
    X, y = numeric_table("regression", rows=99)
    for times in (1, 3):
        model = ridge(np.tile(X, (times, 1)), np.tile(y, times))
        assert np.isfinite(model.predict_interval(X, 0.9)).all()
        with pytest.raises(ValueError, match=r"coverage=0.99: it needs 199 .* count as 9[89]\."):
            model.predict_interval(X, 0.99)


def test_a_quantile_model_gets_an_interval_around_the_middle():
    X, y, _ = uneven(1500, 0)
    model = ridge(X, y, scoring=make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False))
    X, y, _ = uneven(5000, 1)
    low, high = model.predict_interval(X, 0.5).T
    np.testing.assert_allclose([np.mean(y < low), np.mean(y > high)], 0.25, atol=0.04)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_pipeline_gets_intervals(container):
    X, y, _ = uneven(4000, 0)
    X = container(X[["a", "b"]].to_numpy())
    model = tune(make_pipeline(StandardScaler(with_mean=False), Ridge()), X[:1500], y[:1500], n_trials=1)
    assert covered(model, X[1500:], y[1500:]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_blend_answers_in_a_fresh_process_without_optuna():
    X, y = messy_table("regression", rows=900)
    y *= np.where(X.town == "Oslo", 5, 1)
    blend = tune(["ridge", "knn"], X[:600], y[:600], ensemble=True, cv=3).best_estimator_
    assert blend.interval_.spread.inputs is not None
    Path("blend.pkl").write_bytes(pickle.dumps((blend, X[600:])))
    serve = (
        "import pickle, sys; sys.modules['optuna'] = None; blend, X = pickle.load(open('blend.pkl', 'rb'));"
        "pickle.dump((blend.predict_interval(X), blend.drift(X)), open('answers.pkl', 'wb'))"
    )
    subprocess.run([sys.executable, "-c", serve], check=True)
    bounds, drift = pickle.loads(Path("answers.pkl").read_bytes())
    np.testing.assert_array_equal(bounds, blend.predict_interval(X[600:][X.columns[::-1]]))
    np.testing.assert_allclose(bounds[:1], blend.predict_interval(X.iloc[600].to_dict()))
    assert covered(blend, X[600:], y[600:]).mean() == pytest.approx(0.9, abs=0.06)
    assert len(drift) == X.shape[1] and not drift.shifted.any()


def test_what_has_no_interval_says_why(search):
    X, y, _ = uneven(100, 1)
    for coverage in (0, 1, 90, "0.9", np.nan):
        with pytest.raises(ValueError, match="between 0 and 1"):
            search.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="for regression"):
        tune("logistic", X, y > 0, n_trials=1).predict_interval(X)
    with pytest.raises(ValueError, match="one target"):
        ridge(X, np.column_stack([y, -y])).predict_interval(X)
    for model in (clone(search.best_estimator_), pickle.loads(pickle.dumps(search.best_estimator_))):
        with pytest.raises(ValueError, match="Fit it again"):
            model.fit(X, y).predict_interval(X)


def test_retraining_learns_the_intervals_and_the_summary_anew(search):
    X, y, _ = uneven(4000, 1)
    X, y = X.assign(a=X.a + 9), 3 * y
    model = search.retrain(X[:1000], y[:1000])
    assert covered(model, X[1000:], y[1000:]).mean() == pytest.approx(0.9, abs=0.03)
    assert search.drift(X).shifted["a"] and not model.drift(X).shifted.any()
