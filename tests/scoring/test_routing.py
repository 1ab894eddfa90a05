"""Metadata routing, against GridSearchCV."""

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.families import Composite

X, y = numeric_table("regression")
WEIGHTS = {
    "sample_weight": np.where(X[:, 2] > 0.5, 20.0, 1),
    "other": np.where(X[:, 2] < 0, 9.0, 1),
}


@pytest.fixture(autouse=True)
def _routing(monkeypatch):
    """The models are tiny, so they are fitted in this process, which saves starting a worker for each."""
    monkeypatch.setattr(Composite, "is_cheap", lambda *_: True)
    monkeypatch.setattr(Composite, "owns", lambda *_: True)
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def asking(model, request):
    return model.set_fit_request(sample_weight=request)


def piped(first, last):
    return Pipeline([("first", first), ("last", last)])


# For each kind: the model with that request, and the parameter to search.
MODELS = {
    "bare": lambda r: (asking(Ridge(), r), "alpha"),
    "booster": lambda r: (asking(LGBMRegressor(n_estimators=9, n_jobs=1), r), "reg_lambda"),
    "last step": lambda r: (piped(asking(StandardScaler(), False), asking(Ridge(), r)), "last__alpha"),
    "first step": lambda r: (piped(asking(StandardScaler(), r), asking(Ridge(), False)), "last__alpha"),
    "wrapped": lambda r: (TransformedTargetRegressor(asking(Ridge(), r)), "regressor__alpha"),
    "member": lambda r: (
        VotingRegressor([("a", asking(Ridge(), r)), ("b", asking(Ridge(), False))]),
        "a__alpha",
    ),
}


def assert_same_search(model, name, scoring, cv=None, **params):
    grid, shared = {name: [30, 60]}, {"cv": cv or KFold(2), "scoring": scoring, "error_score": "raise"}
    theirs = GridSearchCV(model, grid, **shared).fit(X, y, **params)
    ours = oz.ZooSearchCV(model, space=oz.Space(grid), preprocess=False, n_jobs=1, verbose=0, **shared)
    assert ours.fit(X, y, **params).best_score_ == pytest.approx(theirs.best_score_)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


@pytest.mark.parametrize(
    ("in_fit", "in_score"), [(True, False), (False, True), ("other", True), (True, "other")]
)
@pytest.mark.parametrize("kind", MODELS)
def test_weights_go_where_they_are_requested(kind, in_fit, in_score):
    asked = {"sample_weight" if request is True else request for request in (in_fit, in_score)}
    params = {name: weights for name, weights in WEIGHTS.items() if name in asked}
    scoring = get_scorer("r2").set_score_request(sample_weight=in_score)
    assert_same_search(*MODELS[kind](in_fit), scoring, **params)


def test_a_row_that_is_not_scored_is_still_fitted():
    scoring = get_scorer("r2").set_score_request(sample_weight=True)
    assert_same_search(*MODELS["bare"](False), scoring, sample_weight=(X[:, 0] > 0) * 1.0)


def test_a_model_that_takes_no_weights_is_scored_with_them():
    scoring = get_scorer("r2").set_score_request(sample_weight=True)
    assert_same_search(KNeighborsRegressor(), "n_neighbors", scoring, sample_weight=WEIGHTS["sample_weight"])


def test_a_splitter_inside_the_model_gets_the_groups():
    model = RFECV(Ridge(), cv=GroupKFold(2))
    assert_same_search(model, "estimator__alpha", "r2", cv=GroupKFold(2), groups=np.arange(200) % 8)


def test_a_booster_that_stops_early_follows_the_requests_of_its_pipeline():
    model = piped(asking(StandardScaler(), True), asking(LGBMRegressor(), False))
    scoring = get_scorer("r2").set_score_request(sample_weight=False)
    plain, weighted = (
        tune(model, X, y, scoring=scoring, sample_weight=weights, cv=KFold(2), n_trials=2)
        for weights in (None, WEIGHTS["other"])
    )
    assert weighted.best_score_ == pytest.approx(plain.best_score_, abs=0.02)
    assert weighted.best_model_[0].mean_ == pytest.approx(np.average(X, axis=0, weights=WEIGHTS["other"]))
