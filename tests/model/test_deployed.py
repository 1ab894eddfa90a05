"""What the deployed model says of itself, and what else can be done with it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from tables import messy_table, numeric_table, tune
from xgboost import XGBRegressor

import optuna_zoo as oz
from optuna_zoo.estimators import AsGiven, Blend, PreparedModel, SkewedTarget, TargetScaler

ROWS, AMOUNT = numeric_table("regression")
X = pd.DataFrame(ROWS, columns=list("abcde"))
ODD = (abs(ROWS).max(axis=1) > 2.5).astype(int)
QUICK = {"n_trials": 2, "cv": 2}


def prepared(model, target=None, **options):
    return PreparedModel(model, features=AsGiven(), target=target or TargetScaler(), **options)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("model", [LGBMRegressor(verbose=-1), XGBRegressor(n_estimators=30, max_depth=2)])
def test_a_boosters_importances_are_shares_of_the_variance_explained(model, piped):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"flag": rng.choice([-1, 1], 1000), "wave": rng.uniform(-3, 3, 1000)})
    parts = pd.DataFrame({"flag": 2 * rows.flag, "wave": rows.wave})
    fitted = prepared(make_pipeline(model) if piped else model).fit(rows, parts.sum(axis=1))
    shares = parts.var() / parts.var().sum()
    assert fitted.feature_importances_.to_dict() == pytest.approx(shares.to_dict(), abs=0.05)


def test_an_importance_type_of_the_users_is_kept():
    fitted = prepared(XGBRegressor(n_estimators=5, importance_type="cover")).fit(X, AMOUNT)
    assert list(fitted.feature_importances_) == pytest.approx(fitted.model_.feature_importances_)


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        ("ridge", AMOUNT, {"preprocess": False}),
        (["ridge", "knn"], AMOUNT, {"ensemble": True}),
        (["gaussian", "knn_distance"], ODD, {"ensemble": True}),
        ("pca", None, {}),
    ],
)
def test_it_knows_its_input_columns(model, y, options):
    deployed = tune(model, X.assign(unused=1.0), y, **QUICK | options).best_estimator_
    assert list(deployed.feature_names_in_) == [*X, "unused"] and deployed.n_features_in_ == 6
    deployed = tune(model, ROWS, y, **QUICK | options).best_estimator_
    assert not hasattr(deployed, "feature_names_in_") and deployed.n_features_in_ == 5


@pytest.mark.parametrize("spread", ["return_std", "return_cov"])
def test_a_spread_is_in_the_targets_unit(spread):
    y = 1000 * AMOUNT + 50
    ours = prepared(GaussianProcessRegressor(alpha=0.1), TargetScaler("always")).fit(ROWS, y)
    theirs = GaussianProcessRegressor(alpha=0.1, normalize_y=True).fit(ROWS, y)
    for own, expected in zip(*(m.predict(ROWS[:4], **{spread: True}) for m in (ours, theirs)), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-6)


def test_the_spread_of_a_log_target_is_that_of_a_lognormal():
    y = np.exp(ROWS[:, 0] + 0.3 * np.random.default_rng(1).normal(size=200))
    median, std = prepared(BayesianRidge(), SkewedTarget()).fit(ROWS, y).predict(ROWS[:4], return_std=True)
    assert std / median == pytest.approx(np.sqrt(np.expm1(0.09) * np.exp(0.09)), rel=0.15)


def test_a_blends_spread_holds_the_disagreement_of_its_members():
    members = [prepared(BayesianRidge()).fit(ROWS, AMOUNT + shift) for shift in (-3, 3)]
    _, own = members[0].predict(ROWS[:4], return_std=True)
    blend = Blend.of_fitted(members, [0.5, 0.5])
    assert blend.predict(ROWS[:4], return_std=True)[1] == pytest.approx(np.hypot(own, 3))
    with pytest.raises(TypeError, match="cannot average"):
        blend.predict(ROWS, pred_leaf=True)


def test_a_classifier_with_a_cut_passes_arguments_on():
    labels = np.where(AMOUNT > 0, "yes", "no")
    model = LGBMClassifier(n_estimators=20)
    search = tune(model, X, labels, n_trials=1, cv=2, scoring="accuracy", threshold=0.55, pos_label="yes")
    bare, rows = search.best_model_, search.prepare(X)
    early = bare.predict_proba(rows, num_iteration=2)
    assert search.predict_proba(X, num_iteration=2) == pytest.approx(early)
    assert list(search.predict(X, num_iteration=2)) == list(np.where(early[:, 1] >= 0.55, "yes", "no"))
    assert search.predict(X, pred_contrib=True) == pytest.approx(bare.predict(rows, pred_contrib=True))


@pytest.mark.parametrize(("model", "y"), [("decision_tree", AMOUNT), ("gaussian", ODD)])
def test_a_folds_model_pickles_in_score_without_the_validation_rows(model, y):
    class Checked(oz.Objective):
        def score(self, estimator, X, y):
            stored = pickle.dumps(estimator)
            assert list(pickle.loads(stored).predict(X)) == list(estimator.predict(X))
            assert b"Remembering" not in stored and len(estimator.prepare(X)) == len(y)
            return super().score(estimator, X, y)

    assert set(tune(Checked(model, X, y, cv=2), n_trials=2).cv_results_["failure"]) == {None}


@pytest.mark.parametrize(
    ("model", "task", "options"),
    [
        ("svm", "regression", {}),
        (LGBMClassifier(n_estimators=10), "classification", {"scoring": "f1"}),
        (["ridge", "knn"], "regression", {"ensemble": True}),
        (["gaussian", "knn_distance"], "anomaly", {"ensemble": True}),
    ],
)
def test_a_winner_can_be_tuned_again(model, task, options):
    rows, y = messy_table(task)
    y = {"regression": lambda: 1000 * y, "anomaly": lambda: rows["size [m²]"].abs() > 1900}.get(
        task, y.copy
    )()
    old = tune(model, rows, y, **QUICK | options)
    new = tune(old.best_estimator_, rows, y, **QUICK | options)
    assert new.score(rows, y) > old.score(rows, y) - 0.1


def test_it_keeps_its_settings_but_for_those_in_space():
    old = tune(
        LGBMRegressor(n_estimators=9, objective="huber", monotone_constraints=[1, 0, 0, 0, 0]),
        X,
        AMOUNT,
        **QUICK,
    )
    new = tune(old.best_estimator_, X, AMOUNT, space={"num_leaves": [2, 3]}, **QUICK).best_model_
    assert (new.n_estimators, list(new.monotone_constraints)) == (9, [1, 0, 0, 0, 0])
    assert new.objective == "huber" and new.num_leaves <= 3
