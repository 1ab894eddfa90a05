"""Every shortcut scores as the plain path does."""

import numpy as np
import optuna
import pytest
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.metrics import get_scorer
from sklearn.svm import SVC, SVR
from tables import messy_table, numeric_table

import optuna_zoo as oz


class Plain(oz.Objective):
    """An overridden step switches the fast paths off."""

    def score(self, estimator, X, y, sample_weight=None):
        return get_scorer(self.problem.task.scoring.name)(estimator, X, y, sample_weight=sample_weight)


def fold_scores(kind, *args, n_trials=8, **options):
    study = optuna.create_study(
        direction="maximize", sampler=oz.samplers.StratifiedSampler(seed=0), pruner=optuna.pruners.NopPruner()
    )
    study.optimize(kind(*args, cv=2, n_jobs=1, **options), n_trials=n_trials)
    return np.array([trial.user_attrs["fold_scores"] for trial in study.trials])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("table", ["messy", "raw"])
@pytest.mark.parametrize("model", [Ridge, Lasso, ElasticNet])
def test_least_squares_from_moments(model, table, weighted, monkeypatch):
    X, y = messy_table("regression") if table == "messy" else numeric_table("regression")
    if table == "raw":
        X = np.column_stack([X * [1, 1e3, 1e-2, 1, 1] + 50, X[:, 0] + X[:, 3], np.ones(len(X))])
    weights = np.arange(len(y)) % 4 if weighted else None
    options = {"sample_weight": weights, "preprocess": table == "messy"}
    expected = fold_scores(Plain, model(), X, y, **options)
    monkeypatch.setattr(model, "fit", lambda self, X, y, sample_weight=None: pytest.fail("a plain fit"))
    assert fold_scores(oz.Objective, model(), X, y, **options) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("model", "scoring"), [(SVC, "accuracy"), (SVC, "neg_log_loss"), (SVR, None)])
def test_svm_on_a_precomputed_kernel(model, scoring, monkeypatch):
    X, y = numeric_table("regression" if model is SVR else "classification", rows=700, columns=20)
    options = {"scoring": scoring, "space": {"C": oz.Float(0.1, 3.0)}}
    expected, kernels, fit = fold_scores(Plain, model(), X, y, **options), set(), model.fit

    def noting(self, X, y, sample_weight=None):
        kernels.add(self.kernel)
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(model, "fit", noting)
    assert fold_scores(oz.Objective, model(), X, y, **options) == pytest.approx(expected, rel=1e-6)
    assert kernels == {"precomputed"}


@pytest.mark.parametrize("classes", [2, 4])
def test_log_loss_by_formula_with_certain_and_wrong_answers(classes):
    X, _ = numeric_table()
    y, options = np.array(list("abcd"))[np.arange(200) % classes], {"sample_weight": np.arange(200.0)}
    expected = fold_scores(Plain, "decision_tree", X, y, **options)
    assert fold_scores(oz.Objective, "decision_tree", X, y, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("task", "weighted"), [("binary", True), ("classes", False), ("regression", True)])
@pytest.mark.parametrize("family", ["lightgbm", "xgboost"])
def test_boosters_on_folds_that_are_binned_once(family, task, weighted, monkeypatch):
    X, y = messy_table("regression")
    y = {"binary": y > np.median(y), "classes": np.argsort(np.argsort(y)) * 3 // len(y)}.get(task, y)
    options = {"sample_weight": 1 + np.arange(len(y)) % 4 if weighted else None, "preprocess": "plain"}
    options |= {"space": {"learning_rate": 0.3}, "n_trials": 3}
    options["scoring"] = "roc_auc" if task == "binary" else None
    expected = fold_scores(Plain, family, X, y, **options)
    kind = type(oz.Objective(family, X, y).problem.lead.builder.model)
    monkeypatch.setattr(kind, "fit", lambda self, X, y, sample_weight=None, **_: pytest.fail("a plain fit"))
    assert fold_scores(oz.Objective, family, X, y, **options) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", ["lasso", "elastic_net"])
def test_a_tall_table_is_fitted_from_its_gram_matrix_with_the_same_scores(family, weighted):
    X, y = numeric_table("regression", rows=20_000)
    options = {"sample_weight": np.arange(len(y)) % 4 if weighted else None, "preprocess": "plain"}
    expected = fold_scores(Plain, family, X, y, space={"precompute": False}, **options)
    for kind in (Plain, oz.Objective):
        assert fold_scores(kind, family, X, y, **options) == pytest.approx(expected, rel=1e-7)
    assert oz.get_space(family, X, y)["precompute"] == oz.Fixed(True)
