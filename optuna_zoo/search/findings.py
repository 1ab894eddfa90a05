"""What a fitted search keeps. None of it holds the user's rows, unless the model itself does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo._types import Estimator, Params, Table
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.table import column_names, n_rows, shape_of
from optuna_zoo.data.target import TaskName
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.objectives import records
from optuna_zoo.report import code, dashboard, diagnosis, tables
from optuna_zoo.report.headline import Headline
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.report.page import Page
from optuna_zoo.report.results import cv_results
from optuna_zoo.report.summary import MATTERED, summary
from optuna_zoo.scoring.scorer import Scorer, Scoring
from optuna_zoo.space.labels import plain
from optuna_zoo.space.tree import Node

_SPARE_SECONDS = 0.5  # The bootstrap looks at the clock only between two scores.


@dataclass(frozen=True)
class Findings:
    """The private part of the results, for the summary, the script and the plots.

    Attributes:
        single: The best single model with its preparation, also where a blend is deployed. It is
            unfitted after `refit=False`.
        ranges: The nodes of the winner's branch of the space, by parameter.
        fit_arguments, remarks: For the script.
        scorers: By name, if several were given with names.
        weights, inner: Each row's weight, group and rank in time, for later fits on the search's rows.
        headline: Fills in the rows of `summary` that need the bootstrap.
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
    scorers: dict[str, Scorer] | None = None
    weights: np.ndarray | None = None
    inner: InnerSplitter | None = None
    headline: Headline | None = None

    def page(self, trials: Sequence[FrozenTrial]) -> Page:
        page = self.summary
        if len({name for trial in trials for name in trial.params}) > 1:
            page = page.filled(MATTERED, diagnosis.what_mattered(trials, self.best))
        return self.headline.fill(page) if self.headline else page

    def script(self, estimator: Estimator) -> str:
        return code.script(estimator, self.fit_arguments, self.remarks)


def results_of(outcome: Outcome) -> Params:
    """The attributes of a fitted `ZooSearchCV`."""
    problem, best, final, candidate = outcome.problem, outcome.best, outcome.final, outcome.candidate
    task, space, config = problem.task, candidate.model_space, outcome.config_of(best)
    trials, X = outcome.study.get_trials(deepcopy=False), task.data.X
    params, board = _best_params(outcome), tables.leaderboard(outcome, trials)
    arguments = [
        "X",
        "y" if task.data.labels is not None else "",
        "" if task.data.weights is None else "sample_weight=sample_weight",
        "groups=groups" if task.name == "ranking" else "",
        "**fit_params" if task.data.fit_params else "",
    ]
    page, headline = summary(outcome, trials, params, board)
    findings = Findings(
        single=final.fitted.estimator if final else outcome.estimator_of(best),
        task=task.name,
        scoring=task.scoring,
        scoring_is_given=task.options.scoring is not None,
        is_proxy=task.is_proxy,
        ranges={name: node for name, node in space.space.active(config.params) if name in space.searched},
        n_rows=n_rows(X),
        best=best,
        summary=page,
        headline=headline,
        fit_arguments=", ".join(filter(None, arguments)),
        remarks=_remarks(outcome),
        scorers=None if task.options.reported is None else task.goals.scorers,
        weights=task.data.weights,
        inner=task.data.inner,
    )
    results = cv_results(outcome, trials)
    schema = candidate.preparation.schema
    attributes = _input_attributes(X) | {
        "best_params_": params,
        "best_score_": best.values[0],
        "best_index_": int(np.flatnonzero(results["number"] == best.number)[0]),
        "best_family_": candidate.family.name,
        "splits_": outcome.splits,
        "n_splits_": len(outcome.splits),
        "test_rows_": task.plan.test_rows,
        "column_kinds_": None if schema is None else schema.kinds,
        "oof_predictions_": tables.oof_predictions(outcome),
        "cv_results_": results,
        "multimetric_": task.options.reported is not None or task.goals.several,
        "leaderboard_": board,
        "pareto_front_": tables.pareto_front(outcome) if task.goals.several else None,
        "_findings": findings,
    }
    if final is not None:
        attributes |= {
            "best_estimator_": outcome.estimator,
            "best_model_": final.fitted.estimator.model_,
            "test_score_": outcome.test_score,
            "test_scores_": outcome.test_scores and dict(outcome.test_scores),
            "final_rows_": outcome.final_rows,
            "refit_time_": outcome.budget.elapsed - outcome.search_seconds,
        }
    if outcome.is_shared and dashboard.is_installed():  # The note is written within the deadline.
        headline.verdict(until=outcome.budget.end - dashboard.WRITING_SECONDS - _SPARE_SECONDS)
    return attributes


def _remarks(outcome: Outcome) -> list[str]:
    data, remarks = outcome.problem.task.data, []
    if outcome.final and len(outcome.final_rows) < n_rows(data.X):
        remarks.append("The search fitted it on the rows in search.final_rows_.")
    given = {"groups": data.groups, "time": data.inner.order, "gap": data.inner.clock}
    if ties := [name for name, codes in given.items() if codes is not None]:
        remarks.append(f"The search also had {' and '.join(ties)}, which rule any split inside a fit.")
    if outcome.candidate.trainer.adapts and outcome.budget.is_timed:
        remarks.append("The search trained it within a time limit, so this network will differ.")
    return remarks


def _best_params(outcome: Outcome) -> Params:
    best, candidate, final = outcome.best, outcome.candidate, outcome.final
    params = outcome.config_of(best).model | outcome.changes
    if final and records.is_untuned(best):  # Add what the library chose by itself.
        fitted, aliases = (
            candidate.family.fitted_params(final.fitted.estimator.model_),
            candidate.family.aliases,
        )
        unset = (name for name in candidate.untuned.names if name not in params)
        params |= {name: fitted[own] for name in unset if (own := aliases.get(name, name)) in fitted}
    if final and best.user_attrs.get(records.CAPPED):
        params["max_iter"] = final.fitted.estimator.model_.max_iter
    on_the_model = candidate.model_space.fixed.keys() - candidate.model_space.user_nodes.keys()
    if best.user_attrs.get(records.ENQUEUED):
        on_the_model = set()
    return {name: plain(value) for name, value in params.items() if name not in on_the_model}


def _input_attributes(X: Table) -> Params:
    attributes: Params = {"n_features_in_": shape[1]} if len(shape := shape_of(X)) == 2 else {}
    if (names := column_names(X)) and all(isinstance(name, str) for name in names):
        attributes["feature_names_in_"] = np.array(names, dtype=object)
    return attributes
