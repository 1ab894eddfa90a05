"""`limits` bound the deployed model as a whole, and the costs count its preparation."""

import pickle

import numpy as np
import optuna
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.evaluation import deployed_footprint
from optuna_zoo.scoring import footprint, goals
from optuna_zoo.search import study_store
from optuna_zoo.search.finishing import blending
from optuna_zoo.search.finishing.lean_blend import lean_members

X, y = numeric_table("regression", rows=400)
DEPTHS = {"space": oz.Space(max_depth=[2, 5, 20]), "cv": 2}


def size(model):
    return len(pickle.dumps(model))


FULL = size(RandomForestRegressor(10, random_state=0).fit(X, y))  # A tree's nodes differ between releases.


def forest(**options):
    return tune(RandomForestRegressor(10), X, y, **DEPTHS | options)


def text(search):
    return " ".join(str(search).split())


@pytest.fixture
def clock(monkeypatch):
    """Only trees take time: a second for each level."""
    now, predict = [0.0], DecisionTreeRegressor.predict

    def slow(self, X, **params):
        now[0] += self.get_depth()
        return predict(self, X, **params)

    monkeypatch.setattr(DecisionTreeRegressor, "predict", slow)
    monkeypatch.setattr(footprint, "perf_counter", lambda: now[0])
    return now


def test_a_size_limit_is_a_constraint_that_the_pickle_keeps():
    search = forest(limits={"size": 150_000})
    assert size(search.best_estimator_) <= 150_000 < size(forest().best_estimator_)
    assert search.best_params_["max_depth"] == 5 and len(search.final_rows_) == len(X)
    assert search.study_.best_trial.value == search.best_score_
    assert {trial.constraints["size"] > 0 for trial in search.study_.trials if trial.values} == {True, False}
    forecast = search.study_.best_trial.user_attrs["footprint"]["size"]
    assert 1 <= forecast / size(search.best_estimator_) < 2
    assert f"a size of {size(search.best_estimator_):,} bytes" in text(search)


@pytest.mark.parametrize("ensemble", [False, True])
def test_one_record_keeps_a_latency_limit(clock, ensemble):
    space = oz.Space(max_depth=[2, 3, 4, 9])
    model = tune(
        "decision_tree", X, y, space=space, cv=2, n_trials=5, ensemble=ensemble, limits={"latency": 8}
    )
    start = clock[0]
    model.predict(X[:1])
    assert clock[0] - start == (7 if ensemble else 4)


def test_a_blend_that_is_larger_than_forecast_gives_way_to_its_best_member(clock, monkeypatch):
    monkeypatch.setattr(blending.Blender, "_keeps_limits", lambda *_: True)
    options = {"space": oz.Space(max_depth=[3, 4]), "cv": 2, "ensemble": True, "limits": {"latency": 5}}
    search = tune("decision_tree", X, y, **options)
    assert search.best_estimator_.model_.get_depth() == 4 and "The blend was not deployed" in text(search)
    assert search.predict_interval(X[:2]).shape == (2, 2)


@pytest.mark.parametrize("final_rows", ["train", "all"])
def test_a_final_fit_that_outgrows_its_forecast_gives_way_to_a_fold_s_model(monkeypatch, final_rows):
    monkeypatch.setattr(deployed_footprint, "pickled_bytes", lambda model: 0)
    search = forest(limits={"size": 0.75 * FULL}, test_size=0.1, final_rows=final_rows)
    assert size(search.best_estimator_) <= 0.75 * FULL and len(search.final_rows_) == 180
    assert search.best_model_.max_depth in (20, None) and "broke the limits" in text(search)
    assert search.predict_interval(X[:2]).shape == (2, 2)


def test_a_detector_that_outgrows_its_forecast_gives_way_to_a_smaller_trial(monkeypatch):
    monkeypatch.setattr(deployed_footprint, "pickled_bytes", lambda model: 0)
    rows = np.random.default_rng(0).normal(size=(1000, 10))
    rows[:30] = np.sign(rows[:30]) * 2
    labels, models = np.arange(1000) < 30, ["knn_distance", "gaussian"]
    free = tune("knn_distance", rows, labels, cv=2, n_trials=1)
    limit = 0.9 * size(free.best_estimator_)
    nearest = {"scoring": lambda model, X, y: float("Neighbo" in repr(vars(model.model_)))}
    search = tune(models, rows, labels, cv=2, n_trials=2, limits={"size": limit}, **nearest)
    assert size(search.best_estimator_) <= limit and search.best_family_ == "gaussian"
    assert "was not deployed" in text(search)


def test_retrain_keeps_the_limits_on_more_rows():
    search = forest(limits={"size": 1.3 * FULL}, space=oz.Space(max_depth=[20]), n_trials=2)
    assert size(search.retrain(X, y)) <= 1.3 * FULL
    with pytest.warns(UserWarning, match=r"only \d+ of 1,200 rows"):
        model = search.retrain(*numeric_table("regression", rows=1200))
    assert 0.85 * FULL < size(model) <= 1.3 * FULL and model.predict_interval(X[:2]).shape == (2, 2)
    with pytest.raises(RuntimeError, match="On these rows the model has a size of"):
        search.set_params(limits={"size": 1000}).retrain(X, y)


def test_if_nothing_fits_the_error_gives_the_nearest_figures():
    with pytest.raises(RuntimeError, match=r"\(ridge\), with a size of [\d,]+ bytes \(the limit is 100\)"):
        tune(["ridge", "decision_tree"], X, y, cv=2, n_trials=2, limits={"size": 100})


@pytest.mark.parametrize(
    "limits", [5e6, {"memory": 1}, {"size": 0}, {"size": "5MB"}, {"latency": np.nan}, {"latency": True}]
)
def test_bad_limits_fail_before_any_trial(limits):
    with pytest.raises((TypeError, ValueError), match="limits"):
        oz.Objective("ridge", X, y, limits=limits)


def test_limits_are_part_of_a_stored_study_s_problem():
    def name(limits):
        return tune("ridge", X, y, cv=2, n_trials=1, storage="s.log", limits=limits).study_.study_name

    assert name({"size": 1e6}) == name({"size": 1_000_000}) != name({})


def test_a_study_of_the_user_s_own_gets_the_constraints():
    study = optuna.create_study(direction="maximize")
    study.optimize(oz.Objective("ridge", X, y, cv=2, limits={"size": 100}), n_trials=1)
    assert study.trials[0].constraints["size"] > 0


def test_the_costs_count_the_preparation(monkeypatch):
    now, blocks = [0.0], TablePreparer.transform
    monkeypatch.setattr(TablePreparer, "transform", lambda *a: (now.append(now[-1] + 1), blocks(*a))[1])
    monkeypatch.setattr(goals, "time", type("Clock", (), {"perf_counter": lambda: now[-1]}))
    search = tune(
        "ridge", *messy_table("regression"), scoring=["r2", "model_size", "predict_time"], n_trials=1
    )
    front = search.pareto_front_.iloc[0]
    assert front.model_size == pytest.approx(size(search.best_estimator_), rel=0.15)
    assert front.predict_time == 1


def test_an_earlier_study_of_sizes_is_left_as_it_is(monkeypatch):
    options = {"scoring": ["r2", "model_size"], "cv": 2, "n_trials": 1, "storage": "s.log", "study_name": "s"}
    with monkeypatch.context() as earlier:
        earlier.setattr(study_store, "FORMAT", 2)
        tune("ridge", X, y, **options)
    with pytest.warns(UserWarning, match="changed their meaning"):
        assert tune("ridge", X, y, **options).study_.study_name == "s #2"


@pytest.mark.parametrize(("curve", "has_forest"), [(0.3, False), (0.6, True)])
def test_a_blend_grows_tenfold_only_for_a_real_gain(curve, has_forest):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 6))
    amounts = rows.sum(axis=1) + curve * rows[:, 0] ** 2 + rng.normal(size=500)
    search = tune([Ridge(), RandomForestRegressor(10)], rows, amounts, n_trials=2, ensemble=True)
    assert (size(search.best_estimator_) > 1e6) == has_forest
    assert ("within noise" in text(search).partition("The blend leaves out")[2]) != has_forest


def test_only_a_tenfold_growth_of_a_large_blend_must_be_earned():
    def never(more, fewer):
        return False

    assert lean_members({0: 1e6, 1: 30e6, 2: 1e6, 3: 30e6}, never) == [0, 2]
    assert lean_members({0: 1e6, 1: 8e6}, never) == lean_members({0: 1e3, 1: 1e5}, never) == [0, 1]
    assert lean_members({0: 30e6, 1: 1e6}, never) == [0, 1]
