"""The leaderboard and the Pareto front."""

import numpy as np
import optuna
import pandas as pd
from optuna.trial import TrialState

from optuna_zoo.objectives import Objective, records
from optuna_zoo.space.labels import plain


def leaderboard(objective: Objective, study: optuna.Study) -> pd.DataFrame:
    """One row a model, best first. "auto" lists the families that it had time to try."""
    goals, rows = objective.exam.goals, []
    counted = [trial for trial in study.get_trials(deepcopy=False) if records.counts(trial)]
    for label in objective.problems:
        trials = [trial for trial in counted if records.is_of(trial, label)]
        untuned = next((t for t in trials if records.is_untuned(t) and t.values), None)
        complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
        best = max(complete, key=lambda trial: goals.main_score(trial.values), default=None)
        if trials or not objective.lineup.entrants:
            rows.append(
                {
                    "family": label,
                    "default_score": goals.main_score(untuned.values) if untuned else np.nan,
                    "tuned_score": goals.main_score(best.values) if best else np.nan,
                    "trials": len(trials),
                    "fit_time": best.user_attrs.get(records.FIT_TIME, np.nan) if best else np.nan,
                }
            )
    return pd.DataFrame(rows).sort_values("tuned_score", ascending=False, kind="stable", ignore_index=True)


def pareto_front(objective: Objective, study: optuna.Study) -> pd.DataFrame:
    """The trials that no other beats on every goal, by trial number, from the best on the first goal."""
    goals = objective.exam.goals
    front = sorted(study.best_trials, key=lambda trial: goals.merit(trial.values), reverse=True)
    rows = [
        {
            **dict(zip(goals.names, trial.values, strict=True)),
            "family": objective.at(trial.user_attrs).problem.label,
            "params": {name: plain(v) for name, v in objective.of_model(objective.params_of(trial)).items()},
            "estimator": objective.estimator_of(trial),
        }
        for trial in front
    ]
    return pd.DataFrame(rows, index=pd.Index([trial.number for trial in front], name="trial"))
