"""The trials as a table in the shape of `GridSearchCV.cv_results_`."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from optuna.trial import FrozenTrial
from scipy.stats import rankdata

from optuna_zoo._text import some
from optuna_zoo._types import Params
from optuna_zoo.families import PREPARATION
from optuna_zoo.objectives import records
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.scoring.goals import is_cost


def cv_results(outcome: Outcome, trials: Sequence[FrozenTrial]) -> Params:
    """One entry a finished trial. One that could not win has no mean score, and ranks last."""
    trials = [trial for trial in trials if trial.state.is_finished()]
    settings = [_setting(outcome, trial) for trial in trials]
    goals, eligible = outcome.problem.task.goals, {trial.number for trial in outcome.eligible}
    blank = [np.nan] * len(goals.names)
    values = np.array([trial.values if trial.number in eligible else blank for trial in trials])
    attributes = [trial.user_attrs for trial in trials]
    n_splits = len(outcome.splits)
    main = _columns("test", "score", [own.get(records.FOLD_SCORES, []) for own in attributes], n_splits)
    spreads = np.array([own.get(records.TIME_SPREADS, (0.0, 0.0)) for own in attributes])
    results: Params = {
        "number": np.array([trial.number for trial in trials]),
        "state": [trial.state.name for trial in trials],
        "params": [{n: v for n, v in own.items() if not n.startswith(PREPARATION)} for own in settings],
        **main,
        "mean_test_score": np.array([goals.main_score(row) for row in values]),
        "rank_test_score": _ranks(goals.signs[0] * values[:, 0]),
        "mean_fit_time": np.array([trial.user_attrs.get(records.FIT_TIME, np.nan) for trial in trials]),
        "mean_score_time": np.array([trial.user_attrs.get(records.SCORE_TIME, np.nan) for trial in trials]),
        "std_fit_time": spreads[:, 0],
        "std_score_time": spreads[:, 1],
        "failure": list(map(_failure, trials)),
    }
    main_name = goals.main_score(goals.names)
    several = goals.several or outcome.problem.task.options.reported is not None
    scores = [
        own.get(records.REPORTED, {}) | {main_name: own.get(records.FOLD_SCORES, [])} for own in attributes
    ]
    named = dict(zip(goals.names, goals.each, strict=True)) | goals.reported
    for name, goal in named.items() if several else ():
        folds = [own.get(name, []) for own in scores]
        results |= _columns("test", name, folds, n_splits)
        if name in goals.names:
            results[f"mean_test_{name}"] = values[:, goals.names.index(name)]
        results[f"mean_test_{name}"][np.isnan(values[:, 0])] = np.nan
        results[f"rank_test_{name}"] = _ranks(results[f"mean_test_{name}"] * (-1 if is_cost(goal) else 1))
    training = [own.get(records.TRAIN_SCORES, {}) for own in attributes]
    for name in dict.fromkeys(name for own in training for name in own):
        results |= _columns(
            "train", name if several else "score", [own.get(name, []) for own in training], n_splits
        )
    for name in dict.fromkeys(name for setting in settings for name in setting):
        results[f"param_{name}"] = _parameter(name, settings)
    return results


def _ranks(merits: np.ndarray) -> np.ndarray:
    return rankdata(-np.nan_to_num(merits, nan=-np.inf), method="min").astype(np.int32)


def _failure(trial: FrozenTrial) -> str | None:
    broken = records.broken_constraints(trial)
    return trial.user_attrs.get(
        records.FAILURE, f"It broke a constraint: {some(broken)}." if broken else None
    )


def _parameter(name: str, settings: list[Params]) -> np.ma.MaskedArray:
    """Masked where a trial lacks the parameter, and numeric if all its values are numbers."""
    values = {row: setting[name] for row, setting in enumerate(settings) if name in setting}
    is_numeric = all(isinstance(value, Real) for value in values.values())
    dtype = np.array(list(values.values())).dtype if is_numeric else object
    column = np.ma.masked_all(len(settings), dtype)
    for row, value in values.items():
        column[row] = value
    return column


def _columns(side: str, name: str, scores: list[list[float]], n_splits: int) -> Params:
    """The mean, the spread and a column a split, from each trial's scores as far as it got."""
    folds = np.full((len(scores), n_splits), np.nan)
    for row, own in zip(folds, scores, strict=True):
        row[: len(own)] = own[:n_splits]
    return {
        **{f"split{i}_{side}_{name}": column for i, column in enumerate(folds.T)},
        f"mean_{side}_{name}": np.array([np.mean(own) if own else np.nan for own in scores]),
        f"std_{side}_{name}": folds.std(axis=1),
    }


def _setting(outcome: Outcome, trial: FrozenTrial) -> Params:
    # An overridden suggest may do anything, so only the trial that is refitted is put through it again.
    if outcome.overrides.suggest and not records.is_exact(trial):
        return dict(trial.params)
    try:
        config = outcome.config_of(trial)
    except (KeyError, ValueError):  # It has a value from an earlier space.
        return dict(trial.params)
    return ({} if outcome.problem.models.are_grids else outcome.problem.naming(config.family)) | config.params
