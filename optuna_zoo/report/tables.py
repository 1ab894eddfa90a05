"""The leaderboard, the Pareto front and the out-of-fold answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial

from optuna_zoo.data.table import n_rows
from optuna_zoo.objectives import records
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.space.labels import plain


def leaderboard(outcome: Outcome, trials: Sequence[FrozenTrial]) -> pd.DataFrame:
    """One row a model, best first. "auto" lists the families that it had time to try."""
    problem, rows = outcome.problem, []
    goals = problem.task.goals
    for label in problem.candidates:
        own = [trial for trial in trials if records.counts(trial) and records.is_of(trial, label)]
        untuned = next((t for t in reversed(own) if records.is_untuned(t) and t.values), None)
        eligible = (trial for trial in outcome.eligible if records.is_of(trial, label))
        best = max(eligible, key=lambda trial: goals.main_score(trial.values), default=None)
        if own or label not in problem.models.entrants:
            rows.append(
                {
                    "family": label,
                    "default_score": goals.main_score(untuned.values) if untuned else np.nan,
                    "tuned_score": goals.main_score(best.values) if best else np.nan,
                    "trials": len(own),
                    "fit_time": best.user_attrs.get(records.FIT_TIME, np.nan) if best else np.nan,
                }
            )
    return pd.DataFrame(rows).sort_values("tuned_score", ascending=False, kind="stable", ignore_index=True)


def front(outcome: Outcome) -> list[FrozenTrial]:
    """The trials that no other beats on every goal, from the best on the first goal."""
    merit = outcome.problem.task.goals.merit
    trials = sorted(outcome.eligible, key=lambda trial: (merit(trial.values), -trial.number), reverse=True)
    merits = np.array([merit(trial.values) for trial in trials])
    beaten = (((merits >= own).all(axis=1) & (merits > own).any(axis=1)).any() for own in merits)
    return [trial for trial, is_beaten in zip(trials, beaten, strict=True) if not is_beaten]


def pareto_front(outcome: Outcome) -> pd.DataFrame:
    trials = front(outcome)
    configs = map(outcome.config_of, trials)
    rows = [
        {
            **dict(zip(outcome.problem.task.goals.names, trial.values, strict=True)),
            "family": config.family,
            "params": {name: plain(value) for name, value in config.model.items()},
            "estimator": outcome.estimator_of(trial),
        }
        for trial, config in zip(trials, configs, strict=True)
    ]
    return pd.DataFrame(rows, index=pd.Index([trial.number for trial in trials], name="trial"))


def oof_predictions(outcome: Outcome) -> np.ndarray | None:
    """The best trial's. A row that several folds validated has their mean, and one that none did NaN."""
    if not outcome.oof:
        return None
    task = outcome.problem.task
    rows = np.concatenate([rows for rows, _ in outcome.oof])
    answers = np.concatenate([answers for _, answers in outcome.oof])[task.shown_answers]
    table = pd.DataFrame(answers).groupby(rows)
    table = (table.mean() if answers.dtype.kind == "f" else table.first()).reindex(range(n_rows(task.data.X)))
    return table.to_numpy().reshape(len(table), *answers.shape[1:])
