"""What `tune` prints before the search, and what `print(search)` shows after it."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo._text import count, number
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.jobs import Fitted
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.space.labels import describe


@dataclass(frozen=True)
class Outcome:
    """What happened outside the study. `changes` has the trial's value, then the final fit's."""

    best: FrozenTrial
    params: dict[str, Any]
    changes: dict[str, tuple[Any, Any]]
    fitted: Fitted
    shortfall: str | None
    ended_by: str
    search_seconds: float
    total_seconds: float
    notes: list[str]


def announcement(objective: Objective, resumed: int) -> str:
    recipe = objective.problem.recipe
    searched = ", ".join(recipe.searched + [f"{recipe.rounds} (by early stopping)"] * bool(recipe.rounds))
    if objective.overrides("suggest"):
        searched = f"what {type(objective).__name__}.suggest draws"
    return (
        f"Tuning {type(recipe.model).__name__} for {_score_name(objective)}"
        f"{f', resuming after trial {resumed}' if resumed else ''}. "
        f"Fixed: {_settings(recipe.fixed) or 'nothing'}. Searched: {searched or 'nothing'}."
    )


def summary(objective: Objective, study: optuna.Study, outcome: Outcome) -> str:
    problem, best = objective.problem, outcome.best
    trials = [trial for trial in study.get_trials(deepcopy=False) if records.counts(trial)]
    untuned = next(filter(records.is_untuned, trials), None)
    request, plan = problem.request, problem.plan
    task = request.task + (f" (inferred: {request.task_reason})" if request.task_reason else "")
    prepared = "; they assume the preparation in best_estimator_" if problem.schema else ""
    rows = [
        ("Score", f"{_score_name(objective)}, higher is better, on {plan.description}"),
        ("Best", f"{_score(best)} (trial {best.number}{', the untuned model' * records.is_untuned(best)})"),
        ("Untuned", _untuned(untuned, best)),
    ]
    if (test_score := outcome.fitted.test_score) is not None and plan.test_rows is not None:
        rows.append(
            (
                "Test",
                f"{number(test_score, 5)} on {count(len(plan.test_rows), 'row')} that no fit saw",
            )
        )
    rows += [
        ("Parameters", (_settings(outcome.params) or "none") + prepared),
        ("Fixed", _settings(problem.recipe.fixed)),
        ("Trials", f"{_states(trials)} in {outcome.search_seconds:.1f} s; ended by {outcome.ended_by}"),
        *(("Failed", f"{count(n, 'trial')}: {cause}") for cause, n in _causes(trials).most_common(3)),
        ("Final fit", _final_fit(problem, outcome)),
        *(("Note", note) for note in _notes(problem, outcome, trials)),
    ]
    title = f"{type(outcome.fitted.estimator.model_).__name__} tuned for {task}"
    lines = (
        textwrap.fill(
            text,
            100,
            initial_indent=f"  {label:<12}",
            subsequent_indent=" " * 14,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for label, text in rows
        if text
    )
    return "\n".join([title, *lines])


def _score_name(objective: Objective) -> str:
    return (
        f"{type(objective).__name__}.score"
        if objective.overrides("score")
        else objective.problem.scoring.name
    )


def _settings(params: Mapping[str, Any]) -> str:
    shown = (
        number(value, 4) if isinstance(value, float) and value % 1 else describe(value)
        for value in params.values()
    )
    return ", ".join(f"{name}={textwrap.shorten(text, 80)}" for name, text in zip(params, shown, strict=True))


def _score(trial: FrozenTrial) -> str:
    folds = trial.user_attrs.get(records.FOLD_SCORES, [])
    return f"{number(trial.values[0], 5)}" + (
        f" ± {number(np.std(folds), 2)} over folds" if len(folds) > 1 else ""
    )


def _untuned(untuned: FrozenTrial | None, best: FrozenTrial) -> str:
    if untuned is None or untuned.value is None:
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
    return f"{_score(untuned)}; the gain is {number(best.values[0] - untuned.value, 3)}{outside}"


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
    if outcome.changes:
        new = _settings({name: value for name, (_, value) in outcome.changes.items()})
        old = _settings({name: value for name, (value, _) in outcome.changes.items() if value is not None})
        parts.append(f"to suit the time it has {new}, where the trial had {old or 'the default'}")
    if outcome.fitted.cut_at is not None:
        parts.append("the timeout stopped it at that round")
    return "; ".join(parts)


def _notes(problem: Problem, outcome: Outcome, trials: list[FrozenTrial]) -> Iterator[str]:
    if all(map(records.is_untuned, trials)):
        yield "Only the untuned model was tried. Raise n_trials or timeout to tune it."
    yield from problem.schema.notes() if problem.schema else ()
    if outcome.fitted.estimator.calibrate:
        yield "The scorer needs probabilities, so the model's margins are calibrated."
    if getattr(outcome.fitted.estimator.target_, "scale_", 1.0) != 1.0:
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
