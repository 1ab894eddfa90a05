"""From the best trials to the deployed model: refit, blend, then fit the output steps."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import native_threads
from optuna_zoo.model.output.base import OutOfFold, fit_output_steps
from optuna_zoo.model.training_rows import remember_rows
from optuna_zoo.objectives import records
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.search.context import Context
from optuna_zoo.search.finishing.blending import Blender
from optuna_zoo.search.finishing.final_fit import FinalFit
from optuna_zoo.search.finishing.limits import WithinLimits


def finished(context: Context, outcome: Outcome, interrupted: bool) -> Outcome:
    """`outcome` with its model. Under `final_rows="all"`, one is fitted to test, and one to deploy."""
    task, first = context.problem.task, FinalFit(context, interrupted, for_the_test=True)
    tested = _deployed(context, outcome, first)
    assert tested.estimator is not None
    if task.plan.test_rows is None:
        return tested
    with no_warnings(), native_threads(context.executor.threads):
        scores = context.evaluator.test_scores(tested.estimator)
    if context.problem.fits_test_rows:
        costs = context.costs  # Its workloads kept time for both fits.
        costs.workloads = {
            label: replace(own, refit_fits=task.refit_fits) for label, own in costs.workloads.items()
        }
        try:
            outcome = replace(outcome, best=tested.best, eligible=tested.eligible, oof=tested.oof)
            tested = _deployed(context, outcome, FinalFit(context, first.interrupted), substitutes=False)
        except RuntimeError as error:
            note = f"The model has not seen the test rows, in spite of final_rows='all'. {error}"
            tested = replace(tested, notes=[*tested.notes, note])
    return replace(tested, test_score=scores[task.scoring.name], test_scores=scores)


def _deployed(context: Context, outcome: Outcome, final_fit: FinalFit, substitutes: bool = True) -> Outcome:
    if context.blends and not final_fit.interrupted:
        blender = Blender(context, final_fit)
        final, blended = blender.run(outcome.best)
        outcome = replace(outcome, final=final, blended=blended, notes=outcome.notes + blender.notes)
    else:
        context.executor.end_trials()
        outcome = replace(outcome, final=final_fit.run(outcome.best))
    return WithinLimits(context, final_fit, partial(_finish, context)).run(outcome, substitutes)


def _finish(context: Context, outcome: Outcome) -> Outcome:
    with no_warnings(), native_threads(context.executor.threads):
        return _with_output_steps(context, outcome)


def _with_output_steps(context: Context, outcome: Outcome) -> Outcome:
    task, final, blended = context.problem.task, outcome.final, outcome.blended
    assert final is not None and outcome.estimator is not None
    fitted, cut = final.fitted, outcome.best.user_attrs.get(records.THRESHOLD)
    task.decision.deploy(fitted.estimator, cut)
    oof = OutOfFold(task.data, outcome.oof, task.classes)
    if blended is not None:
        task.decision.deploy(blended.estimator, None)
        oof = replace(oof, folds=context.out_of_fold(blended.answers), blended=len(blended.shares) > 1)
    elif outcome.candidate.spec.losses == [task.scoring.loss]:
        # A model that is trained on the score's own loss errs by overfitting, which falls as the rows grow.
        fold_rows = fmean(len(train) for train, _ in outcome.splits)
        oof = replace(oof, lasting=min(fold_rows / len(fitted.rows), 1.0))
    notes = fit_output_steps(outcome.estimator, task.output_steps(), oof)
    remember_rows(outcome.estimator, task.data, outcome.final_rows)
    if cut is not None and fitted.train_score is not None:
        # The fit scored its own rows before it had the cut that the trial was scored with.
        fitted = replace(fitted, train_score=context.evaluator.train_score(fitted.estimator, fitted.rows))
    return replace(outcome, final=replace(final, fitted=fitted), notes=[*outcome.notes, *notes])
