"""From the best trial to the model that is deployed, and its scores on the test rows."""

from dataclasses import replace
from statistics import fmean

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import native_threads
from optuna_zoo.evaluation.refit import _train_score
from optuna_zoo.objectives import records
from optuna_zoo.problem.losses import cover_quantile
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.search.blending import Blender
from optuna_zoo.search.context import Context
from optuna_zoo.search.final_fit import FinalFit


def finished(context: Context, outcome: Outcome, interrupted: bool) -> Outcome:
    """`outcome` with its model. Under `final_rows="all"`, one is fitted to test, and one to deploy."""
    objective = context.objective
    task = objective.problem.task
    first = FinalFit(context, interrupted, for_the_test=True)
    tested = _fitted(context, outcome, first)
    assert tested.estimator is not None
    if task.plan.test_rows is None:
        return tested
    with no_warnings(), native_threads(objective.threads):
        scores = objective.evaluator.test_scores(tested.estimator)
        scores[task.scoring.name] = objective.test_score(tested.estimator)
    if task.fits_test_rows:
        costs = context.costs  # Its workloads kept time for both fits.
        costs.workloads = {
            label: replace(own, refit_fits=task.refit_fits) for label, own in costs.workloads.items()
        }
        try:
            tested = _fitted(context, outcome, FinalFit(context, first.interrupted))
        except RuntimeError as error:
            note = f"The model has not seen the test rows, in spite of final_rows='all'. {error}"
            tested = replace(tested, notes=[*tested.notes, note])
    return replace(tested, test_score=scores[task.scoring.name], test_scores=scores)


def _fitted(context: Context, outcome: Outcome, final_fit: FinalFit) -> Outcome:
    objective, best = context.objective, outcome.best
    if context.blends and not final_fit.interrupted:
        blender = Blender(context, final_fit)
        final, blended = blender.run(best)
        outcome = replace(outcome, final=final, blended=blended, notes=outcome.notes + blender.notes)
    else:
        context.executor.end_trials()
        outcome = replace(outcome, final=final_fit.run(best))
    assert outcome.final is not None and outcome.estimator is not None
    task = objective.problem.task
    with no_warnings(), native_threads(objective.threads):
        task.decision.deploy(outcome.final.fitted.estimator, best.user_attrs.get(records.THRESHOLD))
        oof = outcome.oof
        if outcome.blended is not None:
            rows = (valid for _, valid in objective.splits)
            oof = list(zip(rows, outcome.blended.answers, strict=False))
        task.finish(outcome.estimator, oof or None)
        final = outcome.final
        if records.THRESHOLD in best.user_attrs and final.fitted.train_score is not None:
            # The fit scored its own rows before it had the cut that the trial was scored with.
            score = _train_score(objective.evaluator, final.fitted)
            final = replace(final, fitted=replace(final.fitted, train_score=score))
    notes = cover_quantile(outcome.estimator, task.scoring, task.data, oof, _lasting_miss(outcome))
    return replace(outcome, final=final, notes=[*outcome.notes, *notes])


def _lasting_miss(outcome: Outcome) -> float:
    """A model of the quantile itself misses it by overfitting, which falls as the rows grow."""
    has_the_loss = outcome.candidate.spec.losses == [outcome.objective.problem.task.scoring.loss]
    if outcome.final is None or outcome.blended is not None or not has_the_loss:
        return 1.0
    fold_rows = fmean(len(train) for train, _ in outcome.objective.splits)
    return min(fold_rows / len(outcome.final.fitted.rows), 1.0)
