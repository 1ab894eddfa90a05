"""The trials as a table in the shape of `GridSearchCV.cv_results_`."""

from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from scipy.stats import rankdata

from optuna_zoo.objectives import Objective, records


def cv_results(objective: Objective, study: optuna.Study) -> dict[str, Any]:
    """One entry a finished trial. A trial that did not complete has no mean score, and ranks last."""
    trials = [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]
    params = [_params(objective, trial) for trial in trials]
    goals = objective.exam.goals
    blank = [np.nan] * len(goals.names)
    values = np.array([trial.values if trial.state == TrialState.COMPLETE else blank for trial in trials])
    means = np.array([goals.main_score(row) for row in values])
    folds = np.full((len(trials), len(objective.splits)), np.nan)
    for row, trial in zip(folds, trials, strict=True):
        scores = trial.user_attrs.get(records.FOLD_SCORES, [])[: len(row)]
        row[: len(scores)] = scores
    results: dict[str, Any] = {
        "number": np.array([trial.number for trial in trials]),
        "state": [trial.state.name for trial in trials],
        "params": params,
        "mean_test_score": means,
        "std_test_score": folds.std(axis=1),
        "rank_test_score": rankdata(
            -np.nan_to_num(goals.signs[0] * values[:, 0], nan=-np.inf), method="min"
        ).astype(int),
        **{f"split{i}_test_score": column for i, column in enumerate(folds.T)},
        "mean_fit_time": np.array([trial.user_attrs.get(records.FIT_TIME, np.nan) for trial in trials]),
        "mean_score_time": np.array([trial.user_attrs.get(records.SCORE_TIME, np.nan) for trial in trials]),
        "failure": [trial.user_attrs.get(records.FAILURE) for trial in trials],
    }
    if goals.several:
        results |= {f"mean_test_{name}": column for name, column in zip(goals.names, values.T, strict=True)}
    for name in dict.fromkeys(name for setting in params for name in setting):
        column = results[f"param_{name}"] = np.ma.masked_all(len(trials), dtype=object)
        for row_number, setting in enumerate(params):
            if name in setting:
                column[row_number] = setting[name]
    return results


def _params(objective: Objective, trial: FrozenTrial) -> dict[str, Any]:
    # An overridden suggest may do anything, so only the trial that is refitted is put through it again.
    if objective.overrides("suggest") and not records.is_untuned(trial):
        return dict(trial.params)
    try:
        return objective.params_of(trial)
    except ValueError:  # It ended before all of its parameters were drawn.
        return dict(trial.params)
