"""Noise scores as noise under any mix of ids, copies and order, and real columns stay."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import tune

from optuna_zoo.data.copies import find_copies
from optuna_zoo.estimators import Schema

ROWS = 600
# Each gives a name and values for rows that are sorted by their class.
IDS = {
    "counter": lambda rng, y: ("n", np.arange(ROWS)),
    "sample of a counter": lambda rng, y: ("No", np.sort(rng.permutation(8 * ROWS)[:ROWS])),
    "one repeat": lambda rng, y: ("customer_id", np.sort(np.r_[7, 7, rng.permutation(10**6)[: ROWS - 2]])),
    "gaps": lambda rng, y: ("n", np.where(rng.random(ROWS) < 0.1, np.nan, np.arange(ROWS))),
    "a file a class": lambda rng, y: ("n", pd.Series(y).groupby(y).cumcount()),
    "named, a file a class": lambda rng, y: ("Unnamed: 0", pd.Series(y).groupby(y).cumcount()),
    "order lines": lambda rng, y: ("n", np.arange(ROWS) // 2),
    "coded order lines": lambda rng, y: ("ref", [f"ORD-{i // 2}" for i in range(ROWS)]),
    "far apart": lambda rng, y: ("Customer No.", np.sort(rng.choice(10**8, ROWS))),
    "code": lambda rng, y: ("ref", [f"ORD-{i:05}" for i in range(ROWS)]),
    "address": lambda rng, y: ("mail", [f"user{i}@{rng.choice(['a.org', 'b.com'])}" for i in range(ROWS)]),
}
COPIES = {
    "none": lambda rng, y: np.arange(ROWS),
    "thrice": lambda rng, y: np.tile(np.arange(ROWS), 3),
    "oversampled": lambda rng, y: np.r_[np.flatnonzero(y == 0), rng.choice(np.flatnonzero(y), 450)],
}


@pytest.mark.filterwarnings("ignore:Column .* (numbers the rows|holds a row number)")
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    ids=st.lists(st.sampled_from(list(IDS)), max_size=2, unique=True),
    copies=st.sampled_from(list(COPIES)),
    coarse=st.booleans(),
    shuffled=st.booleans(),
    seed=st.integers(0, 99),
)
def test_noise_scores_as_noise(ids, copies, coarse, shuffled, seed):
    rng = np.random.default_rng(seed)
    y = np.repeat([0, 1], [450, 150])
    X = pd.DataFrame(rng.integers(0, 7, (ROWS, 4)) if coarse else rng.normal(size=(ROWS, 4))).add_prefix("x")
    X = X.assign(**dict(IDS[name](rng, y) for name in ids))
    rows = COPIES[copies](rng, y)
    rows = rng.permutation(rows) if shuffled else rows
    options = {"scoring": "roc_auc", "cv": 2, "n_trials": 1}
    assert tune("lightgbm", X.iloc[rows].reset_index(drop=True), y[rows], **options).best_score_ < 0.62


def kind(values, y, name="x", **options):
    X = pd.DataFrame({name: values, "noise": np.random.default_rng(1).normal(size=len(y))})
    return Schema.infer(X, y=np.asarray(y), task="classification", **options).kinds[name]


def test_a_leak_is_left_out_with_a_warning_and_a_useless_counter_without():
    with pytest.warns(UserWarning, match=r"'x' numbers the rows.*columns=\{'x': 'number'\}"):
        assert kind(np.arange(ROWS), np.arange(ROWS) > 200) == "ignore"
    with warnings.catch_warnings(action="error"):
        assert kind(np.arange(ROWS), np.random.default_rng(0).random(ROWS) > 0.5) == "ignore"


def test_a_column_that_says_something_stays():
    rng = np.random.default_rng(0)
    rank, y = rng.permutation(ROWS), rng.random(ROWS) < 0.4
    for spread in (15, 60):
        assert kind(rank, rank + rng.normal(0, spread, ROWS) < 200) == "number"
    assert kind([f"seed {i}" for i in rank], rank + rng.normal(0, 60, ROWS) < 200) == "number"
    assert kind([f"ZAR {value:.2f}" for value in rng.uniform(0, 999, ROWS)], y) == "number"
    for form in ("user{}@{}.com", "Payment of ${} was {}", "{1}-{0:06}", "x{0:06}-{1}"):
        assert (
            kind([form.format(i, ["good", "bad"][int(b)]) for i, b in zip(rank * 977, y, strict=True)], y)
            == "text"
        )


def test_a_column_named_like_an_id_is_never_a_number():
    rng = np.random.default_rng(0)
    effect = rng.random(ROWS) < 0.5
    for n_shops in (12, 100, 500):
        shop = rng.integers(0, n_shops, ROWS)
        assert kind(shop, effect[shop], name="shop_id") == "category"
    assert kind(shop, effect, name="shop_id") == "ignore"


def test_the_groups_are_never_a_number_and_the_time_stays_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"patient": np.arange(ROWS) // 6, "day": np.arange(ROWS), "z": rng.normal(size=ROWS)})
    X["weight"] = rng.normal(size=100)[X.patient]
    kinds = tune("ridge", X, np.sort(X.z), groups=X.patient.tolist(), time="day", n_trials=1).column_kinds_
    assert kinds == {"patient": "category", "day": "number", "z": "number", "weight": "number"}


def test_copies_are_found_on_the_columns_as_the_model_reads_them():
    rng = np.random.default_rng(0)
    source, price = np.tile(np.arange(200), 2), rng.uniform(1000, 9000, 200).round(2)
    X = pd.DataFrame(
        {
            "price": [f"{p:,.2f}" for p in price] + [f"{p:.2f}" for p in price],
            "town": np.r_[["Oslo"] * 100, ["Bern"] * 100, [" Oslo"] * 100, ["Bern "] * 100],
            "file": np.repeat(["a", "b"], 200),
        }
    )
    schema = Schema.infer(X, columns={"file": "ignore"})
    assert find_copies(X, rng.integers(0, 2, 200)[source], schema).tolist() == source.tolist()


@pytest.mark.parametrize("n_cells", [3000, 600])
def test_one_oversampled_class_is_found_in_a_coarse_table(n_cells):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, [n_cells // 20, 4, 5], (1000, 3)), np.arange(1000) < 100
    assert find_copies(X, y) is None
    rows = np.r_[100:1000, rng.integers(0, 100, 900)]
    copies = find_copies(X[rows], y[rows])
    assert np.mean(copies[:900] == np.arange(900)) > 0.99
    assert (pd.Series(copies[900:]).groupby(rows[900:]).nunique() == 1).all()
