"""The preparation as a part of the search."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from tables import tune

import optuna_zoo as oz

WORDS = [f"{a}{b}{c}" for a in "bdfgk" for b in "aeiou" for c in "lmn"]


def shop_table(rows=500, seed=0):
    """The target is a price for each unit of area, plus a word's effect."""
    rng = np.random.default_rng(seed)
    price, area = rng.lognormal(7, 0.6, rows), rng.lognormal(3, 0.6, rows)
    X = pd.DataFrame(
        {
            "No.": range(rows),
            "price": [f"${amount:,.2f}" for amount in price],
            "area": area,
            "noise": rng.normal(size=rows),
            "zip": rng.integers(100, 150, rows),
            "sold": pd.date_range("2024-01-01", periods=rows).strftime("%d.%m.%Y")[rng.permutation(rows)],
            "review": [" ".join(words) for words in rng.choice(WORDS, (rows, 6))],
        }
    )
    return X, price / area + 30 * X.review.str.contains("ba") + rng.normal(0, 1, rows) + 5


def searched(model, X, y, **options):
    return tune(model, X, y, **{"preprocess": "search", "cv": 2, "n_trials": 3, **options})


@pytest.fixture(scope="module")
def search():
    space = {"prep__target": "plain", "prep__numbers": "plain"}
    return searched("ridge", *shop_table(), columns={"zip": "category"}, space=space)


def test_a_few_trials_gain_and_the_untuned_one_is_plain(search):
    plain = searched("ridge", *shop_table(), columns={"zip": "category"}, preprocess="plain")
    assert search.study_.trials[0].value == pytest.approx(plain.study_.trials[0].value)
    assert search.study_.best_trial.params["prep__arithmetic"]
    assert search.score(*shop_table(seed=1)) > 0.9 > 0.85 > plain.score(*shop_table(seed=1))


def test_the_result_says_how_columns_were_read_and_what_the_model_takes(search):
    X, _ = shop_table(seed=1)
    kinds = ["ignore", "number", "number", "number", "category", "date", "text"]
    assert search.column_kinds_ == dict(zip(X, kinds, strict=True))
    assert "Read as text: 'review'" in str(search)
    prepared = search.prepare(X)
    assert {"price / area", "review (text score)", "sold (weekday)"} <= set(prepared)
    answers = search.best_estimator_.target_.inverse_transform(
        search.best_model_.predict(prepared.to_numpy())
    )
    assert answers == pytest.approx(search.predict(X))


def test_the_script_a_pickle_and_one_record_predict_the_same(search):
    X, y = shop_table()
    new, _ = shop_table(seed=1)
    script = {"X": X, "y": y}
    exec(search.to_code(), script)
    assert script["model"].predict(new) == pytest.approx(search.predict(new), rel=1e-4)
    loaded = pickle.loads(pickle.dumps(search.best_estimator_))
    assert loaded.predict(new.iloc[3].to_dict()) == pytest.approx(search.predict(new)[3:4], rel=1e-4)


def test_generated_columns_are_credited_to_their_sources():
    X, y = shop_table()
    search = searched("decision_tree", X, y, space={"prep__arithmetic": True}, n_trials=2)
    importances = search.feature_importances_
    assert list(importances.index) == list(X)
    assert importances.sum() == pytest.approx(1)
    assert set(importances.nlargest(2).index) == {"price", "area"}


def test_only_a_familys_name_is_searched_by_default():
    X, y = shop_table(100)

    def is_searched(model, **options):
        search = oz.tune(model, X, y, n_trials=2, cv=2, verbose=0, n_jobs=1, **options)
        return any(name.startswith("prep__") for name in search.study_.trials[1].params)

    assert is_searched("decision_tree")
    assert not is_searched("decision_tree", preprocess="plain")
    assert not is_searched(LGBMRegressor(n_estimators=5))
    assert is_searched(LGBMRegressor(n_estimators=5), preprocess="search")


def test_columns_is_refused_where_it_would_do_nothing():
    X, y = shop_table(100)
    with pytest.raises(ValueError, match="gets X as it is given"):
        tune("ridge", X[["area", "noise"]], y, columns={"area": "ignore"}, preprocess=False)


def test_the_log_of_a_skewed_target_wins_where_effects_multiply():
    X = np.random.default_rng(0).normal(size=(400, 4))
    y = np.exp(X.sum(axis=1) / 2)
    search = searched("ridge", X, y, n_trials=4, space={"alpha": 1.0})
    assert search.study_.best_trial.params["prep__target"] == "log"
    assert search.predict(X) == pytest.approx(y, rel=0.1)


def test_ranks_tame_a_long_tail():
    logs = np.random.default_rng(0).normal(size=(400, 2))
    search = searched("ridge", np.exp(3 * logs), logs.sum(axis=1), scoring="r2")
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("model", ["lightgbm", "logistic"])
def test_every_preparation_scores_chance_on_shuffled_labels_of_copied_rows(model):
    X, _ = shop_table(300)
    y = np.random.default_rng(1).integers(0, 2, 300)
    search = searched(model, pd.concat([X.iloc[:, 1:]] * 2), np.tile(y, 2), scoring="roc_auc", n_trials=6)
    assert max(search.cv_results_["mean_test_score"]) < 0.5 + 4 * 0.033  # The standard error on 300 rows.


def test_a_monotone_column_stays_monotone():
    X, y = shop_table()
    X = X[["area", "noise", "zip"]]
    model = LGBMRegressor(monotone_constraints=[1, 0, 0], n_estimators=30)
    space = {"prep__arithmetic": True, "prep__linear": True, "prep__neighbours": True}
    search = searched(model, X, y, space=space, n_trials=2)
    assert search.prepare(X).shape[1] > 3
    assert (search.predict(X.assign(area=X.area * 2)) >= search.predict(X)).all()


@pytest.mark.parametrize("model", ["ridge", "knn", "svm", "xgboost", "random_forest"])
def test_a_fill_value_costs_no_family_its_column(model):
    X, new = np.random.default_rng(0).normal(size=(2, 300, 2))
    y = X[:, 0].copy()
    X[0, 0] = -3.4e38
    search = searched(model, X, y, n_trials=2, scoring="r2")
    assert min(search.best_score_, search.score(new, new[:, 0])) > 0.85
