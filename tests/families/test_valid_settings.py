"""What a library accepts is tuned, and a parameter gets what it needs to work."""

import numpy as np
import optuna
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tables import numeric_table, tune
from xgboost import XGBRegressor

import optuna_zoo as oz

X, y = numeric_table("regression")
TOWNS = pd.DataFrame(X).assign(town=["north", "south"] * 100)
THREE = np.digitize(y, [-0.5, 1.5])
FAST = {"learning_rate": 0.3, "depth": 3, "border_count": 16}


@pytest.mark.parametrize(
    "model",
    [
        CatBoostRegressor(objective="MAE", **FAST),
        CatBoostRegressor(metric_period=100, **FAST),
        CatBoostRegressor(use_best_model=True, od_wait=3, od_type="Iter", iterations=60, **FAST),
        CatBoostRegressor(eval_fraction=0.2, use_best_model=True, iterations=40, **FAST),
        CatBoostRegressor(approx_on_full_history=True, boosting_type="Ordered", iterations=100, **FAST),
        XGBRegressor(booster="gblinear"),
        XGBRegressor(tree_method="exact"),
        XGBRegressor(disable_default_eval_metric=1),
    ],
)
def test_a_valid_setting_is_tuned(model):
    search = tune(model, TOWNS, y, scoring="r2", cv=2, sampler=optuna.samplers.RandomSampler(0))
    assert not any(search.cv_results_["failure"])
    assert np.median(search.cv_results_["mean_test_score"]) > 0.6


@pytest.mark.parametrize(
    "booster",
    [
        LGBMRegressor(early_stopping_rounds=10),
        XGBRegressor(),
        CatBoostRegressor(early_stopping_rounds=5, use_best_model=True, **FAST),
    ],
)
def test_a_booster_stops_early_inside_a_pipeline(booster):
    model = make_pipeline(StandardScaler(), booster)
    search = tune(model, X, y, scoring="r2", cv=2, n_trials=3)
    assert not any(search.cv_results_["failure"])
    assert not {"n_estimators", "iterations"} & {name.split("__")[1] for name in oz.get_space(model, X, y)}
    assert search.study_.trials[-1].user_attrs["rounds"] > 5
    again = cross_val_score(clone(search.best_estimator_), X, y, cv=search.splits_, scoring="r2")
    assert again.mean() == pytest.approx(search.best_score_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        ("lightgbm", "subsample", [0.3, 0.6]),
        ("lightgbm", "bagging_fraction", [0.3, 0.6]),
        ("lightgbm", "top_rate", [0.3, 0.6]),
        ("lightgbm", "drop_rate", [0.2, 0.6]),
        (CatBoostClassifier(iterations=10, depth=3), "subsample", [0.3, 0.6]),
        (CatBoostClassifier(iterations=10), "max_leaves", [3, 6]),
        (CatBoostClassifier(iterations=10), "min_data_in_leaf", [5, 40]),
        (ExtraTreesClassifier(10), "max_samples", [0.3, 0.6]),
        (LogisticRegression(), "l1_ratio", [0.3, 0.9]),
        (SGDClassifier(loss="log_loss"), "eta0", [0.003, 0.1]),
        (SVC(), "degree", [2, 5]),
    ],
)
@pytest.mark.parametrize("way", ["space", "first_trials"])
def test_a_parameter_gets_what_it_needs_to_work(model, name, values, way):
    given = oz.Space({name: values}) if way == "space" else [{name: value} for value in values]
    search = tune(model, X, THREE, cv=2, n_trials=3, preprocess="plain", **{way: given})
    assert not any(search.cv_results_["failure"])
    assert len(set(search.cv_results_["mean_test_score"][1:])) == 2


def test_what_the_user_set_comes_before_a_need():
    space = oz.Space(degree=[2, 5])
    assert "kernel" not in oz.get_space(SVC(kernel="sigmoid"), X, THREE, space=space)


def test_a_step_of_a_pipeline_gets_its_needs():
    space = oz.get_space(make_pipeline(StandardScaler(), SVC()), X, THREE, space=oz.Space(svc__degree=[2, 5]))
    assert space["svc__kernel"] == oz.Fixed("poly")


def test_a_tuple_counts_as_a_list_unless_it_is_the_value():
    space = oz.get_space("mlp", X, THREE, space={"alpha": (0.1, 1.0), "hidden_layer_sizes": (8, 4)})
    assert space["alpha"] == oz.Choice([0.1, 1.0])
    assert space["hidden_layer_sizes"] == oz.Fixed((8, 4))


@pytest.mark.parametrize("kind", [list, tuple])
def test_a_sequence_of_sequences_holds_options(kind):
    model, options = make_pipeline(CountVectorizer(), SGDClassifier()), kind([(1, 1), (1, 2)])
    texts = [f"word{label} and more" for label in THREE]
    space = oz.get_space(model, texts, THREE, space={"countvectorizer__ngram_range": options})
    assert space["countvectorizer__ngram_range"] == oz.Choice(options)
