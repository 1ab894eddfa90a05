"""What a fitted search keeps. None of it holds the user's rows, unless the model itself does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from optuna_zoo.data.table import column_names, n_rows, shape_of
from optuna_zoo.data.target import TaskName
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.objectives import Objective, records
from optuna_zoo.report import code, diagnosis, tables
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.report.page import Page
from optuna_zoo.report.results import cv_results
from optuna_zoo.report.summary import MATTERED, summary
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.procedure import Result
from optuna_zoo.space.labels import plain
from optuna_zoo.space.tree import Node


@dataclass(frozen=True)
class Findings:
    """The private part of the results, for the summary, the script and the plots.

    Attributes:
        single: The best single model with its preparation, also where a blend is deployed.
        ranges: The nodes of the winner's branch of the space, by parameter.
        fit_arguments, remarks: For the script.
    """

    single: PreparedModel
    task: TaskName
    scoring: Scoring
    scoring_is_given: bool
    is_proxy: bool
    ranges: dict[str, Node]
    n_rows: int
    best: FrozenTrial
    summary: Page
    fit_arguments: str
    remarks: list[str]

    def page(self, study: optuna.Study) -> Page:
        if len({name for trial in study.get_trials(deepcopy=False) for name in trial.params}) < 2:
            return self.summary
        mattered = diagnosis.what_mattered(study.get_trials(deepcopy=False), self.best)
        return self.summary.filled(MATTERED, mattered)

    def script(self, estimator: Any) -> str:
        return code.script(estimator, self.fit_arguments, self.remarks)


def results_of(result: Result, budget: Budget, command: str | None) -> dict[str, Any]:
    """The attributes of a fitted `ZooSearchCV`."""
    study, best, final, blended = result.study, result.best, result.final, result.blended
    objective = result.objective.at(best.user_attrs)
    exam, recipe, fitted = objective.exam, objective.problem.recipe, final.fitted
    changes = final.changes | ({} if fitted.cut_at is None else {recipe.rounds_name: fitted.cut_at})
    searched = objective.params_of(best)
    params = _best_params(objective, best, objective.of_model(searched) | changes, fitted.estimator.model_)
    outcome = Outcome(
        best=best,
        params=params,
        changes={name: (searched.get(name), value) for name, value in changes.items()},
        fitted=fitted,
        shortfall=final.shortfall,
        resumed=final.resumed,
        blended=blended,
        ended_by=result.ended_by,
        search_seconds=result.search_seconds,
        total_seconds=budget.elapsed,
        command=command,
        notes=result.notes,
    )
    board, X = tables.leaderboard(objective, study), exam.data.X
    remarks = ["The search fitted it on the rows in search.final_rows_."] * (len(fitted.rows) < n_rows(X))
    remarks += ["The search trained it within a time limit, so this network will differ."] * (
        recipe.family.anytime and budget.seconds < np.inf
    )
    findings = Findings(
        single=fitted.estimator,
        task=exam.task,
        scoring=exam.scoring,
        scoring_is_given=exam.options["scoring"] is not None,
        is_proxy=exam.is_proxy,
        ranges={name: node for name, node in recipe.space.active(searched) if name in recipe.searched},
        n_rows=n_rows(X),
        best=best,
        summary=summary(objective, study, outcome, board),
        fit_arguments="X"
        + ", y" * (exam.labels is not None)
        + ", sample_weight=sample_weight" * (exam.data.weights is not None),
        remarks=remarks,
    )
    return _input_attributes(X) | {
        "best_estimator_": (blended or fitted).estimator,
        "best_model_": fitted.estimator.model_,
        "best_params_": params,
        "best_score_": best.values[0],
        "best_index_": best.number,
        "best_family_": recipe.family.name,
        "study_": study,
        "splits_": objective.splits,
        "test_score_": outcome.test_score,
        "test_rows_": exam.plan.test_rows,
        "final_rows_": fitted.rows,
        "cv_results_": cv_results(objective, study),
        "leaderboard_": board,
        "pareto_front_": tables.pareto_front(objective, study) if exam.goals.several else None,
        "_findings": findings,
    }


def _best_params(
    objective: Objective, best: FrozenTrial, params: dict[str, Any], model: Any
) -> dict[str, Any]:
    recipe, request = objective.problem.recipe, objective.problem.request
    if records.is_untuned(best):  # Add what the library chose by itself.
        fitted, aliases = request.family.fitted_params(model), request.family.aliases
        unset = (name for name in recipe.untuned_names if name not in params)
        params |= {name: fitted[own] for name in unset if (own := aliases.get(name, name)) in fitted}
    if best.user_attrs.get(records.CAPPED):
        params["max_iter"] = model.max_iter
    on_the_model = recipe.fixed.keys() - request.spelled(request.entry_nodes).keys()
    return {name: plain(value) for name, value in params.items() if name not in on_the_model}


def _input_attributes(X: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = {"n_features_in_": shape[1]} if len(shape := shape_of(X)) == 2 else {}
    if (names := column_names(X)) and all(isinstance(name, str) for name in names):
        attributes["feature_names_in_"] = np.array(names, dtype=object)
    return attributes
