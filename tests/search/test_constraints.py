"""A trial that breaks `trial.set_constraint` has a score, but can never be part of the result."""

import os

import numpy as np
import optuna
import pytest
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table("regression")
OPTIONS = {"cv": 2, "preprocess": "plain"}


class Small(oz.Objective):
    most = 6

    def __call__(self, trial):
        value = super().__call__(trial)
        trial.set_constraint("leaves", self.refit(trial).model_.get_n_leaves() - self.most)
        return value


def small(**options):
    return Small("decision_tree", X, y, space=oz.Space(max_depth=oz.Int(1, 6)), **OPTIONS | options)


def feasible(search):
    trials = [trial for trial in search.study_.trials if trial.state.name == "COMPLETE"]
    kept = {trial.number for trial in trials if max(trial.constraints.values()) <= 0}
    assert 0 < len(kept) < len(trials)
    return kept


def test_the_best_feasible_trial_wins_and_the_reports_agree():
    search = tune(small(), n_trials=7)
    results, best, kept = search.cv_results_, search.study_.best_trial, feasible(search)
    assert search.best_model_.get_n_leaves() <= 6
    assert search.best_score_ == best.value == search.leaderboard_.tuned_score[0]
    assert best.value < max(trial.value for trial in search.study_.trials if trial.state.name == "COMPLETE")
    assert results["number"][results["rank_test_score"].argmin()] == best.number
    assert sum("leaves" in (failure or "") for failure in results["failure"]) >= 6 - len(kept)
    assert f"{6 - len(kept)} trials broke a constraint ('leaves')" in " ".join(str(search).split())
    assert oz.plot.score_against_time(search).data[1].y[-1] == best.value
    assert np.isfinite(search.oof_predictions_).all()


def test_a_blend_has_only_feasible_members():
    search = tune(small(), n_trials=7, ensemble=True)
    members = getattr(search.best_estimator_, "estimators_", [search.best_estimator_])
    assert max(member.model_.max_depth for member in members) <= 2
    assert "could not be scored" not in " ".join(str(search).split())


def test_the_front_has_only_feasible_trials():
    search = tune(small(scoring=["r2", "model_size"]), n_trials=7)
    assert set(search.pareto_front_.index) == {trial.number for trial in search.study_.best_trials}
    assert set(search.pareto_front_.index) <= feasible(search)


def test_an_infeasible_trial_does_not_reach_the_target_score():
    search = tune(small(), n_trials=7, first_trials=[{"max_depth": 5}], target_score=-100)
    assert search.best_model_.get_n_leaves() <= 6 and len(feasible(search)) == 1


@pytest.mark.parametrize("limit", [{}, {"timeout": 60}])
def test_with_no_feasible_trial_the_error_names_the_constraint(limit):
    objective = small()
    objective.most = 1
    with pytest.raises(RuntimeError, match=r"No trial is feasible.*'leaves' at 1,"):
        tune(objective, n_trials=7, **limit)


@pytest.mark.filterwarnings("ignore:.*constraints_func")
def test_a_samplers_constraints_count_and_bring_no_fallback():
    sampler = optuna.samplers.TPESampler(seed=0, constraints_func=lambda trial: [1.0])
    with pytest.raises(RuntimeError, match="No trial is feasible"):
        tune("ridge", X, y, sampler=sampler, n_trials=None, timeout=1)


@pytest.mark.filterwarnings("error")
def test_a_detectors_constraint_may_be_set_in_suggest():
    class Local(oz.Objective):
        def suggest(self, trial):
            neighbours = trial.suggest_categorical("n_neighbors", [1, 2, 40])
            trial.set_constraint("neighbours", neighbours - 2)
            return {"n_neighbors": neighbours}

    search = tune(Local("lof", X, (abs(X).max(axis=1) > 2.5).astype(int), **OPTIONS), n_trials=4)
    assert search.best_model_.n_neighbors <= 2 and len(feasible(search)) == 2


def test_a_resumed_study_keeps_to_its_constraints():
    first = tune(small(), n_trials=7, storage="s.log")
    again = tune(small(), n_trials=7, storage="s.log")
    assert again.study_.study_name == first.study_.study_name and again.best_params_ == first.best_params_


def test_trials_from_before_a_constraint_cannot_win():
    free = oz.Objective("decision_tree", X, y, space=oz.Space(max_depth=oz.Int(1, 6)), **OPTIONS)
    before = tune(free, n_trials=7, storage="s.log")
    assert before.best_model_.get_n_leaves() > 6
    assert tune(small(), n_trials=7, storage="s.log").best_model_.get_n_leaves() <= 6
    with pytest.raises(ValueError, match="another set of constraints"):
        tune(small(), storage="s.log", study_name=before.study_.study_name)


def test_spare_time_does_not_grow_a_model_beyond_its_constraint():
    class Few(oz.Objective):
        def __call__(self, trial):
            value = super().__call__(trial)
            trial.set_constraint("only_drawn", bool(trial.user_attrs.get("untuned")))
            trial.set_user_attr("trees", len(self.refit(trial).model_.estimators_))
            return value

    search = tune(Few("random_forest", X, y, **OPTIONS), n_trials=2, timeout=60)
    assert len(search.best_model_.estimators_) == search.study_.best_trial.user_attrs["trees"]


class FewLeaves(oz.Objective):
    def fold_constraints(self, estimator, X, y):
        return {"leaves": estimator.model_.get_n_leaves() - 6, "process": -os.getpid(), "rows": -len(X)}


def test_fold_constraints_run_in_workers_and_take_the_worst_fold():
    folds = [(np.arange(100), np.arange(100, 130)), (np.arange(100), np.arange(130, 200))]
    objective = FewLeaves("decision_tree", X, y, space=oz.Space(max_depth=oz.Int(1, 6)), cv=folds)
    search = tune(objective, n_trials=7, timeout=60, first_trials=[{"max_depth": 5}, {"max_depth": 2}])
    constraints = search.study_.best_trial.constraints
    assert search.best_model_.get_n_leaves() == 4 and feasible(search) and constraints["rows"] == -30
    assert constraints["process"] != -os.getpid() and not objective.overrides.call


@pytest.mark.parametrize(("values", "words"), [([1.0], "dict of numbers"), ({"gap": np.nan}, "'gap' is NaN")])
def test_fold_constraints_must_be_named_numbers(values, words):
    class Wrong(oz.Objective):
        def fold_constraints(self, estimator, X, y):
            return values

    with pytest.raises((TypeError, ValueError), match=words):
        tune(Wrong("ridge", X, y, **OPTIONS), n_trials=2)
