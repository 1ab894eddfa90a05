"""One suite for every registered family."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.model_selection import cross_val_score
from sklearn.svm import NuSVC, NuSVR
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.families import family_named
from optuna_zoo.families._network import NetworkFamily


def is_network(name):
    return isinstance(family_named(name), NetworkFamily)


def table_families(task):
    """Networks, strings, detectors and reducers have suites of their own."""
    return [n for n in oz.list_families(task) if n != "string_svm" and not is_network(n)]


CASES = [(name, task) for task in ("classification", "regression") for name in table_families(task)]
WITH_NU = [*CASES, (NuSVC, "classification"), (NuSVR, "regression")]
DEPRECATIONS = (DeprecationWarning, FutureWarning)


def short(model):
    """A space that keeps a slow family's fits brief."""
    rounds = {
        "catboost": {"iterations": 12},
        "mlp": {"max_iter": 60},
        "genetic_selection": {"population_size": 4, "n_generations": 2},
        "polynomial": {"max_terms": 60},
        "hist_gradient_boosting": {"max_iter": 20},
    }
    ensembles = (
        "random_forest",
        "extra_trees",
        "bagging",
        "adaboost",
        "gradient_boosting",
        "xgboost",
        "lightgbm",
    )
    return {"n_estimators": 20} if model in ensembles else rounds.get(model, {})


def uneven_table(task, rows=400):
    """Uneven classes and categories of several sizes, so that every conditional parameter is in the space."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 5))).add_prefix("x")
    few, many = rng.integers(0, 3, rows), rng.integers(0, 8, rows)
    amount = X.x0 + X.x1 * X.x2 + np.sin(many * 2) + 2 * ((few + many) % 2) + rng.normal(scale=0.5, size=rows)
    X["few"], X["many"] = pd.Categorical(few), pd.Categorical(many)
    return X, amount if task == "regression" else amount > amount.quantile(0.7)


def outputs(objective, params, X, y):
    fitted = objective.problem.lead.wrap(objective.build(params), params).fit(X, y)
    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(fitted, m))
    return getattr(fitted, method)(X + 0.1 if isinstance(X, np.ndarray) else X.assign(x0=X.x0 + 0.1))


@pytest.mark.parametrize(("model", "task"), WITH_NU)
def test_sampled_settings_are_valid_and_not_deprecated(model, task):
    X, y = uneven_table(task, rows=240)
    if task == "classification":
        y = np.where(X.x1 > 1, 2, y)
    scoring = "balanced_accuracy" if task == "classification" else None
    objective = oz.Objective(model, X, y, task=task, scoring=scoring, space=short(model), n_jobs=1)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(20):
            params = objective.suggest(study.ask()) | single_thread(model)
            assert np.isfinite(outputs(objective, params, X, y)).all(), params
    assert [str(w.message) for w in caught if issubclass(w.category, DEPRECATIONS)] == []


def single_thread(model):
    return {family_named(model).threads: 1} if isinstance(model, str) and family_named(model).threads else {}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "task"), WITH_NU)
def test_every_parameter_changes_the_model_somewhere_in_its_branch(model, task):
    X, y = uneven_table(task)
    scoring = "balanced_accuracy" if task == "classification" else None
    brief = short(model) if model not in ("adaboost", "bagging") else {}
    if model == "catboost":
        brief = {"iterations": 20}
    objective = oz.Objective(
        model, X, y, task=task, scoring=scoring, space=brief, preprocess="plain", n_jobs=1
    )

    def draw(point, seed):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        study.enqueue_trial(point)
        trial = study.ask()
        return trial, objective.suggest(trial) | single_thread(model)

    draws, known = [draw({}, seed) for seed in range(120)], {}
    for name in {name for trial, _ in draws for name in trial.params}:
        for trial, params in [d for d in draws if name in d[0].params][:25]:
            spread, value = trial.distributions[name], trial.params[name]
            ends = getattr(spread, "choices", None) or (spread.low, spread.high)
            others = (draw({**trial.params, name: end}, 0)[1] for end in ends if end != value)
            if (key := repr(params)) not in known:
                known[key] = outputs(objective, params, X, y)
            before = known[key]
            if any(
                not np.allclose(before, outputs(objective, other, X, y), atol=1e-9, rtol=0)
                for other in others
            ):
                break
        else:
            pytest.fail(f"{name} never changed the model")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "task"), CASES)
def test_messy_table_end_to_end(model, task):
    X, y = messy_table(task)
    before = X.copy()
    search = tune(model, X, y, task=task, cv=2, n_trials=3, space=short(model) if model != "mlp" else None)
    assert not any(search.cv_results_["failure"])
    pd.testing.assert_frame_equal(X, before)

    new_X, new_y = messy_table(task, seed=1)
    assert search.score(new_X, new_y) > (0.7 if task == "classification" else 0.5)
    new_X.loc[:4, "town"] = "Atlantis"
    batch = pickle.loads(pickle.dumps(search)).predict(new_X[new_X.columns[::-1]])
    singly = np.concatenate([search.predict(new_X.iloc[[i]]) for i in range(8)])
    assert singly.tolist() == pytest.approx(batch[:8].tolist())

    used = family_named(model).fitted_params(search.best_model_)
    assert {name: used[name] for name in search.best_params_} == search.best_params_
    again = cross_val_score(
        clone(search.best_estimator_), X, y, cv=search.splits_, scoring=search.study_.metric_names[0]
    )
    assert again.mean() == pytest.approx(search.best_score_, rel=1e-7)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "task"), CASES)
def test_first_trial_is_the_librarys_default_model(model, task):
    X, y = numeric_table(task, rows=90)
    search = tune(model, X, y, task=task, cv=2, n_trials=1, preprocess=False)
    family = family_named(model)
    default = family.estimator(task).set_params(**single_thread(model))
    if family.seed in family.parameter_names(default):
        default.set_params(**{family.seed: 0})
    scores = cross_val_score(default, X, y, cv=search.splits_, scoring=search.study_.metric_names[0])
    assert search.best_score_ == pytest.approx(scores.mean(), rel=1e-5)
    assert set(oz.get_space(model, X, y, task=task, preprocess=False)) <= set(search.best_params_)


@pytest.mark.parametrize("model", table_families("regression"))
def test_units_do_not_change_the_result(model):
    X, y = numeric_table("regression")
    options = {"task": "regression", "cv": 2, "n_trials": 6, "space": short(model)}
    plain = tune(model, X, y, **options).best_score_
    for column_unit, target_unit in [(1e-9, 1e6), (1e9, 1e-8)]:
        other = X * [column_unit, 1, 1, 1, 1] + [0, 1e9, 0, 0, 0]
        assert tune(model, other, y * target_unit, **options).best_score_ / target_unit == pytest.approx(
            plain, rel=0.15
        )


@pytest.mark.parametrize("model", table_families("classification"))
def test_rare_classes(model):
    X, y = numeric_table(rows=250)
    y[:3] = [2, 3, 3]
    search = tune(model, X, y, scoring="neg_log_loss", cv=3, space=short(model))
    assert not any(search.cv_results_["failure"])
    assert np.isfinite([search.cv_results_[f"split{i}_test_score"] for i in range(3)]).all()
    assert search.predict_proba(X).shape == (250, 4)


@pytest.mark.parametrize(("model", "task"), CASES)
def test_sparse_input_stays_sparse(model, task):
    dense, y = numeric_table(task)
    X = sparse.coo_array(np.where(np.abs(dense) > 0.4, dense, 0))
    if not family_named(model).takes_sparse:
        with pytest.raises(ValueError, match="sparse"):
            tune(model, X, y, task=task)
        return
    search = tune(model, X, y, task=task, cv=2, n_trials=3, space=short(model))
    assert not any(search.cv_results_["failure"])
    assert sparse.issparse(search.best_estimator_.features_.transform(X))
    assert search.predict(X.toarray()) == pytest.approx(search.predict(X))
    assert search.score(X, y) > 0.5


@pytest.mark.parametrize("model", sorted(set(table_families("regression")) - {"knn"}))
def test_rows_of_weight_zero_neither_train_nor_score(model):
    if model == "mlp" and sklearn.__version__.startswith("1.6."):
        pytest.skip("It takes weights from scikit-learn 1.7.")
    X, y = numeric_table("regression", rows=300)
    weights = np.arange(300) % 3 > 0
    search = tune(
        model, X, np.where(weights, y, -y), sample_weight=weights, task="regression", cv=2, space=short(model)
    )
    assert not any(search.cv_results_["failure"])
    assert -search.best_score_ < 0.7 * y.std()
    assert search.score(X, y) > 0.6


def test_lasso_range_ends_where_every_weight_becomes_zero():
    X, y = numeric_table("regression")
    top = oz.get_space("lasso", X * 7, y + 50, preprocess=False)["alpha"].high
    assert not Lasso(top * 1.001).fit(X * 7, y).coef_.any()
    assert Lasso(top * 0.99, tol=1e-12).fit(X * 7, y).coef_.any()


def test_lightgbm_aliases_cover_every_searched_parameter():
    from lightgbm.basic import _ConfigAliases

    X, y = uneven_table("classification")
    family = family_named("lightgbm")
    for spellings in _ConfigAliases._get_all_param_aliases().values():
        for name in {"n_estimators", *dict(oz.get_space("lightgbm", X, y).walk())} & set(spellings):
            assert {family.aliases.get(other, other) for other in spellings} == {name}


def test_import_loads_no_boosting_library_and_no_pytorch():
    code = "import sys, optuna_zoo; print({'lightgbm', 'xgboost', 'catboost', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
