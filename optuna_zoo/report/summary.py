"""What `tune` prints before the search, and what `print(search)` shows after it."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._text import count, number, some
from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.skew import SkewedTarget
from optuna_zoo.data.splits import SAMPLED
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.families import PREPARATION
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.objectives import records
from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.problem.problem import Problem
from optuna_zoo.report import diagnosis, tables
from optuna_zoo.report.evidence import Evidence
from optuna_zoo.report.headline import GAIN, PROGRESS, SCORE, Headline, Progress
from optuna_zoo.report.outcome import Blended, Outcome
from optuna_zoo.report.page import BREAK, Page
from optuna_zoo.scoring.goals import Goals
from optuna_zoo.space.labels import describe, same

MATTERED = "Mattered"  # This row is filled in when the page is shown, since it takes a moment.
_KINDS = {
    "number": "numeric",
    "category": "categorical",
    "date": "date",
    "text": "text",
    "ignore": "left out",
}
_THE_GAIN = "; the gain is"


def announcement(problem: Problem, overrides: Overrides, resumed: int, command: str | None) -> str:
    lead = problem.lead
    searched = list(lead.model_space.searched)
    if lead.trainer.chooses:
        searched.append(f"{lead.trainer.chooses} (by early stopping)")
    model, fixed = type(lead.builder.model).__name__, _settings(lead.model_space.fixed)
    if problem.models.is_choice:
        model, searched = ", ".join(problem.candidates), ["which model, and each one's own parameters"]
        each = ((label, _settings(own.model_space.fixed)) for label, own in problem.candidates.items())
        fixed = "; ".join(f"{label}: {own}" for label, own in each if own)
    if overrides.suggest:
        searched = [f"what {overrides.owner.__name__}.suggest draws"]
    opening = (
        f"Tuning {model} for {' and '.join(_goal_names(problem.task.goals, overrides))}"
        f"{f', resuming after trial {resumed}' if resumed else ''}. "
        f"Fixed: {fixed or 'nothing'}. Searched: {', '.join(searched) or 'nothing'}."
    )
    lines = textwrap.wrap(
        opening, 100, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )
    return "\n".join([*lines, f"Watch it with: {command}"] if command else lines)


def summary(
    outcome: Outcome, trials: Sequence[FrozenTrial], params: ReadOnlyParams, board: pd.DataFrame
) -> tuple[Page, Headline]:
    """The page, and what completes it. `params` are the winner's, and `board` is the leaderboard."""
    problem, candidate, best = outcome.problem, outcome.candidate, outcome.best
    task, trials = problem.task, [trial for trial in trials if records.counts(trial)]
    prepared = "; they assume the preparation in best_estimator_" if candidate.preparation.schema else ""
    off = {name for name, value in candidate.untuned.params.items() if same(value, 0.0)}
    edges = "; ".join(diagnosis.edges(best, off - candidate.model_space.user_nodes.keys()))
    untuned, constants = _untuned_trial(outcome, trials), diagnosis.constant_scores(task, outcome.splits)
    scores = dict(_scores(outcome, untuned, constants))
    rows = [
        *((label, "") for label in (SCORE, GAIN, PROGRESS)),
        ("Columns", _columns(candidate.preparation.schema)),
        *(("Note", note) for note in _notes(outcome, trials, board)),
        BREAK,
        *scores.items(),
        ("Families", _families(board, problem) if len(problem.candidates) > 1 else ""),
        ("Front", _front(outcome) if task.goals.several else ""),
        ("Trials", f"{_states(trials)} in {outcome.search_seconds:.1f} s; ended by {outcome.ended_by}"),
        *(("Failed", f"{count(n, 'trial')}: {cause}") for cause, n in _causes(trials).most_common(3)),
        ("Final fit", _final_fit(outcome)),
        ("Seed", "" if outcome.is_seeded else f"random_state={task.seed}, drawn since none was given"),
        ("Study", outcome.study.study_name if outcome.command else ""),  # A storage may hold many.
        ("Dashboard", outcome.command or "search.save_study('study.log'), then: optuna-dashboard study.log"),
        (MATTERED, ""),
        ("At an edge", edges and f"{edges}. A wider range in space= may do better"),
        ("Fixed", _settings(candidate.model_space.fixed)),
        ("Preparation", _settings(outcome.config_of(best).preparation).replace(PREPARATION, "")),
        ("Parameters", (_settings(params) or "none") + prepared),
    ]
    # On noise, neither the gain from tuning nor any advice on the model means anything.
    own_rows = scores.get("Training", "").partition(";")[0]
    on_noise = {
        MATTERED: "",
        "At an edge": "",
        "Untuned": scores["Untuned"].partition(_THE_GAIN)[0],
        "Training": own_rows and f"{own_rows}; on new rows it is no better than a constant",
    }
    name = task.goals.main_score(_goal_names(task.goals, outcome.overrides))
    family = untuned.user_attrs.get(records.FAMILY) if untuned and len(problem.candidates) > 1 else None
    headline = Headline(
        evidence=Evidence.of(
            outcome, len(trials), untuned if untuned and untuned.values else None, constants
        ),
        progress=Progress.of(outcome, trials),
        name=f"{name}{' (a proxy)' if task.is_proxy else ''}",
        where=_scored_rows(outcome, len(trials)),
        untuned=f"the untuned {family or 'model'}",
        on_noise=on_noise,
    )
    return Page(_title(outcome), rows), headline


def _title(outcome: Outcome) -> str:
    problem, candidate, task = outcome.problem, outcome.candidate, outcome.problem.task
    name = type(outcome.final.fitted.estimator.model_ if outcome.final else candidate.builder.model).__name__
    if outcome.blended is not None:
        members = sorted(outcome.blended.shares, key=lambda member: -member[1])
        *most, last = dict.fromkeys(problem.candidate_of(trial.user_attrs).label for trial, _ in members)
        name = f"Blend of {', '.join(most)} and {last}" if most else f"Blend of {last} models"
    reason = f" (inferred: {candidate.spec.task_reason})" if candidate.spec.task_reason else ""
    return f"{name} tuned for {task.title or task.name}{reason}"


def _scored_rows(outcome: Outcome, trials: int) -> str:
    """The rows that the score to report is on."""
    rows = outcome.problem.task.plan.test_rows
    if outcome.test_score is None or rows is None:
        return _splits(outcome) + ("; it was selected there, so it is optimistic" if trials > 1 else "")
    return count(len(rows), "test row")


def _columns(schema: Schema | None) -> str:
    """How the table was read. The notes say more about text, dates and what was left out."""
    if schema is None:
        return ""
    by_kind: dict[str, list[object]] = {}
    for name, kind in schema.kinds.items():
        by_kind.setdefault(kind, []).append(name)
    return "; ".join(
        (count(len(names), word) if kind == "date" else f"{len(names):,} {word}")
        + (f" ({some(names)})" if kind == "category" else "")
        for kind, word in _KINDS.items()
        if (names := by_kind.get(kind))
    )


def _untuned_trial(outcome: Outcome, trials: list[FrozenTrial]) -> FrozenTrial | None:
    """That of the winner's family, or else of the first family."""
    untuned = {trial.user_attrs.get(records.FAMILY): trial for trial in trials if records.is_untuned(trial)}
    return untuned.get(outcome.best.user_attrs.get(records.FAMILY)) or untuned.get(outcome.problem.lead.label)


def _scores(
    outcome: Outcome, untuned: FrozenTrial | None, constants: list[float]
) -> Iterator[tuple[str, str]]:
    problem, best, blended = outcome.problem, outcome.best, outcome.blended
    task = problem.task
    score, where = task.goals.main_score(best.values), ""
    if outcome.test_score is not None and task.plan.test_rows is not None:
        rows, whose = count(len(task.plan.test_rows), "row"), ", for the blend" if blended else ""
        saw = "the tested model never saw" if problem.fits_test_rows else "no fit saw"
        scores = (outcome.test_scores or {}).items()
        others = "".join(f"; {key} {number(value, 5)}" for key, value in scores if key != task.scoring.name)
        yield "Test", f"{number(outcome.test_score, 5)} on {rows} that {saw}{whose}{others}"
        where = f", on {_splits(outcome)}"
    which = f"trial {best.number}{', the untuned model' if records.is_untuned(best) else ''}"
    yield "Best", f"{_spread(score, best)} ({which}){where}; it was selected, so it is optimistic"
    if blended is not None:
        own_score = "" if blended.score is None else f"{number(blended.score, 5)}, also optimistic, from "
        yield "Blend", own_score + _members(problem, blended)
    reported = best.user_attrs.get(records.REPORTED, {})
    also = (
        f"{key} {number(float(np.mean(reported[key])), 5)}" for key in task.goals.reported if key in reported
    )
    yield "Also", "; ".join(also)
    family = untuned.user_attrs.get(records.FAMILY) if untuned else None
    whose = "" if family in (None, best.user_attrs.get(records.FAMILY)) else f"{family}: "
    yield "Untuned", whose + _untuned(task.goals, untuned, best)
    if constants:
        constant = float(np.mean(constants))
        yield "Constant", f"{_spread(constant, constants)}, for a predictor that ignores X"
        if outcome.final:
            yield "Training", diagnosis.training_row(task, outcome.final.fitted, score, constant)


def _splits(outcome: Outcome) -> str:
    plan = outcome.problem.task.plan
    text = plan.description
    if len(outcome.splits) < len(plan.splits):
        text = f"the first {len(outcome.splits)} of {text}"
    if outcome.validation_rows < plan.train_rows:
        text = f"{text.partition(SAMPLED)[0]}{SAMPLED} {outcome.validation_rows:,} training rows"
    return text if text == plan.description else f"{text}, to fit the time limit"


def _members(problem: Problem, blended: Blended) -> str:
    by_label: dict[str, dict[int, float]] = {}
    for trial, weight in blended.shares:
        by_label.setdefault(problem.candidate_of(trial.user_attrs).label, {})[trial.number] = weight
    return ", ".join(
        f"{sum(own.values()):.0%} {label} ({'trials' if len(own) > 1 else 'trial'} {some(own, 10)})"
        for label, own in by_label.items()
    )


def _goal_names(goals: Goals, overrides: Overrides) -> list[str]:
    own = f"{overrides.owner.__name__}.score" if overrides.score else None
    return [
        own if own and goal is goals.scorings[0] else name
        for goal, name in zip(goals.each, goals.names, strict=True)
    ]


def _families(board: pd.DataFrame, problem: Problem) -> str:
    none = "no score within the limits" if problem.task.options.limits else "no score"
    return ", ".join(
        f"{row.family} {none if np.isnan(row.tuned_score) else number(row.tuned_score, 4)} "
        f"({count(row.trials, 'trial')})"
        for row in board.itertuples()
    )


def _front(outcome: Outcome) -> str:
    names = outcome.problem.task.goals.names
    values = ", ".join(f"{name} {number(v, 4)}" for name, v in zip(names, outcome.best.values, strict=True))
    return (
        f"{count(len(tables.front(outcome)), 'trial')} in pareto_front_; the best on {names[0]} has {values}"
    )


def _settings(params: ReadOnlyParams) -> str:
    shown = (
        number(value, 4) if isinstance(value, float) and value % 1 else describe(value)
        for value in params.values()
    )
    return ", ".join(f"{name}={textwrap.shorten(text, 80)}" for name, text in zip(params, shown, strict=True))


def _spread(score: float, folds: FrozenTrial | Sequence[float]) -> str:
    scores = folds.user_attrs.get(records.FOLD_SCORES, []) if isinstance(folds, FrozenTrial) else folds
    if len(scores) < 2:
        return number(score, 5)
    alike = np.allclose(scores, scores[0], rtol=1e-12, atol=0)  # They differ by rounding alone.
    return f"{number(score, 5)} ± {number(0.0 if alike else float(np.std(scores)), 2)} over folds"


def _untuned(goals: Goals, untuned: FrozenTrial | None, best: FrozenTrial) -> str:
    if untuned is not None and not untuned.values and untuned.user_attrs.get(records.FOLD_SCORES):
        return f"{_spread(np.mean(untuned.user_attrs[records.FOLD_SCORES]), untuned)}; it could not win"
    if untuned is None:
        return "not tried"
    if not untuned.values:
        slow = untuned.user_attrs.get(records.TOO_SLOW)
        return "no score: it was too slow for the time limit" if slow else "no score: it failed"
    if untuned.number == best.number:
        return "no other trial beat it"
    outside = ""
    if untuned.user_attrs.get(records.OUTSIDE):
        outside = "; it lies outside the given space, so it could not win"
    elif records.broken_constraints(untuned):
        outside = "; it breaks a constraint, so it could not win"
    before, after = (goals.main_score(trial.values) for trial in (untuned, best))
    return f"{_spread(before, untuned)}{_THE_GAIN} {number(after - before, 3)}{outside}"


def _states(trials: list[FrozenTrial]) -> str:
    pruned = [t for t in trials if t.state == TrialState.PRUNED and not t.user_attrs.get(records.OUTSIDE)]
    slow = sum(records.TOO_SLOW in t.user_attrs for t in pruned)
    parts = {"pruned": len(pruned) - slow, "too slow": slow, "failed": sum(map(records.failed, trials))}
    parts["infeasible"] = sum(bool(t.values and records.broken_constraints(t)) for t in trials)
    detail = ", ".join(f"{n} {state}" for state, n in parts.items() if n)
    return f"{len(trials):,}" + (f" ({detail})" if detail else "")


def _causes(trials: list[FrozenTrial]) -> Counter[str]:
    causes = (
        trial.user_attrs.get(records.FAILURE, "no cause was stored")
        for trial in trials
        if records.failed(trial)
    )
    return Counter(textwrap.shorten(cause, 200) for cause in causes)


def _final_fit(outcome: Outcome) -> str:
    final, label = outcome.final, outcome.candidate.label
    if final is None:
        return "none, since refit=False"
    seconds, total = outcome.budget.elapsed - outcome.search_seconds, len(outcome.problem.final_rows)
    fitted, rows = final.fitted, count(total, "row")
    if final.of_a_fold and outcome.blended:
        return f"the blend averages {count(outcome.blended.models, 'model')}, kept from the trials' folds"
    if final.shortfall:
        rows = f"a sample of {len(fitted.rows):,} of the {rows} ({final.shortfall})"
    parts = [
        f"{rows} in {seconds:.1f} s",
        f"a trial's folds trained on up to {outcome.train_rows[label]:,}",
    ]
    if fitted.extended:
        parts.append("the trial's network was trained further, not anew")
    parts += outcome.candidate.trainer.notes(fitted.estimator)
    if (fitted_rows := getattr(fitted.estimator, "n_fitted_rows_", None)) is not None:
        parts.append(f"the detector learned from {fitted_rows:,} of them")
    if outcome.changes:
        tried = outcome.config_of(outcome.best).model
        new = _settings(outcome.changes)
        old = _settings({name: tried[name] for name in outcome.changes if name in tried})
        parts.append(f"to suit the time it has {new}, where the trial had {old or 'the default'}")
    if fitted.cut:
        parts.append("the timeout stopped it at that round")
    return "; ".join(parts)


def _notes(outcome: Outcome, trials: list[FrozenTrial], board: pd.DataFrame) -> Iterator[str]:
    problem, task, splits = outcome.problem, outcome.problem.task, outcome.splits
    schema, left_out = outcome.candidate.preparation.schema, problem.models.left_out
    yield from task.notes(outcome.estimator) if outcome.estimator is not None else ()
    for why in dict.fromkeys(left_out.values()):
        yield f"Left out: {some((name for name, own in left_out.items() if own == why), 9)}, as {why}."
    if untried := [label for label in problem.candidates if label not in set(board.family)]:
        yield f"The budget allowed no trial of {some(untried, 9)}."
    for label in (label for label in problem.candidates if label not in untried):
        if (rows := outcome.train_rows[label]) < max(len(train) for train, _ in splits):
            yield f"{label} trained on a sample of {rows:,} rows of each fold."
    if all(map(records.is_untuned, trials)) and not outcome.is_exhausted:
        yield "Only the untuned model was tried. Raise n_trials or timeout to tune it."
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if infeasible := [broken for broken in map(records.broken_constraints, complete) if broken]:
        names = some(sorted(set().union(*infeasible)))
        yield f"{count(len(infeasible), 'trial')} broke a constraint ({names}), and could not win."
    if outside := len(complete) - len(infeasible) - len(outcome.eligible):
        yield f"{count(outside, 'trial')} of an earlier space could not win."
    yield from schema.notes() if schema else ()
    if task.scoring.mode == "pooled":
        yield "The score is undefined on some folds, so the predictions of all folds are scored together."
    if task.classes is not None:
        validated = task.data.y[np.concatenate([valid for _, valid in splits])]
        if unscored := int((~np.isin(task.classes, validated)).sum()):
            yield f"The score ignores {unscored} of the {len(task.classes)} classes: no fold has them."
    if task.data.copies is not None:
        copies = int((task.data.copies != np.arange(len(task.data.copies))).sum())
        yield f"{copies:,} rows are copies of others. Copies are kept on one side of every split."
    if task.data.weight_unit != 1:
        yield f"The model gets the weights divided by {task.data.weight_unit:g}, which its parameters assume."
    groups = task.data.groups
    if groups is not None and any(np.isin(groups[valid], groups[train]).any() for train, valid in splits):
        yield "The given cv puts rows of one group on both sides of a split, which can flatter the score."
    yield from outcome.notes
    if outcome.final is not None:
        yield from _about_the_model(outcome.final.fitted)


def _about_the_model(fitted: Fitted) -> Iterator[str]:
    if fitted.estimator.calibrate:
        yield "The scorer needs probabilities, so the model's margins are calibrated."
    target = fitted.estimator.target_
    while isinstance(target, AdjustedTarget):
        target = target.target_
    own_unit = "predictions are in the target's own unit"
    if isinstance(target, SkewedTarget):
        curve = "log" if target.curve == "log" else "square root"
        yield f"The model is fitted on the {curve} of the target; {own_unit}."
    elif np.any(getattr(target, "scale_", 1.0) != 1.0):
        yield f"The model is fitted on the standardised target; {own_unit}."
    for _, message in fitted.warnings:
        yield f"The final fit warned: {textwrap.shorten(message, 200)}"
