"""One suite for every registered family."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import Lasso
from sklearn.svm import NuSVC, NuSVR
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.families import family_named
from optuna_zoo.families._network import NetworkFamily
from optuna_zoo.testing import check_family
from optuna_zoo.testing.tables import uneven_table


def is_network(name):
    return isinstance(family_named(name), NetworkFamily)


def table_families(task):
    """Networks, strings, detectors and reducers have suites of their own."""
    return [n for n in oz.list_families(task) if n != "string_svm" and not is_network(n)]


CASES = [(name, task) for task in ("classification", "regression") for name in table_families(task)]
WITH_NU = [*CASES, (NuSVC, "classification"), (NuSVR, "regression")]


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


@pytest.mark.parametrize(("model", "task"), WITH_NU)
def test_sampled_settings_are_valid_and_not_deprecated(model, task):
    check_family(model, task=task, space=short(model), checks=["valid_settings"])


@pytest.mark.parametrize(("model", "task"), WITH_NU)
def test_every_parameter_changes_the_model_somewhere_in_its_branch(model, task):
    brief = {"adaboost": {}, "bagging": {}, "catboost": {"iterations": 20}}.get(model, short(model))
    check_family(model, task=task, space=brief, checks=["parameters_matter"])


@pytest.mark.parametrize("check", ["default_first", "messy_table", "rare_classes"])
@pytest.mark.parametrize(("model", "task"), CASES)
def test_shared_check(model, task, check):
    check_family(model, task=task, space=short(model), checks=[check])


@pytest.mark.parametrize("model", ["ridge", "lightgbm", "knn", "hist_gradient_boosting"])
def test_the_shared_checks_of_sparse_rows_and_weights(model):
    check_family(model, space=short(model), checks=["sparse", "zero_weights"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "task"), CASES)
def test_a_messy_table_is_learned(model, task):
    space = short(model) if model != "mlp" else None
    search = tune(model, *messy_table(task), task=task, cv=2, n_trials=3, space=space)
    assert search.score(*messy_table(task, seed=1)) > (0.7 if task == "classification" else 0.5)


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
