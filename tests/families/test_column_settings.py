"""Settings that name columns keep meaning the user's columns, however the preparation moves them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from tables import tune
from xgboost import XGBRegressor

import optuna_zoo as oz

QUICK = {"n_trials": 2, "cv": 2}
CAT = {"iterations": 25, "learning_rate": 0.3, "depth": 3}
rng = np.random.default_rng(0)
# The first column is dropped and the second expanded, so `a`, `b` and `c` all move.
X = pd.DataFrame(
    {
        "constant": 1.0,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 300), "D"),
        "town": rng.choice(["north", "south", "east"], 300),
        **{name: rng.normal(size=300) for name in "abc"},
    }
)
y = X.a + X.b + X.a * X.b + rng.normal(scale=0.1, size=300)


def effect(search, name):
    return search.predict(X.assign(**{name: 1.0})) - search.predict(X.assign(**{name: -1.0}))


@pytest.mark.parametrize(
    "model",
    [
        CatBoostRegressor(ignored_features=[3], **CAT),
        CatBoostRegressor(ignored_features=["a"], **CAT),
        CatBoostRegressor(first_feature_use_penalties={"a": 1e9}, **CAT),
        LGBMRegressor(feature_contrib=[1, 1, 1, 0, 1, 1]),
        LGBMRegressor(cegb_penalty_feature_coupled=[0, 0, 0, 1e9, 0, 0]),
        LGBMRegressor(interaction_constraints=[[0, 1, 2], [4, 5]]),
        VotingRegressor([("boost", LGBMRegressor(fp="1,1,1,0,1,1", n_estimators=20))]),
    ],
)
def test_a_barred_column_is_not_used(model):
    search = tune(model, X, y, preprocess="search", **QUICK)
    for estimator in (search, clone(search.best_estimator_).fit(X, y)):
        assert not effect(estimator, "a").any()
        assert effect(estimator, "b").mean() > 1


def test_every_part_of_an_ignored_date_is_ignored():
    target = X.day.dt.month + X.b
    search = tune(CatBoostRegressor(ignored_features=[1], **CAT), X, target, **QUICK)
    assert search.predict(X.assign(day=X.day.to_numpy()[::-1])) == pytest.approx(search.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(monotone_constraints=[0, 0, 0, -1, 0, 0]),
        LGBMRegressor(mc="0,0,0,-1,0,0"),
        XGBRegressor(monotone_constraints="(0,0,0,-1)"),
        XGBRegressor(monotone_constraints={"a": -1}),
        CatBoostRegressor(monotone_constraints="a:-1", **CAT),
        CatBoostRegressor(monotone_constraints={3: -1}, **CAT),
        HistGradientBoostingRegressor(monotonic_cst={"a": -1}, max_iter=20),
        RandomForestRegressor(monotonic_cst=[0, 0, 0, -1, 0, 0], n_estimators=10),
    ],
)
def test_a_monotone_column_stays_monotone(model):
    search = tune(model, X, y, preprocess="search", scoring="neg_mean_absolute_error", **QUICK)
    assert not any(search.cv_results_["failure"])
    assert effect(search, "a").max() < 1e-9
    assert effect(search, "b").mean() > 0.5


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(interaction_constraints=[[3, 5], [4]]),
        XGBRegressor(interaction_constraints="[[3, 5], [4]]"),
        XGBRegressor(interaction_constraints=[["a", "c"], ["b"]]),
        HistGradientBoostingRegressor(interaction_cst=[{3, 5}, {4}], max_iter=20),
        HistGradientBoostingRegressor(interaction_cst="no_interactions", max_iter=20),
    ],
)
def test_columns_kept_apart_do_not_interact(model):
    search = tune(model, X, y, preprocess="search", **QUICK)
    low, high = (
        search.predict(X.assign(a=a, b=1.0)) - search.predict(X.assign(a=a, b=-1.0)) for a in (-1, 1)
    )
    assert low == pytest.approx(high, abs=1e-4)
    assert high.mean() > 0.5


def test_interactions_hold_when_the_library_moves_a_category():
    model = HistGradientBoostingRegressor(interaction_cst=[{0, 1}, {2, 3}], max_iter=20)
    search = tune(model, X[["a", "b", "c", "town"]], y, **QUICK)
    low, high = (
        search.predict(X.assign(a=a, b=1.0)) - search.predict(X.assign(a=a, b=-1.0)) for a in (-1, 1)
    )
    assert (high - low).mean() > 0.5


def test_a_searched_constraint_follows_too():
    space = {"monotone_constraints": [(0, 0, 0, -1, 0, 0), (0, 0, 0, -1, 1, 0)]}
    assert effect(tune("lightgbm", X, y, space=space, n_trials=3, cv=2), "a").max() < 1e-9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LGBMRegressor(monotone_constraints=[1, 0]), "2 values, but X has 6"),
        (CatBoostRegressor(ignored_features=["twon"]), "'twon', which X lacks"),
        (XGBRegressor(monotone_constraints={"day": 1}), "'day', which is read as a date"),
        (LGBMRegressor(forcedsplits_filename="splits.json"), "names columns by their places"),
    ],
)
def test_a_setting_that_cannot_follow_fails_before_any_trial(model, message):
    with pytest.raises(ValueError, match=message):
        oz.Objective(model, X, y)


@pytest.mark.parametrize(
    ("model", "fit_params"),
    [
        (XGBRegressor(feature_types=["q", "c"], enable_categorical=True), None),
        (LGBMRegressor(cat_column="name:shop"), None),
        (LGBMRegressor(), {"categorical_feature": [1]}),
        (CatBoostRegressor(**CAT), {"cat_features": ["shop"]}),
    ],
)
def test_categories_are_declared_in_any_of_the_libraries_ways(model, fit_params):
    shops = pd.DataFrame({"constant": 0, "shop": np.random.default_rng(0).integers(0, 8, 300)})
    search = tune(model, shops, shops.shop % 2 * 1.5, fit_params=fit_params, **QUICK)
    assert not any(search.cv_results_["failure"])
    assert search.prepare(shops).dtypes.tolist() == ["category"]


def test_catboost_gets_its_text_as_text():
    notes = [f"it was {'good' if v > 0 else 'bad'} on day {i % 50}" for i, v in enumerate(y)]
    texts = X.assign(note=notes)
    texts.loc[0, "note"] = None
    search = tune(CatBoostClassifier(text_features=[6], **CAT), texts, y > 0, **QUICK)
    assert not any(search.cv_results_["failure"])
    (place,) = search.best_model_.get_text_feature_indices()
    assert search.prepare(texts).iloc[1:, place].tolist() == notes[1:]
    assert pickle.loads(pickle.dumps(search)).score(texts[texts.columns[::-1]], y > 0) > 0.95
    assert search.predict(texts.iloc[5].to_dict()) == search.predict(texts)[5]
    assert search.feature_importances_.idxmax() == "note"
