"""Validating forward in time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.data.order import time_ranks

X, y = numeric_table("regression")
DAY = np.random.default_rng(0).integers(0, 40, 200)
DATES = pd.Series(pd.Timestamp("2023-12-10") + pd.to_timedelta(DAY, "D"))


@pytest.mark.parametrize(
    "times",
    [DAY, DAY.astype(str), DATES, DATES.dt.tz_localize("Europe/Oslo"), DATES.dt.date, DATES.dt.to_period("D")]
    + [DATES.dt.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")],
)
def test_times_are_ranked_in_any_form(times):
    assert time_ranks(np.asarray(times)).tolist() == np.unique(DAY, return_inverse=True)[1].tolist()


@pytest.mark.parametrize(("cv", "n_splits"), [(None, 5), (3, 3), (25, 25), (0.2, 1), (TimeSeriesSplit(4), 4)])
def test_every_split_goes_forward_and_keeps_a_day_together(cv, n_splits):
    search = tune("ridge", pd.DataFrame(X).assign(day=DATES), y, time="day", cv=cv, test_size=0.2, n_trials=1)
    assert len(search.splits_) == n_splits
    for train, valid in search.splits_:
        assert DAY[train].max() < DAY[valid].min() <= DAY[valid].max() < DAY[search.test_rows_].min()
    assert len(search.test_rows_) == pytest.approx(40, abs=6)
    assert len(search.test_rows_) + len(search.final_rows_) == 200


def test_final_rows_all_deploys_a_model_of_every_row_and_tests_one_without():
    options = {"time": DAY, "test_size": 0.2, "final_rows": "all", "preprocess": False, "scoring": "r2"}
    search = tune("ridge", X, y, **options)
    test, model = search.test_rows_, Ridge(**search.best_params_)
    rest = np.setdiff1d(np.arange(200), test)
    assert search.test_score_ == pytest.approx(
        r2_score(y[test], model.fit(X[rest], y[rest]).predict(X[test]))
    )
    assert search.predict(X) == pytest.approx(model.fit(X, y).predict(X))
    assert search.final_rows_.tolist() == list(range(200))


def test_with_groups_only_new_ones_are_scored():
    groups = (DAY + np.arange(200) % 2) // 3
    for train, valid in oz.Objective("ridge", X, y, time=DAY, groups=groups).splits:
        assert DAY[train].max() < DAY[valid].min()
        assert not np.isin(groups[valid], groups[train]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day"}, "names no column"),
        ({"time": DAY, "cv": KFold(3)}, "later rows"),
        ({"time": DAY, "cv": "bootstrap"}, "forward"),
        ({"time": DAY % 3, "cv": 3}, "3 distinct values"),
        ({"time": np.zeros(200)}, "the same in every row"),
        ({"time": np.where(DAY == 3, np.nan, DAY)}, "time is missing"),
        ({"time": ["01/02/2024", "02/01/2024"] * 100}, "day or the month first"),
        ({"time": DAY, "groups": np.arange(200) % 4}, "Leave groups out"),
        ({"final_rows": "test"}, "final_rows"),
    ],
)
def test_a_time_that_cannot_be_followed_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        tune("ridge", X, y, **options)
