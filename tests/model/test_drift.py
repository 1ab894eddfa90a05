"""`drift` finds what was changed on purpose, and nothing else."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import tune

from optuna_zoo.data.schema import Schema
from optuna_zoo.model.drift.table import TableSummary

WORDS = ["quiet", "sunny", "large", "garden", "roof", "damp", "station", "school", "noisy", "cellar"]


def houses(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": np.arange(rows) + 10_000 * seed,
            "latitude": rng.normal(47.5, 0.1, rows),
            "rooms": rng.integers(1, 6, rows) / 10,
            "tax": [f"${amount:,.2f}" for amount in rng.lognormal(7, 1, rows)],
            "town": rng.choice(["Oslo", "Bern", "Łódź"], rows, p=[0.6, 0.3, 0.1]),
            "street": [f"street {code}" for code in rng.zipf(1.5, rows)],
            "sold": pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
            "note": [" ".join(rng.choice(WORDS, 8)) for _ in range(rows)],
        }
    )
    return X, X.latitude * 10 + X.rooms + rng.normal(size=rows)


X, Y = houses(600, 0)
NEW = houses(400, 1)[0]


@pytest.fixture(scope="module")
def search():
    return tune("ridge", X, Y, n_trials=1, cv=2)


def shifted(model, rows):
    return list(model.drift(rows).query("shifted").index)


def test_later_rows_of_the_same_kind_are_no_change(search):
    report = search.drift(NEW.assign(extra=1, town=NEW.town.str.upper(), rooms=NEW.rooms.astype("float32")))
    assert list(report) == ["shifted", "size", "what"] and set(report.index) == set(X)
    assert report.shifted.dtype == bool and not report.shifted.any()
    assert report.what["id"] == "is not used by the model"


@pytest.mark.parametrize(
    ("column", "values", "words"),
    [
        ("latitude", NEW.latitude * 100, "100 times as large"),
        ("latitude", NEW.latitude + 0.08, "the median went from 47.5 to 47.5"),
        ("latitude", NEW.latitude.mask(NEW.index % 5 == 0), "20% of rows have no usable value"),
        ("latitude", NEW.latitude.mask(NEW.index % 20 == 0, 4750), "5% of values are outside"),
        ("latitude", "north", "another format"),
        ("rooms", NEW.rooms / 10, "0.1 times as large"),
        ("tax", NEW.tax.str.replace("$", "€"), "another format"),
        (
            "town",
            NEW.town.mask(NEW.index % 5 > 0, "Rome"),
            "80% of values are new categories, such as 'Rome'",
        ),
        ("town", "Bern", "'Bern' went from"),
        ("town", None, "100% of rows have no usable value"),
        ("town", [[1]] * 400, "another format"),
        ("street", NEW.street + " b", "new categories"),
        ("sold", NEW.sold - pd.Timedelta(days=9000), "before the first at fit, 2020-01-0"),
        ("sold", "soon", "another format"),
        ("note", NEW.note.str[:10], "length of its texts"),
    ],
)
def test_a_changed_column_comes_first_and_alone(search, column, values, words):
    report = search.drift(NEW.assign(**{column: values}))
    assert report.index[0] == column and report.shifted.sum() == 1 and words in report.what[column]
    assert report["size"].is_monotonic_decreasing and report["size"].between(0, 1).all()


def test_a_missing_column_is_reported(search):
    report = search.drift(NEW.drop(columns=["town", "id"]))
    assert report.query("shifted").what.to_dict() == {"town": "is missing from X"}


def test_one_record_shows_only_what_chance_cannot_explain(search):
    record = NEW.iloc[0].to_dict()
    assert shifted(search, record | {"town": "Rome", "rooms": None}) == []
    assert shifted(search, record | {"latitude": 4750}) == ["latitude"]


def test_the_size_nears_the_kolmogorov_smirnov_distance():
    before, now = np.random.default_rng(0).normal([0, 0.5], size=(20_000, 2)).T[:, :, None]
    size = TableSummary.of(Schema.infer(before), before, None, False).drift(now)["size"][0]
    assert size == pytest.approx(stats.ks_2samp(before[:, 0], now[:, 0]).statistic - 0.015, abs=0.005)


@pytest.mark.parametrize("group_rows", [1, 15])
def test_false_alarms_are_rare_with_or_without_groups(group_rows):
    rng, groups = np.random.default_rng(0), np.arange(300) // group_rows

    def table(first):
        numbers = pd.DataFrame(rng.lognormal(size=(300, 6))[groups]).add_prefix("x")
        return numbers.assign(kind=rng.choice(list("abcdef"), 300)[groups], shop=(first + groups).astype(str))

    schema = Schema.infer(table(0), columns={"shop": "category"})
    summaries = (TableSummary.of(schema, table(0), groups, False) for _ in range(40))
    assert sum(summary.drift(table(1000)).shifted.any() for summary in summaries) <= 2


def test_numbers_that_rise_with_the_time_are_times_too():
    rng, step = np.random.default_rng(0), np.arange(900)
    table = pd.DataFrame({"step": step, "year": 2000 + step // 100, "x": rng.normal(size=900)})
    model = tune("ridge", table[:600], table.x[:600] + step[:600], time="step", n_trials=1)
    assert shifted(model, table[600:]) == []
    assert shifted(model, table[600:].assign(step=step[600:] * 1000)) == ["step"]


def test_rows_of_weight_zero_are_left_out():
    table = X[["latitude", "town"]]
    weights = (X.town != "Bern") * np.where(X.latitude > 47.5, 9, 1)
    model = tune("ridge", table, Y, sample_weight=weights, n_trials=1)
    assert shifted(model, table[weights > 0]) == [] and shifted(model, table) == ["town"]


def test_the_summary_is_small_and_holds_no_text(search):
    stored = pickle.dumps(search.best_estimator_.training_summary_)
    assert len(stored) < 6000 and not any(word.encode() in stored for word in WORDS)


def test_pipelines_detectors_and_refitted_blends_have_it():
    table, new = X[["latitude", "town"]], NEW[["latitude", "town"]]
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"), Ridge()
    )
    models = [
        tune(pipeline, table, Y, n_trials=1),
        tune(["gaussian", "knn_distance"], table, X.latitude > 47.7, n_trials=2, cv=2, ensemble=True),
        clone(tune(["ridge", "knn"], table, Y, n_trials=2, cv=2, ensemble=True).best_estimator_).fit(
            table, Y
        ),
    ]
    for model in models:
        assert shifted(model, new) == [] and shifted(model, new.assign(town="Rome")) == ["town"]


def test_what_has_no_summary_says_why(search):
    rows = sparse.random(60, 5, density=0.5, format="csr", random_state=0)
    with pytest.raises(ValueError, match="needs a table"):
        tune("ridge", rows, Y[:60], n_trials=1).drift(rows)
    with pytest.raises(ValueError, match="no rows"):
        search.drift(NEW[:0])
    earlier = pickle.loads(pickle.dumps(search.best_estimator_))
    del earlier.training_summary_
    with pytest.raises(ValueError, match="Fit it again"):
        earlier.drift(NEW)
