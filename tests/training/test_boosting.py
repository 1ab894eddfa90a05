"""Early stopping, and the boosting libraries' own ways of spelling things."""

import os

import numpy as np
import optuna
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from tables import messy_table, numeric_table, tune
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

import optuna_zoo as oz

BOOSTERS = ["lightgbm", "xgboost", "catboost"]


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("model", BOOSTERS)
def test_cut_models_score_like_plain_fits_with_that_many_rounds(model, task):
    X, y = messy_table(task, rows=150)
    objective = oz.Objective(model, X, y, task=task, cv=2, n_jobs=1, space={"learning_rate": 0.3})
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=5)
    for trial in study.trials:
        plain = clone(objective.refit(trial))
        scores = cross_val_score(
            plain, X, y, cv=objective.splits, scoring=objective.problem.task.scoring.name
        )
        assert trial.user_attrs["fold_scores"] == pytest.approx(scores, rel=1e-7), trial.params


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_rounds_minimise_the_mean_curve():
    X, y = numeric_table("regression")
    search = tune("lightgbm", X, y, cv=3, n_trials=2, preprocess=False, space={"learning_rate": 0.3})
    longer = clone(search.best_model_).set_params(n_estimators=search.best_params_["n_estimators"] + 20)
    curves = [
        clone(longer).fit(X[a], y[a], eval_set=[(X[b], y[b])]).evals_result_["valid_0"]["l2"]
        for a, b in search.splits_
    ]
    assert search.best_params_["n_estimators"] == np.mean(curves, axis=0).argmin() + 1


@pytest.mark.parametrize("model", BOOSTERS)
def test_a_single_hold_out_does_not_choose_its_own_rounds(model):
    X, y = numeric_table("regression")
    cv = [(np.arange(150), np.arange(150, 200))]
    flipped = np.concatenate([y[:150], y[:149:-1]])
    rounds = [
        tune(model, X, target, cv=cv, n_trials=2).study_.trials[1].user_attrs["rounds"]
        for target in (y, flipped)
    ]
    assert rounds[0] == rounds[1] > 10


@pytest.mark.parametrize("model", [*BOOSTERS, "svm"])
def test_shuffled_labels_stay_near_chance(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4))).assign(
        code=rng.integers(0, 300, 600).astype(str).astype(object) + "c"
    )
    search = tune(model, X, rng.permutation(600) % 2, scoring="accuracy", n_trials=6, cv=3)
    assert search.best_score_ < 0.5 + 2.6 * (0.25 / 600) ** 0.5


@pytest.mark.parametrize(
    ("model", "absent"),
    [
        (
            LGBMClassifier(min_data_in_leaf=7, num_iterations=15, seed=3),
            {"min_child_samples", "n_estimators"},
        ),
        (LGBMClassifier(subsample=0.6, metric="auc"), {"subsample", "top_rate"}),
        (LGBMClassifier(boosting_type="dart", n_estimators=15), {"n_estimators"}),
        (LGBMClassifier(class_weight={"yes": 3, "no": 1}, verbose=-1), set()),
        (XGBClassifier(eta=0.2, eval_metric="auc"), {"learning_rate"}),
        (XGBRFClassifier(n_estimators=10), {"learning_rate", "n_estimators"}),
        (
            CatBoostClassifier(max_depth=3, n_estimators=15, verbose=0, random_state=1),
            {"depth", "iterations"},
        ),
        (
            CatBoostClassifier(subsample=0.7, max_leaves=5, grow_policy="Lossguide", iterations=15),
            {"subsample"},
        ),
        (
            CatBoostClassifier(eval_metric="AUC", learning_rate=0.4, depth=2, boosting_type="Ordered"),
            {"depth"},
        ),
        (CatBoostClassifier(class_weights={"yes": 3, "no": 1}, iterations=15), set()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_the_user_set_stays_under_any_spelling(model, absent, messy, capfd):
    search = tune(model, *messy, n_trials=7, cv=2, sampler=optuna.samplers.RandomSampler(0))
    assert not any(search.cv_results_["failure"])
    assert not absent & {name for params in search.cv_results_["params"] for name in params}
    assert search.score(*messy) > 0.8
    assert capfd.readouterr() == ("", "")
    assert os.listdir() == []


def test_an_alias_in_the_space_replaces_the_familys_spelling():
    X, y = numeric_table()
    search = tune("lightgbm", X, y, space={"min_data_in_leaf": [3, 4], "max_bin": [15, 31]})
    assert search.best_params_["min_data_in_leaf"] in (3, 4)
    assert "min_child_samples" not in search.best_params_


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor])
def test_the_users_own_early_stopping_makes_their_rounds_a_cap(kind):
    X, y = numeric_table("regression")
    search = tune(kind(n_estimators=12, early_stopping_rounds=5), X, y)
    assert all(1 < params["n_estimators"] <= 12 for params in search.cv_results_["params"])


@pytest.mark.parametrize(
    ("model", "space"),
    [
        ("lightgbm", {"early_stopping_round": 5}),
        ("xgboost", {"early_stopping_rounds": [5, 9]}),
        ("catboost", {"use_best_model": True, "learning_rate": 0.4, "depth": 2}),
    ],
)
def test_early_stopping_may_be_asked_for_in_the_space(model, space):
    X, y = numeric_table("regression")
    search = tune(model, X, y, space=space, n_trials=2, cv=2)
    assert not any(search.cv_results_["failure"])
    assert search.score(X, y) > 0.8


@pytest.mark.parametrize(
    "model",
    [
        CatBoostClassifier(cat_features=["shop no"], iterations=20),
        LGBMClassifier(categorical_feature=[1]),
        HistGradientBoostingClassifier(categorical_features=[False, True]),
    ],
)
def test_declared_categories_go_in_natively(model):
    shop = np.random.default_rng(0).integers(0, 8, 300)
    X = pd.DataFrame({"id": range(300), "shop no": shop})
    search = clone(oz.ZooSearchCV(model, n_trials=2, verbose=0, cv=2)).fit(X, shop % 2)
    assert search.best_estimator_.features_.transform(X).dtypes.tolist() == ["category"]
    assert search.score(X, shop % 2) == 1


def test_a_loss_that_needs_the_targets_own_values_gets_them():
    X, y = numeric_table("regression")
    model = CatBoostRegressor(loss_function="Poisson", learning_rate=0.3, depth=2)
    assert (tune(model, X, np.exp(y / 4) / 1000, n_trials=2, cv=2).predict(X) > 0).all()


@pytest.mark.parametrize(
    "model", [LGBMRegressor(monotone_constraints=[0, 1]), XGBRegressor(monotone_constraints={"b": 1})]
)
def test_constraints_stay_on_their_column(model):
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    search = tune(model, X, -X.a - X.b, n_trials=2, cv=2)
    corners = search.predict(pd.DataFrame({"b": [0, 1, 0], "a": [0, 0, 1]}))
    assert corners[2] < corners[0] <= corners[1]
