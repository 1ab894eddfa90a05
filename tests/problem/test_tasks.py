"""A task is one class, and a problem does not change once it is built."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.data.target import TargetScaler
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks import TASKS
from optuna_zoo.tasks.base import Task


def correlation(estimator, X, y):
    return spearmanr(estimator.predict(X), y).statistic


class Ordering(Task):
    name = "ordering"

    def _read_target(self):
        self.data = replace(self.data, y=self.data.y.astype(float))
        return self._planner()

    def _scoring(self, scoring):
        return Scoring.own("correlation", scoring or correlation)

    def target(self, spec, curve):
        return TargetScaler("never")


class Orderer(oz.Family):
    name, estimators, cheap_work = "orderer", {"ordering": Ridge}, np.inf

    def space(self, data):
        return oz.Space(alpha=oz.Float(0.1, 1000.0, log=True))


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_new_task_needs_only_its_class(monkeypatch, ensemble):
    monkeypatch.setitem(TASKS, "ordering", Ordering)
    X, y = numeric_table("regression")
    search = tune(Orderer(), X, y, test_size=0.25, ensemble=ensemble)
    rows = search.test_rows_
    assert (
        search.test_score_ == pytest.approx(correlation(search, X[rows], y[rows]))
        and search.test_score_ > 0.8
    )
    assert "tuned for ordering" in str(search)


def test_a_search_leaves_the_objectives_problem_as_it_was():
    X, y = numeric_table(rows=16)
    objective = oz.Objective("logistic", X, y, cv=LeaveOneOut(), scoring="roc_auc", random_state=0)
    problem, splits = objective.problem, objective.splits
    tune(objective, n_trials=2)
    assert objective.problem is problem and problem.task.scoring.mode == "pooled"
    np.testing.assert_equal(objective.splits, splits)
    assert list(problem.with_model("svm").candidates) == ["svm"] and list(problem.candidates) == ["logistic"]
    with pytest.raises(FrozenInstanceError):
        problem.space = oz.Space()
