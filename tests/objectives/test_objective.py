import warnings

import numpy as np
import optuna
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.families import _registry

X, y = numeric_table()


def run(objective, n_trials, n_jobs=1, **options):
    study = optuna.create_study(
        **{"direction": "maximize", "sampler": optuna.samplers.RandomSampler(0), **options}
    )
    study.optimize(objective, n_trials=n_trials, n_jobs=n_jobs)
    return study


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("sampler", ["TPESampler", "NSGAIISampler", "QMCSampler"])
def test_works_alone_under_any_sampler_and_refits_any_trial(sampler):
    objective = oz.Objective("svm", X, y, preprocess="plain")
    study = run(objective, 12, sampler=getattr(optuna.samplers, sampler)(seed=0), storage="sqlite:///s.db")
    for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        plain = make_pipeline(StandardScaler(), SVC(**objective.params_of(trial), max_iter=100_000))
        assert trial.value == pytest.approx(cross_val_score(plain, X, y, cv=objective.splits).mean())
        assert (objective.refit(trial).predict(X) == plain.fit(X, y).predict(X)).all()


@pytest.mark.parametrize("model", ["svm", "lightgbm"])
def test_a_pruner_stops_trials_between_folds(model):
    objective = oz.Objective(model, X, y)
    trial = run(objective, 1, pruner=optuna.pruners.ThresholdPruner(lower=2, n_warmup_steps=1)).trials[0]
    assert trial.state.name == "PRUNED"
    assert trial.value == pytest.approx(np.mean(trial.user_attrs["fold_scores"]))
    assert len(trial.user_attrs["fold_scores"]) == 2
    assert len(objective.refit(trial).predict(X)) == len(y)


def test_threads_of_a_study_leave_the_warning_filters_alone():
    before = list(warnings.filters)
    assert len(run(oz.Objective("logistic", X, y), 12, n_jobs=3).trials) == 12
    assert warnings.filters == before


def test_refuses_to_minimise_a_score():
    with pytest.raises(ValueError, match="maximize"):
        run(oz.Objective("svm", X, y), 1, direction="minimize")


def test_is_one_part_of_a_multi_objective_study():
    objective = oz.Objective("svm", X, y)
    study = run(
        lambda t: (objective(t), t.params["C"]), 4, direction=None, directions=["maximize", "minimize"]
    )
    assert all(trial.state.name == "COMPLETE" for trial in study.trials)


def test_a_failure_warns_and_the_study_goes_on():
    with pytest.warns(FitFailedWarning, match="'C' parameter"):
        study = run(oz.Objective("svm", X, y, space={"C": [-1.0, 1.0]}), 8, pruner=optuna.pruners.NopPruner())
    assert {trial.state.name for trial in study.trials} == {"FAIL", "COMPLETE"}


def test_overridden_suggest_and_build():
    class Trees(oz.Objective):
        def suggest(self, trial):
            return {"depth": trial.suggest_int("depth", 2, 3)}

        def build(self, params):
            return DecisionTreeClassifier(max_depth=params["depth"])

    search = tune(Trees("lightgbm", X, y), n_trials=5)
    assert not any(search.cv_results_["failure"])
    assert search.best_params_ == {"depth": search.best_model_.get_depth()}


@pytest.mark.parametrize("rounds", [{}, {"n_estimators": 3}])
def test_early_stopping_goes_through_an_overridden_build(rounds):
    class Stumps(oz.Objective):
        def build(self, params):
            return super().build(params).set_params(num_leaves=2, **rounds)

    search = tune(Stumps("lightgbm", X, y), n_trials=3)
    trees = search.best_model_.booster_.dump_model()["tree_info"]
    assert {tree["num_leaves"] for tree in trees} == {2}
    assert len(trees) == rounds.get("n_estimators", search.best_params_.get("n_estimators"))
    again = cross_val_score(search.best_estimator_, X, y, cv=search.splits_, scoring="neg_log_loss")
    assert search.best_score_ == pytest.approx(again.mean())


def test_overridden_score_sees_the_users_rows_and_the_real_model(messy):
    class Profit(oz.Objective):
        def score(self, estimator, X, y):
            assert estimator.n_estimators_ == estimator.model_.n_estimators
            return ((estimator.predict(X) == y) * (y == "yes") * X["size [m²]"]).sum()

    X, y = messy
    search = tune(Profit("lightgbm", X, y, cv=2, test_size=0.2), n_trials=3)
    test = search.test_rows_
    assert not any(search.cv_results_["failure"])
    assert search.test_score_ == Profit.score(None, search.best_estimator_, X.iloc[test], y.iloc[test])


def test_weights_reach_the_default_score_through_an_override():
    class Doubled(oz.Objective):
        def score(self, estimator, X, y):
            return 2 * super().score(estimator, X, y)

    w = np.arange(200.0)
    objective = Doubled("svm", X, y, sample_weight=w, cv=0.3, space=oz.Space(C=1.0), preprocess=False)
    ((a, b),) = objective.splits
    expected = accuracy_score(y[b], SVC().fit(X[a], y[a], w[a]).predict(X[b]), sample_weight=w[b])
    assert run(objective, 1).best_value == pytest.approx(2 * expected)


def test_an_objective_brings_its_own_data_and_is_left_unchanged():
    objective = oz.Objective("svm", X, y, preprocess="plain")
    before = objective.splits
    assert tune(objective, random_state=5).best_score_ == tune("svm", X, y, random_state=5).best_score_
    np.testing.assert_equal(objective.splits, before)
    with pytest.raises(ValueError, match="Pass scoring to it"):
        tune(objective, scoring="f1")


def test_a_registered_family_works_by_name_and_by_estimator(monkeypatch):
    class LDA(oz.Family):
        name = "lda"
        estimators = {"classification": LinearDiscriminantAnalysis}

        def space(self, data):
            return oz.Space(solver="lsqr", shrinkage=oz.Float(0, 1 / data.n_columns))

        def first_trials(self, data):
            return [{"shrinkage": 0.125}]

    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))
    oz.register(LDA())
    assert "lda" in oz.list_families("classification") and "lda" not in oz.list_families("regression")
    for model in ("lda", LinearDiscriminantAnalysis):
        search = tune(model, X, y)
        assert search.best_family_ == "lda"
        assert search.cv_results_["params"][1] == {"solver": "lsqr", "shrinkage": 0.125}
    with pytest.raises(ValueError, match="replace=True"):
        oz.register(type("Other", (LDA,), {"name": "svm"})())
