"""Validating forward in time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.data import inner as inner_module
from optuna_zoo.data import splits as splits_module
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.order import time_in_gaps, time_ranks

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
        ({"gap": 7}, "needs time="),
        ({"time": DATES, "gap": 7}, "gap='7D'"),
        ({"time": DATES, "gap": "7"}, "a number or a duration"),
        ({"time": DATES, "gap": "soon"}, "a number or a duration"),
        ({"time": DAY, "gap": "7D"}, "in their unit"),
        ({"time": DAY, "gap": -1}, "not negative"),
        ({"time": DAY, "gap": 30}, "no rows to train on"),
        ({"time": DAY, "gap": 39, "test_size": 0.2}, "no rows to train on"),
        ({"final_rows": "test"}, "final_rows"),
    ],
)
def test_a_time_that_cannot_be_followed_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        tune("ridge", X, y, **options)


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (DAY, 7),
        (DAY / 10, 0.7),
        (DAY.astype(str), 7),
        (DATES, "7D"),
        (DATES, np.timedelta64(7, "D")),
        (DATES.dt.tz_localize("Europe/Oslo"), pd.Timedelta(weeks=1)),
        (DATES.dt.date, "168h"),
        (DATES.dt.to_period("D"), 7),
        (DATES.dt.to_period("D"), "7D"),
        (DATES.dt.strftime("%d/%m/%Y"), "7 days"),
        (DATES - DATES.min(), "7D"),
    ],
)
def test_a_gap_is_measured_in_any_form_of_time(times, gap):
    assert time_in_gaps(np.asarray(times), gap) == pytest.approx((DAY - DAY.min()) / 7)


@pytest.mark.parametrize("cv", [None, 0.2, TimeSeriesSplit(3)])
def test_a_gap_drops_just_the_rows_within_it(cv):
    options = {"time": "day", "gap": "4D", "cv": cv, "test_size": 0.2, "n_trials": 1}
    search = tune("ridge", pd.DataFrame(X).assign(day=DATES), y, **options)
    for train, later in [*search.splits_, (search.final_rows_, search.test_rows_)]:
        assert sorted(train) == np.flatnonzero(DAY[later].min() - 4 >= DAY).tolist()
        assert later is search.test_rows_ or np.isin(later, search.final_rows_).all()


def test_a_gap_holds_in_every_kind_of_inner_split():
    inner = InnerSplitter(order=DAY, clock=DAY / 9)
    held = inner.hold_out(200, 0.1)
    splits = [*inner.folds(200, 5), *inner.partition(200, 3), (inner.rest(200, held), held)]
    assert len(splits) == 8  # The first forward fold has no rows that are early enough.
    for train, valid in splits:
        assert np.abs(DAY[train][:, None] - DAY[valid]).min() == 9


@pytest.mark.parametrize("model", ["lightgbm", "genetic_selection", "neural_net"])
def test_a_gap_reaches_every_split_of_a_search_and_of_retrain(model, monkeypatch):
    if model == "neural_net":
        pytest.importorskip("torch")
    clocks = []

    def watched(clock, train, valid, real=inner_module.beyond_gap):
        clocks.append(clock)
        return real(clock, train, valid)

    for module in (inner_module, splits_module):
        monkeypatch.setattr(module, "beyond_gap", watched)
    space = {"population_size": 4, "n_generations": 1} if model == "genetic_selection" else None
    table = pd.DataFrame(X).assign(day=DATES)
    search = tune(model, table, y, time="day", gap="2D", cv=2, n_trials=1, space=space)
    searched = len(clocks)
    search.retrain(table, y)
    assert 0 < searched < len(clocks) and all(clock is not None for clock in clocks)


def test_a_study_with_another_gap_is_another_problem():
    options = {"time": DAY, "n_trials": 1, "storage": "study.log", "study_name": "one"}
    tune("ridge", X, y, gap=2, **options)
    with pytest.raises(ValueError, match="gap"):
        tune("ridge", X, y, gap=3, **options)


def test_a_gap_holds_between_queries():
    options = {"task": "ranking", "groups": DAY, "time": DAY, "gap": 3, "cv": 2, "test_size": 0.2}
    plan = oz.Objective("lightgbm", X, (y > 0).astype(int), **options).problem.task.plan
    for train, later in [*plan.splits, (plan.rows, plan.test_rows)]:
        assert DAY[later].min() - DAY[train].max() == 3
