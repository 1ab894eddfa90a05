"""Holds the deployed model to `limits`. A trial's figures are a forecast, so the model is measured."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

from optuna.trial import FrozenTrial

from optuna_zoo.evaluation import Deadline
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.objectives import records
from optuna_zoo.report.outcome import Final, Outcome
from optuna_zoo.scoring.footprint import Footprint, footprint, in_words, load
from optuna_zoo.search.context import Context
from optuna_zoo.search.finishing.final_fit import FinalFit

_MOST_OTHER_TRIALS = 3


class WithinLimits:
    """`finish` fits the output steps of an outcome's model."""

    def __init__(self, context: Context, final_fit: FinalFit, finish: Callable[[Outcome], Outcome]) -> None:
        self._context, self._final_fit, self._finish = context, final_fit, finish
        self._limits = context.problem.task.options.limits or {}
        self._broken: list[Footprint] = []

    def run(self, outcome: Outcome, substitutes: bool) -> Outcome:
        """Finish `outcome`. If it breaks a limit, a lesser model takes its place, given `substitutes`."""
        if not self._limits:
            return self._finish(outcome)
        for each in self._choices(outcome) if substitutes else [outcome]:
            each = self._finish(each)
            assert each.estimator is not None
            figures = footprint(each.estimator, self._context.problem.task.data.X, self._limits)
            if load(figures, self._limits) <= 1:
                return replace(each, notes=[*each.notes, f"The model has {in_words(figures, self._limits)}."])
            self._broken.append(figures)
        nearest = min(self._broken, key=lambda figures: load(figures, self._limits))
        raise RuntimeError(
            f"No model keeps to the limits after its final fit. The nearest has "
            f"{in_words(nearest, self._limits)}. Loosen the limits, or choose a smaller model."
        )

    def _choices(self, outcome: Outcome) -> Iterator[Outcome]:
        """From the best to the least. Each is asked for only when those before it have broken a limit."""
        yield outcome
        if outcome.blended is not None:
            outcome = replace(outcome, blended=None, notes=[*outcome.notes, self._note("The blend")])
            yield outcome
        for _ in range(_MOST_OTHER_TRIALS):
            # A smaller trial must make up for as much as this one's forecast was short.
            room = self._load(outcome.best) / load(self._broken[-1], self._limits)
            notes = [*outcome.notes, self._note(f"The final fit of trial {outcome.best.number}")]
            is_extended = outcome.final is not None and outcome.final.fitted.extended
            if not is_extended and (final := self._of_a_fold(outcome.best)) is not None:
                yield replace(outcome, final=final, notes=notes)
            eligible = [trial for trial in outcome.eligible if self._load(trial) < room]
            if not eligible:
                return
            try:
                outcome = self._with_best_of(eligible, replace(outcome, notes=notes))
            except RuntimeError:  # The time is up.
                return
            yield outcome

    def _note(self, subject: str) -> str:
        return f"{subject} was not deployed: it had {in_words(self._broken[-1], self._limits)}."

    def _load(self, trial: FrozenTrial) -> float:
        return load(records.footprint_of(trial, self._limits), self._limits)

    def _of_a_fold(self, trial: FrozenTrial) -> Final | None:
        """The trial's own model with the most rows. It needs no time, and it has earned the trial's score."""
        context = self._context
        if not context.store.has_models(trial.number):
            return None
        splits = context.evaluator.cache.splits(context.costs.fidelities[context.history.label(trial)])
        models = zip(context.store.results[trial.number].fold_models, splits, strict=True)
        model, (rows, _) = max(models, key=lambda pair: len(pair[1][0]))
        return Final(Fitted(copy.copy(model), rows), {}, "a fit on more rows broke the limits")

    def _with_best_of(self, eligible: list[FrozenTrial], outcome: Outcome) -> Outcome:
        context = self._context
        best = max(eligible, key=context.history.merit)
        final = self._final_fit.run(best)
        result = context.store.results.get(best.number)
        result = result or context.evaluate_again(best, Deadline(deadline=context.budget.end))
        oof = context.out_of_fold(result.oof_predictions if result else [])
        return replace(outcome, best=best, eligible=eligible, final=final, oof=oof)
