import os

import numpy as np
import optuna
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.metrics import accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table()
X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="label")

CASES = [
    ({"model": "lightgmb"}, "Did you mean 'lightgbm'"),
    ({"model": 3}, "family name"),
    ({"model": GaussianNB()}, r"space=\{'var_smoothing': oz.Float"),
    ({"space": {"gama": 1.0}}, "Did you mean 'gamma'"),
    ({"space": oz.Space(c=oz.Float(1, 2))}, "Did you mean 'C'"),
    ({"model": "lightgbm", "space": {"num_leafs": [3, 4]}}, "Did you mean 'num_lea"),
    ({"model": LGBMClassifier(learning_rte=0.1)}, "Did you mean 'learning_rate'"),
    ({"model": "xgboost", "space": {"max_dept": 3}}, "Did you mean 'max_depth'"),
    ({"model": "catboost", "space": {"dept": 3}}, "Did you mean 'depth'"),
    ({"model": "mlp", "space": {"hidden_layer_sizes": [64, 32]}}, r"oz.Fixed\(\[64, 32\]\).*oz.Choice"),
    ({"space": {"kernel": "linear", "degree": [2, 3]}}, "'degree' would do nothing"),
    ({"model": LinearSVC(penalty="l1", loss="hinge")}, "cannot go together"),
    ({"y": y[:-1]}, "200 rows but y has 199"),
    ({"groups": [1, 2]}, "groups has 2"),
    ({"y": y[::-1]}, r"y.loc\[X.index\]"),
    ({"sample_weight": (y + 1)[::-1]}, "index of sample_weight"),
    ({"y": y.mask(y.index == 7)}, "missing.*position 7"),
    ({"y": y.map({0: "a", 1: ""})}, "missing"),
    ({"y": None}, "requires y"),
    ({"y": "label"}, "names no column of X"),
    ({"X": X.assign(label=y)}, "still holds the target"),
    ({"y": y * 0}, "only one class"),
    ({"y": np.arange(200) % 40}, "task="),
    ({"model": SVC(), "y": X.x0.to_numpy()}, "continuous"),
    ({"model": "lasso", "y": y.map({0: "a", 1: "b"})}, "regression, but y holds labels"),
    ({"model": "lasso", "task": "classification"}, "lasso is for regression"),
    ({"task": "regresion"}, "Did you mean 'regression'"),
    ({"model": SVC(), "scoring": "r2"}, "is for regression"),
    ({"model": "lasso", "scoring": "accuracy"}, "is for classification"),
    ({"y": np.arange(200) % 3, "scoring": "roc_auc"}, "roc_auc_ovr"),
    ({"scoring": "rmse"}, "neg_root_mean_squared_error"),
    ({"scoring": accuracy_score}, "make_scorer"),
    ({"sample_weight": y - 1}, "negative"),
    ({"model": "knn", "sample_weight": y + 1}, "cannot be fitted with sample_weight"),
    ({"scoring": lambda estimator, X, y: 0.0, "sample_weight": y + 1}, "takes no sample_weight"),
    ({"cv": 1}, "cv=1"),
    ({"cv": "loo"}, "bootstrap"),
    ({"cv": 5, "groups": y}, "2 groups"),
    ({"cv": [([0, 1], [1, 2])]}, "also trains on"),
    ({"cv": [([0, 1], [200])]}, "row positions"),
    ({"test_size": 1.5}, "test_size"),
    ({"n_trials": 0}, "n_trials"),
    ({"timeout": -1}, "timeout"),
    ({"n_jobs": 0}, "n_jobs"),
    ({"sampler": optuna.samplers.TPESampler}, "instance"),
    ({"X": X.x0}, "Reshape"),
    ({"X": X * 0}, "nothing to learn"),
    ({"X": X.assign(tags=[[1]] * 200)}, "'tags' holds lists"),
]


@pytest.mark.parametrize(("change", "message"), CASES, ids=[message[:25] for _, message in CASES])
def test_fails_before_anything_is_stored(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tune(**{"model": "svm", "X": X, "y": y, "storage": "study.log", **change})
    assert os.listdir() == []


def test_prediction_names_the_column_at_fault():
    search = tune("ridge", X, y, n_trials=1)
    with pytest.raises(ValueError, match=r"lacks columns.*'x3'"):
        search.predict(X.drop(columns="x3"))
    with pytest.raises(ValueError, match="'x1' held numbers at fit, but now holds 'tall'"):
        search.predict(X.assign(x1="tall"))
    with pytest.raises(ValueError, match="4 features"):
        search.predict(X.to_numpy()[:, :4])


def test_a_failing_trial_is_recorded_and_the_search_goes_on():
    search = tune(
        "svm", X, y, space={"C": [-1.0, 2.0]}, n_trials=12, sampler=optuna.samplers.RandomSampler(0)
    )
    failed = [trial for trial in search.study_.trials if trial.state.name == "FAIL"]
    assert len(search.study_.trials) == 12
    assert failed and all("'C' parameter" in trial.user_attrs["failure"] for trial in failed)
    assert search.best_params_["C"] == 2.0
    assert f"{len(failed)} failed" in str(search)


@pytest.mark.parametrize("n_trials", [3, 1000])
def test_when_every_trial_fails_the_first_cause_is_raised_early(n_trials):
    seen = []
    with pytest.raises(ValueError, match="'C' parameter"):
        tune(
            "svm",
            X,
            y,
            space={"C": oz.Float(-2, -1)},
            n_trials=n_trials,
            callbacks=[lambda _, t: seen.append(t)],
        )
    assert len(seen) <= 11


def test_the_untuned_model_wins_when_it_is_the_only_setting_that_works():
    assert tune("svm", X, y, space=oz.Space(C=[-1.0, 1.0]), n_trials=None).best_params_ == {"C": 1.0}


def test_a_score_of_nan_fails_the_trial():
    with pytest.raises(ValueError, match="score of a fold is nan"):
        tune("svm", X, y, scoring=lambda estimator, X, y: float("nan"))
