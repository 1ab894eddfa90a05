"""The trials as a table in the shape of `GridSearchCV.cv_results_`."""

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial
from scipy.stats import rankdata

from optuna_zoo._types import Params
from optuna_zoo.objectives import Objective, records
from optuna_zoo.problem.spec import PREPARATION
from optuna_zoo.report.outcome import Outcome


def cv_results(outcome: Outcome, trials: Sequence[FrozenTrial]) -> Params:
    """One entry a finished trial. One that is not complete, or lies outside the space, ranks last."""
    objective, trials = outcome.objective, [trial for trial in trials if trial.state.is_finished()]
    settings = [_setting(objective, trial) for trial in trials]
    goals, eligible = objective.problem.task.goals, {trial.number for trial in outcome.eligible}
    blank = [np.nan] * len(goals.names)
    values = np.array([trial.values if trial.number in eligible else blank for trial in trials])
    folds = np.full((len(trials), len(objective.splits)), np.nan)
    for row, trial in zip(folds, trials, strict=True):
        scores = trial.user_attrs.get(records.FOLD_SCORES, [])[: len(row)]
        row[: len(scores)] = scores
    losses = -np.nan_to_num(goals.signs[0] * values[:, 0], nan=-np.inf)
    results: Params = {
        "number": np.array([trial.number for trial in trials]),
        "state": [trial.state.name for trial in trials],
        "params": [{n: v for n, v in own.items() if not n.startswith(PREPARATION)} for own in settings],
        "mean_test_score": np.array([goals.main_score(row) for row in values]),
        "std_test_score": folds.std(axis=1),
        "rank_test_score": rankdata(losses, method="min").astype(int),
        **{f"split{i}_test_score": column for i, column in enumerate(folds.T)},
        "mean_fit_time": np.array([trial.user_attrs.get(records.FIT_TIME, np.nan) for trial in trials]),
        "mean_score_time": np.array([trial.user_attrs.get(records.SCORE_TIME, np.nan) for trial in trials]),
        "failure": [trial.user_attrs.get(records.FAILURE) for trial in trials],
    }
    if goals.several:
        results |= {f"mean_test_{name}": column for name, column in zip(goals.names, values.T, strict=True)}
    for name in dict.fromkeys(name for setting in settings for name in setting):
        column = results[f"param_{name}"] = np.ma.masked_all(len(trials), dtype=object)
        for row_number, setting in enumerate(settings):
            if name in setting:
                column[row_number] = setting[name]
    return results


def _setting(objective: Objective, trial: FrozenTrial) -> Params:
    # An overridden suggest may do anything, so only the trial that is refitted is put through it again.
    if objective.overrides("suggest") and not records.is_exact(trial):
        return dict(trial.params)
    try:
        config = objective.trials.config_of(trial)
    except (KeyError, ValueError):  # It has a value from an earlier space.
        return dict(trial.params)
    return (
        {} if objective.problem.models.are_grids else objective.problem.naming(config.family)
    ) | config.params
