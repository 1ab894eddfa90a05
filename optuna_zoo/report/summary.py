"""What `tune` prints before the search, and what `print(search)` shows after it."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._text import count, number, some
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.report import diagnosis
from optuna_zoo.report.outcome import Blended, Outcome
from optuna_zoo.report.page import Page
from optuna_zoo.space.labels import describe

MATTERED = "Mattered"  # This row is filled in when the page is shown, since it takes a moment.
_TASKS = {"anomaly": "anomaly detection"}


def announcement(objective: Objective, resumed: int, command: str | None) -> str:
    recipe = objective.problem.recipe
    searched = ", ".join(recipe.searched + [f"{recipe.rounds} (by early stopping)"] * bool(recipe.rounds))
    model, fixed = type(recipe.model).__name__, _settings(recipe.fixed)
    if objective.lineup.is_choice:
        model, searched = ", ".join(objective.problems), "which model, and each one's own parameters"
        each = ((label, _settings(problem.recipe.fixed)) for label, problem in objective.problems.items())
        fixed = "; ".join(f"{label}: {own}" for label, own in each if own)
    if objective.overrides("suggest"):
        searched = f"what {type(objective).__name__}.suggest draws"
    return (
        f"Tuning {model} for {' and '.join(_goal_names(objective))}"
        f"{f', resuming after trial {resumed}' if resumed else ''}. "
        f"Fixed: {fixed or 'nothing'}. Searched: {searched or 'nothing'}."
        f"{f' Watch it with: {command}' if command else ''}"
    )


def summary(objective: Objective, study: optuna.Study, outcome: Outcome, board: pd.DataFrame) -> Page:
    """`objective` is the winner's, and `board` the leaderboard."""
    problem, best = objective.problem, outcome.best
    trials = [trial for trial in study.get_trials(deepcopy=False) if records.counts(trial)]
    request = problem.request
    task = _TASKS.get(request.task, request.task)
    task += f" (inferred: {request.task_reason})" if request.task_reason else ""
    scaler = getattr(outcome.fitted.estimator, "scaler", None)
    prepared = "; they assume the preparation in best_estimator_" if problem.schema else ""
    prepared += f", with the {scaler!r} scaler" if scaler and prepared else ""
    edges = "; ".join(diagnosis.edges(best))
    rows = [
        *_scores(objective, trials, outcome),
        ("Families", _families(board) if len(objective.problems) > 1 else ""),
        ("Front", _front(objective, study, best) if objective.exam.goals.several else ""),
        ("Parameters", (_settings(outcome.params) or "none") + prepared),
        ("Fixed", _settings(problem.recipe.fixed)),
        (MATTERED, ""),
        ("At an edge", edges and f"{edges}. A wider range in space= may do better"),
        ("Trials", f"{_states(trials)} in {outcome.search_seconds:.1f} s; ended by {outcome.ended_by}"),
        *(("Failed", f"{count(n, 'trial')}: {cause}") for cause, n in _causes(trials).most_common(3)),
        ("Final fit", _final_fit(problem, outcome)),
        ("Dashboard", outcome.command or "search.save_study('study.log'), then: optuna-dashboard study.log"),
        *(("Note", note) for note in _notes(objective, outcome, trials, board)),
    ]
    return Page(f"{type(outcome.fitted.estimator.model_).__name__} tuned for {task}", rows)


def _scores(objective: Objective, trials: list[FrozenTrial], outcome: Outcome) -> Iterator[tuple[str, str]]:
    exam, problem, best = objective.exam, objective.problem, outcome.best
    name = exam.goals.main_score(_goal_names(objective))
    score, proxy = exam.goals.main_score(best.values), " (a proxy)" * exam.is_proxy
    yield "Score", f"{name}{proxy}, higher is better, on {problem.plan.description}"
    which = f"trial {best.number}{', the untuned model' * records.is_untuned(best)}"
    yield "Best", f"{_spread(score, best)} ({which}); it was selected, so it is optimistic"
    if (blended := outcome.blended) is not None:
        yield "Blend", f"{number(blended.score, 5)}, also optimistic, from {_members(objective, blended)}"
    if outcome.test_score is not None and exam.plan.test_rows is not None:
        rows = count(len(exam.plan.test_rows), "row")
        yield (
            "Test",
            f"{number(outcome.test_score, 5)} on {rows} that no fit saw{', for the blend' * bool(blended)}",
        )
    own = (trial for trial in trials if records.is_of(trial, problem.label))
    yield "Untuned", _untuned(objective, next(filter(records.is_untuned, own), None), best)
    if constants := diagnosis.constant_scores(objective):
        constant = float(np.mean(constants))
        yield "Constant", f"{_spread(constant, constants)}, for a predictor that ignores X"
        if (training := outcome.fitted.train_score) is not None:
            verdict = diagnosis.verdict(training, score, constant)
            yield "Training", f"{number(training, 5)} on its own rows; {verdict}"


def _members(objective: Objective, blended: Blended) -> str:
    by_label: dict[str, dict[int, float]] = {}
    for trial, weight in blended.shares:
        by_label.setdefault(objective.at(trial.user_attrs).problem.label, {})[trial.number] = weight
    return ", ".join(
        f"{sum(own.values()):.0%} {label} (trial{'s' * (len(own) > 1)} {some(own)})"
        for label, own in by_label.items()
    )


def _goal_names(objective: Objective) -> list[str]:
    goals = objective.exam.goals
    own = f"{type(objective).__name__}.score" if objective.overrides("score") else None
    return [
        own if own and goal is goals.scorings[0] else name
        for goal, name in zip(goals.each, goals.names, strict=True)
    ]


def _families(board: pd.DataFrame) -> str:
    return ", ".join(
        f"{row.family} {'no score' if np.isnan(row.tuned_score) else number(row.tuned_score, 4)} "
        f"({count(row.trials, 'trial')})"
        for row in board.itertuples()
    )


def _front(objective: Objective, study: optuna.Study, best: FrozenTrial) -> str:
    names = objective.exam.goals.names
    values = ", ".join(f"{name} {number(v, 4)}" for name, v in zip(names, best.values, strict=True))
    return f"{count(len(study.best_trials), 'trial')} in pareto_front_; the best on {names[0]} has {values}"


def _settings(params: Mapping[str, Any]) -> str:
    shown = (
        number(value, 4) if isinstance(value, float) and value % 1 else describe(value)
        for value in params.values()
    )
    return ", ".join(f"{name}={textwrap.shorten(text, 80)}" for name, text in zip(params, shown, strict=True))


def _spread(score: float, folds: FrozenTrial | Sequence[float]) -> str:
    scores = folds.user_attrs.get(records.FOLD_SCORES, []) if isinstance(folds, FrozenTrial) else folds
    return number(score, 5) + (f" ± {number(float(np.std(scores)), 2)} over folds" if len(scores) > 1 else "")


def _untuned(objective: Objective, untuned: FrozenTrial | None, best: FrozenTrial) -> str:
    if untuned is not None and not untuned.values and untuned.user_attrs.get(records.FOLD_SCORES):
        return f"{_spread(np.mean(untuned.user_attrs[records.FOLD_SCORES]), untuned)}; it could not win"
    if untuned is None or not untuned.values:
        slow = untuned is not None and untuned.user_attrs.get(records.TOO_SLOW)
        return (
            "no score: it was too slow for the time limit"
            if slow
            else "no score: it failed"
            if untuned
            else "not tried"
        )
    if untuned.number == best.number:
        return "no other trial beat it"
    outside = "; it lies outside the given space, so it could not win" * bool(
        untuned.user_attrs.get(records.OUTSIDE)
    )
    before, after = (objective.exam.goals.main_score(trial.values) for trial in (untuned, best))
    return f"{_spread(before, untuned)}; the gain is {number(after - before, 3)}{outside}"


def _states(trials: list[FrozenTrial]) -> str:
    pruned = [t for t in trials if t.state == TrialState.PRUNED and not t.user_attrs.get(records.OUTSIDE)]
    slow = sum(records.TOO_SLOW in t.user_attrs for t in pruned)
    parts = {"pruned": len(pruned) - slow, "too slow": slow, "failed": sum(map(records.failed, trials))}
    detail = ", ".join(f"{n} {state}" for state, n in parts.items() if n)
    return f"{len(trials):,}" + (f" ({detail})" if detail else "")


def _causes(trials: list[FrozenTrial]) -> Counter[str]:
    causes = (
        trial.user_attrs.get(records.FAILURE, "no cause was stored")
        for trial in trials
        if records.failed(trial)
    )
    return Counter(textwrap.shorten(cause, 200) for cause in causes)


def _final_fit(problem: Problem, outcome: Outcome) -> str:
    rows = count(len(problem.plan.rows), "row")
    if outcome.shortfall:
        rows = f"a sample of {len(outcome.fitted.rows):,} of the {rows} ({outcome.shortfall})"
    parts = [f"{rows} in {outcome.total_seconds - outcome.search_seconds:.1f} s"]
    parts.append(f"a trial's folds trained on up to {problem.plan.train_rows:,}")
    if outcome.resumed:
        parts.append("the trial's network was trained further, not anew")
    if getattr(outcome.fitted.estimator.model_, "cut_short_", False):
        parts.append("its training was shortened to fit the time")
    if (fitted_rows := getattr(outcome.fitted.estimator, "n_fitted_rows_", None)) is not None:
        parts.append(f"the detector learned from {fitted_rows:,} of them")
    if outcome.changes:
        new = _settings({name: value for name, (_, value) in outcome.changes.items()})
        old = _settings({name: value for name, (value, _) in outcome.changes.items() if value is not None})
        parts.append(f"to suit the time it has {new}, where the trial had {old or 'the default'}")
    if outcome.fitted.cut_at is not None:
        parts.append("the timeout stopped it at that round")
    return "; ".join(parts)


def _notes(
    objective: Objective, outcome: Outcome, trials: list[FrozenTrial], board: pd.DataFrame
) -> Iterator[str]:
    problem, lineup = objective.problem, objective.lineup
    yield from objective.exam.notes(outcome.fitted.estimator)
    for why in dict.fromkeys(lineup.left_out.values()):
        yield f"Left out: {some((name for name, own in lineup.left_out.items() if own == why), 9)}, as {why}."
    if untried := [label for label in objective.problems if label not in set(board.family)]:
        yield f"The budget allowed no trial of {some(untried, 9)}."
    for label, each in objective.problems.items():
        if each.plan.splits is not each.splits and label not in untried:
            yield f"{label} trained on a sample of {each.plan.train_rows:,} rows of each fold."
    if all(map(records.is_untuned, trials)):
        yield "Only the untuned model was tried. Raise n_trials or timeout to tune it."
    yield from problem.schema.notes() if problem.schema else ()
    if outcome.fitted.estimator.calibrate:
        yield "The scorer needs probabilities, so the model's margins are calibrated."
    if np.any(getattr(outcome.fitted.estimator.target_, "scale_", 1.0) != 1.0):
        yield "The model is fitted on the standardised target; predictions are in the target's own unit."
    if problem.scoring.mode == "pooled":
        yield "The score is undefined on some folds, so the predictions of all folds are scored together."
    if problem.classes is not None:
        validated = problem.data.y[np.concatenate([valid for _, valid in problem.plan.splits])]
        if unscored := int((~np.isin(problem.classes, validated)).sum()):
            yield f"The score ignores {unscored} of the {len(problem.classes)} classes: no fold has them."
    groups = problem.data.groups
    if groups is not None and any(
        np.isin(groups[valid], groups[train]).any() for train, valid in problem.plan.splits
    ):
        yield "The given cv puts rows of one group on both sides of a split, which can flatter the score."
    yield from outcome.notes
    for _, message in outcome.fitted.warnings:
        yield f"The final fit warned: {textwrap.shorten(message, 200)}"
