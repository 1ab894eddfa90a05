"""The loss follows the score, and the score follows the user's loss."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, PoissonRegressor, QuantileRegressor
from sklearn.metrics import (
    make_scorer,
    mean_gamma_deviance,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import tune
from xgboost import XGBClassifier, XGBRegressor

import optuna_zoo as oz

QUICK = {"n_trials": 3, "cv": 2}
BRIEF = {
    "catboost": {"iterations": 60, "learning_rate": 0.2, "depth": 3},
    "random_forest": {"n_estimators": 10},
    "gradient_boosting": {"n_estimators": 30},
    "hist_gradient_boosting": {"max_iter": 30},
}


def loss_score(metric, **options):
    return make_scorer(metric, greater_is_better=False, **options)


def amounts(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, rng.gamma(4, np.exp(0.6 * X[:, 0]) / 4)


def counts(rows, mean=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, rng.poisson(mean * np.exp(X[:, 0])).astype(float)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"objective": "quantile", "alpha": 0.8}),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("catboost", {"loss_function": "Quantile:alpha=0.8"}),
        ("hist_gradient_boosting", {"loss": "quantile", "quantile": 0.8}),
        ("gradient_boosting", {"loss": "quantile", "alpha": 0.8}),
        ("quantile", {"quantile": 0.8}),
        ("ridge", {}),
    ],
)
def test_a_pinball_score_gives_its_coverage(model, params):
    scoring = loss_score(mean_pinball_loss, alpha=0.8)
    X, y = amounts(1000)
    search = tune(model, X, y, scoring=scoring, space=BRIEF.get(model), **QUICK)
    assert not any(search.cv_results_["failure"])
    assert params.items() <= search.best_params_.items()
    new_X, new_y = amounts(4000, seed=1)
    assert np.mean(new_y <= search.predict(new_X)) == pytest.approx(0.8, abs=0.04)
    assert clone(search.best_estimator_).fit(X, y).predict(X) == pytest.approx(search.predict(X))


def test_a_blend_is_shifted_as_a_whole():
    X, y = amounts(1000)
    scoring = loss_score(mean_pinball_loss, alpha=0.9)
    search = tune(["ridge", "knn"], X, y, scoring=scoring, ensemble=True, n_trials=6, cv=2)
    new_X, new_y = amounts(4000, seed=1)
    for blend in (search, clone(search.best_estimator_).fit(X, y)):
        assert np.mean(new_y <= blend.predict(new_X)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    "model",
    ["lightgbm", "xgboost", "catboost", "hist_gradient_boosting", "random_forest", "glm", "ridge", "knn"],
)
@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_no_trial_fails_under_a_deviance(model, power):
    X, y = amounts(600) if power == 2 else counts(600)
    scoring = loss_score(mean_tweedie_deviance, power=power)
    search = tune(model, X, y, scoring=scoring, space=BRIEF.get(model), **QUICK)
    assert not any(search.cv_results_["failure"])
    assert search.predict(X * 5).min() > 0
    assert -search.best_score_ < mean_tweedie_deviance(y, np.full(len(y), y.mean()), power=power)


def test_a_log_error_never_meets_a_negative_prediction():
    X, y = counts(300, mean=30)
    search = tune("ridge", X, y, scoring="neg_mean_squared_log_error", **QUICK)
    assert not any(search.cv_results_["failure"])
    assert search.predict(X).min() == 0


@pytest.mark.parametrize("mean", [0.05, 100_000])
@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost", "glm"])
def test_counts_of_any_size_are_learned(model, mean):
    X, y = counts(4000, mean)
    search = tune(model, X, y, scoring="neg_mean_poisson_deviance", space=BRIEF.get(model), **QUICK)
    assert not any(search.cv_results_["failure"])
    assert search.predict(X).mean() == pytest.approx(y.mean(), rel=0.2)
    assert -search.best_score_ < 0.93 * mean_poisson_deviance(y, np.full(len(y), y.mean()))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LGBMRegressor(objective="quantile", alpha=0.2), loss_score(mean_pinball_loss, alpha=0.2)),
        (LGBMRegressor(application="mae"), "neg_mean_absolute_error"),
        (XGBRegressor(objective="reg:tweedie"), loss_score(mean_tweedie_deviance, power=1.5)),
        (
            CatBoostRegressor(objective="Quantile:alpha=0.7", iterations=20),
            loss_score(mean_pinball_loss, alpha=0.7),
        ),
        (HistGradientBoostingRegressor(loss="gamma", max_iter=20), loss_score(mean_gamma_deviance)),
        (
            GradientBoostingRegressor(loss="quantile", n_estimators=20),
            loss_score(mean_pinball_loss, alpha=0.9),
        ),
        (make_pipeline(StandardScaler(), PoissonRegressor()), "neg_mean_poisson_deviance"),
        (GammaRegressor(), "neg_mean_gamma_deviance"),
        (QuantileRegressor(quantile=0.3), loss_score(mean_pinball_loss, alpha=0.3)),
        ("glm", "neg_mean_poisson_deviance"),
    ],
)
def test_a_models_own_loss_is_its_default_score(model, scoring):
    X, y = amounts(200)
    objective = oz.Objective(model, X, y, cv=2, n_jobs=1)
    search = tune(objective, n_trials=1)
    trial = objective.estimator_of(search.study_.trials[0])
    assert search.best_score_ == pytest.approx(
        cross_val_score(trial, X, y, cv=search.splits_, scoring=scoring).mean()
    )


def test_the_users_loss_is_never_replaced():
    X, y = amounts(200)
    options = QUICK | {"scoring": "neg_mean_absolute_error"}
    assert tune(LGBMRegressor(objective="huber"), X, y, **options).best_model_.objective == "huber"
    assert tune("lightgbm", X, y, space={"objective": "l2"}, **options).best_model_.objective == "l2"
    piped = tune(make_pipeline(StandardScaler(), LGBMRegressor()), X, y, **options)
    assert piped.best_params_["lgbmregressor__objective"] == "l1"


def test_glm_finds_the_true_rates():
    X, y = counts(3000)
    search = tune("glm", X, y, task="regression", preprocess="plain", n_trials=5, cv=2)
    assert search.coef_.tolist() == pytest.approx([1, 0, 0], abs=0.06)
    assert search.intercept_ == pytest.approx(np.log(0.5), abs=0.08)


@pytest.mark.parametrize("model", [GradientBoostingRegressor(loss="absolute_error"), "lightgbm"])
def test_the_targets_unit_does_not_matter_to_absolute_error(model):
    X, y = amounts(600)
    options = {"scoring": "neg_mean_absolute_error", "space": {"learning_rate": 0.3}} | QUICK
    small, large = (tune(model, X, y * unit, **options).best_score_ / unit for unit in (1, 1e5))
    assert large == pytest.approx(small, rel=0.03)


@pytest.mark.parametrize(
    "model",
    [
        CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.5,0.9", learning_rate=0.3, depth=3),
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.5, 0.9])),
    ],
)
def test_several_quantiles_are_predicted_together(model):
    X, y = amounts(400)
    search = tune(model, X, y, n_trials=2, cv=2)
    assert not any(search.cv_results_["failure"])
    assert np.mean(y[:, None] <= search.predict(X), axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.1)
    median = tune(model, X, y, scoring="r2", n_trials=2, cv=2).predict(X)
    assert np.mean(y <= median) == pytest.approx(0.5, abs=0.1)


def test_a_mean_with_its_variance_is_scored_by_the_mean():
    X, y = amounts(300)
    search = tune(CatBoostRegressor(loss_function="RMSEWithUncertainty", iterations=40), X, y, **QUICK)
    assert search.predict(X) == pytest.approx(search.best_model_.predict(search.prepare(X))[:, 0])
    assert -search.best_score_ < 0.85 * y.std()


def own_log_loss(labels, margins):
    p = expit(margins) if margins.ndim == 1 else softmax(margins, axis=1)
    return p - (labels if margins.ndim == 1 else np.eye(3)[labels.astype(int)]), p * (1 - p)


@pytest.mark.parametrize(
    ("model", "cuts"),
    [
        (LGBMClassifier(objective=own_log_loss), [0]),
        (make_pipeline(StandardScaler(), LGBMClassifier(objective=own_log_loss)), [-0.5, 0.5]),
        (LGBMClassifier(objective="multiclassova"), [-0.5, 0.5]),
        (XGBClassifier(objective="binary:logitraw"), [0]),
        (CatBoostClassifier(loss_function="MultiClassOneVsAll", iterations=20), [-0.5, 0.5]),
    ],
)
def test_any_loss_of_a_classifier_gives_probabilities_and_labels(model, cuts):
    X, _ = amounts(300)
    y = np.array(["low", "mid", "top"])[np.digitize(X[:, 0], cuts)]
    search = tune(model, X, y, **QUICK)
    assert not any(search.cv_results_["failure"])
    shares = search.predict_proba(X)
    assert shares.min() >= 0
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (search.predict(X) == search.classes_[shares.argmax(axis=1)]).all()
    assert np.mean(search.predict(X) == y) > 0.9
