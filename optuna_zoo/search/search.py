"""One search from start to end: find or make the study, run its trials, fit the winner."""

import contextlib
import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import optuna
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from optuna_zoo._quiet import no_optuna_logs
from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.evaluation import Deadline, Fidelity, TrialResult, TrialSpec
from optuna_zoo.evaluation.fold_store import FoldStore
from optuna_zoo.objectives import Objective, records
from optuna_zoo.problem.problem import FAMILY
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.report.summary import announcement
from optuna_zoo.samplers import MutationSampler
from optuna_zoo.samplers.branch import BranchSampler
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.family_selector import FamilySelector
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.intensifier import Intensifier
from optuna_zoo.scheduling.refit_planner import RefitPlanner
from optuna_zoo.scheduling.running_blend import RunningBlend
from optuna_zoo.scheduling.scheduler import Scheduler
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.search.answers import AnswerScorer
from optuna_zoo.search.context import Context
from optuna_zoo.search.executor import Executor
from optuna_zoo.search.fallback import fallback_for, needs_fallback
from optuna_zoo.search.finish import finished
from optuna_zoo.search.heartbeat import Heartbeat
from optuna_zoo.search.listeners import Callback, Callbacks, Listener, Listeners, LiveNote, ProgressBar
from optuna_zoo.search.loop import CTRL_C, SearchLoop, StoppableStudy
from optuna_zoo.search.opening import enqueue_opening
from optuna_zoo.search.study_store import Record, StudyStore
from optuna_zoo.workers.jobs import Unsendable

_SAME_SCORE = 1e-6  # Relative. Threads may add up in another order.


@dataclass(frozen=True)
class Search:
    """The options are `ZooSearchCV`'s.

    Attributes:
        command: Opens the study in the dashboard.
        raises: The first trial that fails ends the search with its error.
    """

    budget: Budget
    sampler: optuna.samplers.BaseSampler | None
    pruner: optuna.pruners.BasePruner
    callbacks: Sequence[Callback]
    first_trials: Sequence[ReadOnlyParams]
    n_jobs: int | None
    client: Any
    verbose: int
    ensemble: bool
    refit: bool
    command: str | None
    raises: bool = False

    def run(self, given: Objective, store: StudyStore, seed: int) -> Outcome:
        for params in self.first_trials:
            given.trials.read(params)  # Bad input fails before anything is stored.
        with contextlib.ExitStack() as stack:
            stack.enter_context(no_optuna_logs())
            notes: list[str] = []
            record = store.find()
            if record:
                context = self._context(stack, given, record.seed, record.default_folds)
            else:
                context = self._context(stack, given, seed, None)
            if record and record.is_old and not self._means_the_same(context, store, record):
                old, record = store.name, None
                store.leave_old_study()
                notes.append(
                    f"Scores have changed their meaning since {old!r} was stored, so {store.name!r} is new."
                )
                warnings.warn(notes[-1], stacklevel=4)
                context.executor.close()
                context = self._context(stack, given, seed, None)
            intensifier = Intensifier(self.budget, context.costs)
            if record is None:
                fidelities = intensifier.choose(lambda *probe: _probe(context, *probe))
                blends_folds = context.averages_folds(given.problem.lead.label)
                folds = intensifier.folds_for_blend(fidelities) if blends_folds else None
                record = store.create(
                    Record.of(seed, fidelities, folds), lambda study: self._enqueue(context, study)
                )
                if record.seed != seed or record.default_folds:  # The seed may be another process's.
                    context.executor.close()
                    context = self._context(stack, given, record.seed, record.default_folds)
            _resize(context, record)
            context.history.first = store.first_trial(record, self.budget.n_trials)

            study = self._study(context.objective, store)
            ended_by = self._loop(context, study, store, frozenset(intensifier.hanging)).run()
            if ended_by != CTRL_C and not self.first_trials and needs_fallback(context):
                return self._fall_back(context, study)
            best = self._winner(context, study, ended_by)
            return self._finish(context, best, ended_by, notes, study)

    def _context(
        self, stack: contextlib.ExitStack, given: Objective, seed: int, folds: int | None
    ) -> Context:
        objective, budget = given.for_search(seed, self.n_jobs, folds), self.budget
        # A pruner sees other trials part way, and so would make a search without a clock unrepeatable.
        peeks = not isinstance(self.pruner, optuna.pruners.NopPruner) and self.client is None
        one_by_one = objective.overrides("__call__") or (peeks and not budget.is_timed)
        may_stop = bool(self.callbacks) or budget.target_score is not None or self.sampler is not None
        executor = Executor(objective, budget, self.client, one_by_one, may_stop)
        stack.callback(executor.close)
        workloads = {label: Workload.of(objective, label) for label in objective.problem.candidates}
        costs = CostModel(workloads, budget.policy, executor.start_up)
        history = History(costs, objective.problem.task.goals.signs.tolist(), objective.trials.is_in_space)
        store = FoldStore(budget.policy.blend_candidates if self.ensemble else 1)
        return Context(objective, budget, executor, costs, history, store, self.ensemble and self.refit)

    def _means_the_same(self, context: Context, store: StudyStore, record: Record) -> bool:
        """Whether the best trial of a study in an earlier format still gets its score."""
        _resize(context, record)
        trials = store.load().get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if (best := max(trials, key=context.history.merit, default=None)) is None:
            return True
        result = context.evaluate_again(best, Deadline(deadline=self.budget.deadline(None)))
        main_score = context.objective.problem.task.goals.main_score
        return result is not None and math.isclose(
            main_score(result.values), main_score(best.values), rel_tol=_SAME_SCORE
        )

    def _selects(self, objective: Objective) -> bool:
        """Whether we choose each trial's model, rather than a sampler or a `suggest` of the user's."""
        return (
            len(objective.problem.candidates) > 1
            and self.sampler is None
            and not objective.overrides("suggest")
        )

    def _enqueue(self, context: Context, study: optuna.Study) -> None:
        objective = context.objective
        if self.sampler is not None:
            study.sampler = self.sampler
        given = [config for params in self.first_trials for config in objective.trials.read(params)]
        labels = [] if self._selects(objective) else list(objective.problem.candidates)
        enqueue_opening(objective, study, given, labels)

    def _study(self, objective: Objective, store: StudyStore) -> StoppableStudy:
        objective.trials.join(store.load().get_trials(deepcopy=False))
        seed = objective.problem.task.seed
        cost = records.fold_seconds if self.budget.is_timed else None  # Costs make a search unrepeatable.
        samplers = {
            label: MutationSampler(seed=seed, surrogate=None)
            if each.is_instant
            else MutationSampler(seed=seed, cost=cost)
            for label, each in objective.problem.candidates.items()
        }
        sampler = self.sampler or next(iter(samplers.values()))
        if self._selects(objective):
            root = objective.trials.names.get(FAMILY, FAMILY)
            sampler = BranchSampler(root, samplers, MutationSampler(seed=seed))
        return StoppableStudy(store.name, store.storage, sampler, self.pruner)

    def _loop(
        self, context: Context, study: StoppableStudy, store: StudyStore, hanging: frozenset[str]
    ) -> SearchLoop:
        def final_fit(trial: FrozenTrial) -> RefitPlanner | None:
            return context.planner(trial) if self.refit and not context.has_fold_models(trial) else None

        budget, costs, history = self.budget, context.costs, context.history
        listeners: list[Listener] = [Callbacks(self.callbacks)]
        if self.raises:
            listeners.append(Callbacks([context.objective.trials.raise_if_failed]))
        heartbeat = Heartbeat(study, store.storage) if store.is_shared else None
        if heartbeat:
            heartbeat.settle_dead_trials()
            self._enqueue(context, study)
            listeners.insert(0, heartbeat)
        history.update(study.get_trials(deepcopy=False))
        if self.verbose:
            print(announcement(context.objective, len(history.done), self.command), flush=True)
            listeners.append(ProgressBar(budget))
        selector = (
            FamilySelector(budget, costs, history, _running_blend(context))
            if self._selects(context.objective)
            else None
        )
        scheduler = Scheduler(budget, costs, history, final_fit, context.blends, hanging)
        if store.is_shared:
            title = f"Tuning {context.objective.problem.models.name}"
            listeners.append(LiveNote(study, budget, title, lambda: scheduler.deadline))
        opens = self.sampler is None and not context.objective.overrides("suggest")
        return SearchLoop(context, study, scheduler, Listeners(listeners), selector, heartbeat, opens)

    def _fall_back(self, context: Context, study: optuna.Study) -> Outcome:
        """A search of the fallback alone."""
        given = context.objective
        given.trials.raise_if_all_failed(study.get_trials(deepcopy=False))
        objective, budget = fallback_for(given, self.budget)
        search = Search(
            budget, None, optuna.pruners.NopPruner(), (), (), self.n_jobs, None, 0, False, self.refit, None
        )
        outcome = search.run(objective, StudyStore(objective, None, None, None), objective.problem.task.seed)
        note = (
            f"{self.budget.seconds:g} s were too short for {given.problem.models.name} to learn this table, "
            f"so this is a {type(objective.problem.lead.builder.model).__name__}. Raise timeout."
        )
        warnings.warn(note, stacklevel=5)
        return replace(outcome, notes=[note, *outcome.notes])

    def _winner(self, context: Context, study: optuna.Study, ended_by: str) -> FrozenTrial:
        history = context.history
        if history.best is None and ended_by == CTRL_C:
            raise KeyboardInterrupt
        used_up = len(history.done) >= self.budget.n_trials
        # The untuned model is a real winner if the others had no time, or there are no others to try.
        if history.best is None or (used_up and not history.exhausted):
            context.objective.trials.raise_if_all_failed(study.get_trials(deepcopy=False))
        if history.best is None and history.infeasible:
            raise RuntimeError(_none_is_feasible(history.infeasible, ended_by))
        if history.best is None:
            slow = any(trial.user_attrs.get(records.TOO_SLOW) for trial in history.done)
            advice = "Raise n_trials" if used_up and not slow else "Raise timeout"
            raise RuntimeError(
                f"The search was ended by {ended_by} before a trial inside its space had finished. {advice}."
            )
        return history.best

    def _finish(
        self, context: Context, best: FrozenTrial, ended_by: str, notes: list[str], study: optuna.Study
    ) -> Outcome:
        budget, objective, search_seconds = self.budget, context.objective, self.budget.elapsed
        interrupted = ended_by == CTRL_C
        if interrupted and self.verbose and self.refit:
            print("Fitting the best model so far. Press Ctrl-C again to give up.", file=sys.stderr)
        if best.number not in context.store.results and not interrupted:
            spare = budget.left - budget.policy.refit_margin * context.planner(best).seconds
            if spare > context.costs.of_trial(context.history.label(best), records.seconds_of(best)):
                context.evaluate_again(best, Deadline(spare))
        own = context.store.results.get(best.number, TrialResult()).oof_predictions
        rows = [valid for _, valid in objective.splits]
        outcome = Outcome(
            objective,
            study,
            list(context.history.complete.values()),
            best,
            list(zip(rows, own, strict=False)),
            None,
            None,
            ended_by,
            search_seconds,
            budget,
            self.command,
            notes,
        )
        if self.refit:
            outcome = finished(context, outcome, interrupted)
        return replace(outcome, notes=[*outcome.notes, *filter(None, [context.executor.note])])


def _none_is_feasible(trials: Sequence[FrozenTrial], ended_by: str) -> str:
    nearest = min(trials, key=lambda trial: sum(records.broken_constraints(trial).values()))
    broken = ", ".join(
        f"{name!r} at {value:g}" for name, value in records.broken_constraints(nearest).items()
    )
    return (
        f"No trial is feasible: the search was ended by {ended_by}, and every trial with a score broke a "
        f"constraint. The nearest is trial {nearest.number}, with {broken}, where 0 or less is needed. "
        "Loosen the constraints, change the space, or raise n_trials or timeout."
    )


def _running_blend(context: Context) -> RunningBlend | None:
    """A score of the user's own may be slow, or need more than answers, so it is left to the end."""
    objective = context.objective
    if not (context.blends and objective.problem.task.scoring.is_trusted) or objective.overrides("score"):
        return None
    return RunningBlend(AnswerScorer(objective), context.store.answers)


def _resize(context: Context, record: Record) -> None:
    objective = context.objective
    objective.fidelities = {label: record.fidelity(label, own) for label, own in objective.fidelities.items()}
    context.costs.fidelities = objective.fidelities


def _probe(
    context: Context, label: str, untuned: bool, fidelity: Fidelity, deadline: Deadline
) -> TrialResult:
    objective = context.objective
    candidate = objective.problem.candidates[label]
    params = candidate.untuned.params
    if not untuned and not objective.overrides("suggest"):
        space = candidate.model_space
        params = space.space.suggest(FixedTrial(next(iter(space.first_points), space.space.nearest({}))))
    config = objective.trials.config(
        objective.problem.naming(label) | params, params is candidate.untuned.params
    )
    try:
        return context.executor.evaluate(TrialSpec(config, fidelity, deadline)).result()
    except Unsendable:
        raise
    except Exception as error:
        return TrialResult(failure=error)
