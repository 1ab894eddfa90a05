"""Every shortcut scores as the plain path does, and racing keeps the winner."""

import numpy as np
import optuna
import pytest
from sklearn.linear_model import ElasticNet, Lasso, Ridge
from sklearn.metrics import get_scorer
from sklearn.svm import SVC, SVR
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.objectives.racing import Rival


class Plain(oz.Objective):
    """An overridden step switches the fast paths off."""

    def score(self, estimator, X, y, sample_weight=None):
        return get_scorer(self.problem.scoring.name)(estimator, X, y, sample_weight=sample_weight)


def fold_scores(kind, *args, **options):
    study = optuna.create_study(
        direction="maximize", sampler=oz.samplers.StratifiedSampler(seed=0), pruner=optuna.pruners.NopPruner()
    )
    study.optimize(kind(*args, cv=2, n_jobs=1, **options), n_trials=8)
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


def test_a_race_compares_the_same_folds():
    rival = Rival([0.9, 0.5, 0.7, 0.7], noise=0.02)  # The standard error after one fold is 0.0173.
    assert rival.forecast([0.88]) == pytest.approx(0.68)
    assert rival.beats([0.88]) and not rival.beats([0.885])
    assert not rival.beats([0.9, 0.5]) and rival.beats([0.885, 0.485])


def test_racing_skips_folds_and_finds_the_winner_of_the_full_grid():
    X, y = numeric_table("regression", rows=400)
    space = oz.Space(C=oz.Float(0.01, 100, log=True), gamma=oz.Float(1e-3, 10, log=True))
    raced, full = (
        tune(
            "svm",
            X,
            y,
            space=space,
            n_trials=26,
            sampler=oz.samplers.TreeGridSampler(space, 5),
            pruner=pruner,
        )
        for pruner in (None, optuna.pruners.NopPruner())
    )
    assert (raced.best_params_, raced.best_score_) == (full.best_params_, full.best_score_)
    folds = [sum(len(t.user_attrs["fold_scores"]) for t in s.study_.trials) for s in (raced, full)]
    assert folds[0] < 0.6 * folds[1]


@pytest.mark.parametrize("target", ["two classes", "three classes", "amounts", "tiny amounts"])
def test_lightgbm_races_on_the_score_that_its_predictions_would_give(target):
    X, y = numeric_table("regression")
    y = {"two classes": y > 0, "three classes": np.digitize(y, [-1, 1]), "amounts": y}.get(target, y * 1e-6)
    seen = []
    for kind in (oz.Objective, Scored):
        objective = kind("lightgbm", X, y, sample_weight=np.arange(200) % 3 + 1, n_jobs=1)
        study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(lower=-9))
        study.enqueue_trial(objective.problem.recipe.first_points[0])
        study.optimize(objective, n_trials=1)
        seen.append(study.trials[0].intermediate_values)
    assert len(seen[0]) == 4 and seen[0] == pytest.approx(seen[1], rel=1e-5, abs=0)


class Scored(oz.Objective):
    """A scorer that is not given by name is always called."""

    def __init__(self, model, X, y, **options):
        name = "neg_root_mean_squared_error" if y.dtype == float else "neg_log_loss"
        super().__init__(model, X, y, scoring=get_scorer(name), **options)
