"""Data as users have it."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import numeric_table, tune

from optuna_zoo.data.frames import to_pandas


def clean_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "count": np.where(rng.random(120) < 0.1, np.nan, rng.integers(0, 50, 120)),
            "flag": rng.random(120) < 0.5,
            "town": rng.choice(["a", "b", "c"], 120),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, 120), "D"),
        }
    )
    days = (X.day - X.day.min()).dt.days
    return X, X["count"].fillna(9) + 20 * X.flag + 30 * (X.town == "b") + days / 10 + rng.normal(size=120)


VARIANTS = {
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).with_columns(
        pl.col("town").cast(pl.Categorical), pl.col("day").cast(pl.Date)
    ),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "object array": lambda X: X.to_numpy(),
    "records": lambda X: X.to_dict("records"),
    "all text": lambda X: X.astype(str),
    "gap marks": lambda X: X.assign(count=X["count"].astype(object).fillna(" ?")),
    "infinite": lambda X: X.assign(count=X["count"].fillna(np.inf)),
    "decimals": lambda X: X.assign(count=[None if c != c else decimal.Decimal(c) for c in X["count"]]),
    "date objects": lambda X: X.assign(day=X.day.dt.date),
    "zoned": lambda X: X.assign(day=X.day.dt.tz_localize("Asia/Tokyo")),
    "padded": lambda X: X.assign(town=np.where(X.flag, X.town + " ", X.town)),
    "category": lambda X: X.assign(town=pd.Categorical(X.town, ["z", "c", "b", "a"])),
    "useless columns": lambda X: X.assign(id=range(120), nothing=None, same="x"),
    "one name": lambda X: X.set_axis(["x"] * 4, axis=1),
    "tuple names": lambda X: X.set_axis(pd.MultiIndex.from_product([["a", "b"], [1, 2]]), axis=1),
}


@pytest.mark.parametrize("model", ["ridge", "lightgbm"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_form_of_a_table_gives_the_same_result(variant, model):
    X, y = clean_table()
    other = VARIANTS[variant](X)
    expected, search = tune(model, X, y, n_trials=2, cv=2), tune(model, other, y, n_trials=2, cv=2)
    assert search.best_score_ == pytest.approx(expected.best_score_)
    assert search.predict(other) == pytest.approx(expected.predict(X))
    if variant not in ("useless columns", "one name", "tuple names", "zoned"):
        assert expected.predict(other) == pytest.approx(expected.predict(X))


@pytest.mark.parametrize("model", ["logistic", "xgboost"])
@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-1, 7],
        [0.5, 1.5],
        [1, "one"],
        [(0, 1), (2, 3)],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
    ids=str,
)
def test_labels_come_back_as_given(labels, model):
    X, codes = numeric_table()
    y = [labels[code] for code in codes]
    search = tune(model, X, y, task="classification", n_trials=2, cv=2, scoring="roc_auc", test_size=0.2)
    predicted = search.predict(X).tolist()
    assert {type(label) for label in predicted} == {type(label) for label in labels}
    assert np.mean([a == b for a, b in zip(predicted, y, strict=True)]) > 0.8
    assert search.classes_[search.predict_proba(X).argmax(axis=1)].tolist() == predicted
    assert search.test_score_ > 0.8


def test_a_row_id_is_left_out_and_the_summary_says_so():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"Unnamed: 0": range(400), "noise": rng.normal(size=400)}), np.arange(400) >= 200
    for cv in (None, "bootstrap"):
        search = tune("decision_tree", X, y, scoring="accuracy", cv=cv)
        assert search.best_score_ < 0.6
    assert "Left out as row ids: 'Unnamed: 0'" in str(search)
    assert len(search.predict(X[["noise"]])) == 400


@pytest.mark.parametrize(("name", "values"), [("paid", np.arange(200)), ("store_id", np.arange(200) // 10)])
def test_other_columns_are_not_taken_for_row_ids(name, values):
    assert (
        tune(
            "decision_tree", pd.DataFrame({name: values}), values > values.mean(), scoring="accuracy"
        ).best_score_
        > 0.95
    )


@pytest.mark.parametrize("model", ["ridge", "xgboost", "lightgbm"])
def test_unseen_and_missing_categories_are_both_unknown(model):
    town = np.random.default_rng(0).choice(["b", "d", "é"], 300)
    search = tune(
        model, pd.DataFrame({"town": town}), 1.5 + (town == "d") * 10.0 + (town == "é") * 20, n_trials=1
    )
    predicted = search.predict(pd.DataFrame({"town": ["b", "d", "é", "a", "c", "ü", None]}))
    assert predicted[:3] == pytest.approx([1.5, 11.5, 21.5], abs=0.3)
    assert len(set(predicted[3:])) == 1


def test_a_category_keeps_its_identity_when_its_dtype_drifts():
    shop = np.arange(90) % 3
    search = tune("ridge", pd.DataFrame({"shop": pd.Categorical(shop)}), (shop == 1) + 0.5)
    for column in ([0, 1], [0.0, 1.0], ["0", "1"]):
        assert search.predict(pd.DataFrame({"shop": column})) == pytest.approx([0.5, 1.5], abs=0.05)


def test_one_instant_predicts_the_same_in_any_time_zone():
    times = pd.Series(pd.date_range("2020-01-01", periods=200, freq="5h", tz="Asia/Tokyo"))
    search = tune("ridge", pd.DataFrame({"t": times}), times.dt.hour + 0.5)
    for other in (times.dt.tz_convert("UTC"), times.dt.tz_convert("UTC").astype(str)):
        assert search.predict(pd.DataFrame({"t": other})) == pytest.approx(times.dt.hour + 0.5, abs=0.2)


def test_many_categories_still_carry_their_signal():
    rng = np.random.default_rng(0)
    code, effect = rng.integers(0, 300, 4000), rng.normal(size=300)
    assert (
        tune("ridge", pd.DataFrame({"zip": [f"z{c}" for c in code]}), effect[code], scoring="r2").best_score_
        > 0.95
    )


@pytest.mark.parametrize("model", ["ridge", "svm", "xgboost"])
def test_a_column_of_distinct_texts_changes_nothing(model):
    X, y = numeric_table("regression")
    X = pd.DataFrame(X)
    texts = X.assign(name=[f"person {i}" for i in range(200)])
    search = tune(model, texts, y, n_trials=1, cv=2)
    assert search.predict(texts) == pytest.approx(search.predict(texts.assign(name="someone new")))


def test_text_with_50_000_values_needs_little_memory():
    X, y = numeric_table(rows=50_000, columns=3)
    X = pd.DataFrame(X).assign(text=[f"t{i}" for i in range(50_000)])
    tracemalloc.start()
    search = tune("ridge", X, y, n_trials=1, cv=0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert search.best_score_ > 0.85


def test_statistics_are_learned_inside_the_fold():
    X, y = numeric_table("regression", rows=60)
    X[:12] *= 30
    search = tune("ridge", X, y, cv=KFold(5), space={"alpha": 20.0}, n_trials=1)
    predicted = cross_val_predict(make_pipeline(StandardScaler(), Ridge(20.0)), X, y, cv=KFold(5))
    assert search.best_score_ == pytest.approx(
        -np.sqrt(((predicted - y) ** 2).reshape(5, 12).mean(axis=1)).mean()
    )


def test_log_loss_counts_every_fold_when_some_lack_a_class():
    X, y = numeric_table(rows=100)
    y[:2] = 2
    search = tune("logistic", X, y, n_trials=1, preprocess=False)
    models = [(LogisticRegression().fit(X[a], y[a]), b) for a, b in search.splits_]
    losses = [log_loss(y[b], model.predict_proba(X[b]), labels=[0, 1, 2]) for model, b in models]
    assert len(losses) == 5
    assert search.best_score_ == pytest.approx(-np.mean(losses))


def test_auc_pools_the_folds_when_some_have_no_positive_row():
    X, _ = numeric_table(rows=100)
    y = np.arange(100) < 2
    search = tune("logistic", X, y, n_trials=1, preprocess=False, scoring="roc_auc")
    margins = cross_val_predict(LogisticRegression(), X, y, cv=search.splits_, method="decision_function")
    assert search.best_score_ == pytest.approx(roc_auc_score(y, margins))


@pytest.mark.parametrize("model", ["svm", "xgboost", "logistic"])
@pytest.mark.parametrize("scoring", [None, "roc_auc_ovr", "top_k_accuracy", "f1_macro"])
def test_a_class_that_a_training_fold_lacks(model, scoring):
    X, y = numeric_table(rows=90)
    y = np.array(["b", "c"])[y]
    y[0] = "a"
    search = tune(model, X, y, scoring=scoring, cv=KFold(3), n_trials=2)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("model", ["ridge", "elastic_net", "linear_svm"])
def test_coefficients_are_in_the_users_units(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": range(300),
            "mm": rng.normal(900, 500, 300),
            "town": rng.choice(["a", "b"], 300),
            "km": rng.random(300) / 100,
        }
    )
    search = tune(model, X, 3 * X.mm - 2e5 * X.km + 700 * (X.town == "b") + 50, n_trials=15)
    coef = search.coef_
    assert list(coef.index) == ["id", "mm", "town=a", "town=b", "km"]
    assert [coef["mm"], coef["km"], coef["town=b"] - coef["town=a"]] == pytest.approx(
        [3, -2e5, 700], rel=0.05
    )
    by_hand = search.intercept_ + coef["mm"] * X.mm + coef["km"] * X.km + coef["town=" + X.town].to_numpy()
    assert search.predict(X) == pytest.approx(by_hand)


@pytest.mark.parametrize("model", ["decision_tree", "xgboost"])
def test_importances_are_by_the_users_columns(model, messy):
    search = tune(
        model,
        *messy,
        n_trials=1,
        space={"max_depth": 2} | ({"n_estimators": 5} if model == "xgboost" else {}),
    )
    assert list(search.feature_importances_.index) == list(messy[0].columns)
    assert set(search.feature_importances_.nlargest(2).index) == {"size [m²]", "town"}
    assert search.feature_importances_.sum() == pytest.approx(1)
    assert not hasattr(search, "coef_")


def test_columns_match_by_name_without_preparation_too():
    X, y = numeric_table()
    X = pd.DataFrame(X).add_prefix("x")
    search = tune("lightgbm", X, y, preprocess=False, n_trials=1)
    assert (search.predict(X[X.columns[::-1]].assign(extra=1)) == search.predict(X)).all()


def test_polars_is_read_as_it_converts_itself_but_without_pyarrow(monkeypatch):
    noon = datetime.datetime(2024, 7, 1, 12)
    frame = pl.DataFrame(
        {
            "whole": [1, None],
            "flag": [True, None],
            "text": ["é", None],
            "category": pl.Series(["b", None], dtype=pl.Categorical),
            "grade": pl.Series(["low", None], dtype=pl.Enum(["low", "high"])),
            "day": [noon.date(), None],
            "zoned": pl.Series([noon, None]).dt.replace_time_zone("Asia/Tokyo"),
            "wait": [datetime.timedelta(hours=1), None],
            "clock": [noon.time(), None],
            "price": [decimal.Decimal("1.50"), None],
            "record": [{"a": 1}, {"a": 2}],
            "nothing": [None, None],
        }
    )
    pd.testing.assert_frame_equal(to_pandas(frame), frame.to_pandas())
    X, y = clean_table()
    expected = tune("ridge", X, y).predict(X)
    X, y = pl.from_pandas(X), pl.from_pandas(y)
    for kind in (pl.DataFrame, pl.Series):
        monkeypatch.delattr(kind, "to_pandas")
    assert tune("ridge", X, y).predict(X) == pytest.approx(expected)
