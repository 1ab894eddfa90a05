"""One search from start to end: find or make the study, run its trials, fit the winner."""

import contextlib
import math
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import optuna
from optuna.trial import FixedTrial, FrozenTrial, TrialState

from optuna_zoo._migration import studies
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
from optuna_zoo.scheduling.scheduler import Scheduler
from optuna_zoo.scoring.footprint import in_words
from optuna_zoo.search.context import Context
from optuna_zoo.search.executor import Executor
from optuna_zoo.search.fallback import Fallback, fallback_budget, needs_fallback
from optuna_zoo.search.finishing import finished
from optuna_zoo.search.heartbeat import Heartbeat
from optuna_zoo.search.listeners import Callback, Callbacks, Listener, Listeners, LiveNote, ProgressBar
from optuna_zoo.search.loop import CTRL_C, SearchLoop, StoppableStudy
from optuna_zoo.search.opening import Opening
from optuna_zoo.search.study_store import Record, StudyStore
from optuna_zoo.search.workloads import workload_of
from optuna_zoo.workers.jobs import Unsendable

_SAME_SCORE = 1e-6  # Relative. Threads may add up in another order.


@dataclass(frozen=True)
class Search:
    """The options mean what they do in `ZooSearchCV`.

    Attributes:
        command: Opens the study in the dashboard.
        raises: The first trial that fails ends the search with its error.
    """

    objective: Objective
    budget: Budget
    n_jobs: int | None = None
    refit: bool = True
    ensemble: bool = False
    sampler: optuna.samplers.BaseSampler | None = None
    pruner: optuna.pruners.BasePruner = field(default_factory=optuna.pruners.NopPruner)
    callbacks: Sequence[Callback] = ()
    first_trials: Sequence[ReadOnlyParams] = ()
    client: Any = None
    verbose: int = 0
    command: str | None = None
    raises: bool = False

    def run(self, store: StudyStore, seed: int) -> Outcome:
        for params in self.first_trials:
            self.objective.trials.read(params)  # Bad input fails before anything is stored.
        with contextlib.ExitStack() as stack:
            stack.enter_context(no_optuna_logs())
            notes: list[str] = []
            record = store.find()
            drawn = (record.seed, record.default_folds) if record else (seed, None)
            objective, context = self._start(stack, *drawn)
            if record and record.is_old and not self._means_the_same(context, store, record):
                old, record = store.name, None
                store.leave_old_study()
                notes.append(
                    f"Scores have changed their meaning since {old!r} was stored, so {store.name!r} is new."
                )
                warnings.warn(notes[-1], stacklevel=4)
                context.executor.close()
                objective, context = self._start(stack, seed, None)
            intensifier = Intensifier(self.budget, context.costs)
            if record is None:
                fidelities = intensifier.choose(lambda *probe: self._probe(context, *probe))
                blends_folds = context.averages_folds(context.problem.lead.label)
                folds = intensifier.folds_for_blend(fidelities) if blends_folds else None
                record = store.create(
                    Record.of(seed, fidelities, folds), lambda study: self._enqueue(context, study)
                )
                if record.seed != seed or record.default_folds:  # The seed may be another process's.
                    context.executor.close()
                    objective, context = self._start(stack, record.seed, record.default_folds)
            objective.fidelities = _resize(context, record)
            context.history.first = store.first_trial(record, self.budget.n_trials)

            study = self._study(context, store)
            ended_by = self._loop(context, objective, study, store, frozenset(intensifier.hanging)).run()
            if ended_by != CTRL_C and not self.first_trials and needs_fallback(context, objective.overrides):
                outcome = self._fall_back(context, study)
            else:
                outcome = self._finish(context, objective, ended_by, notes, study)
            return replace(outcome, is_shared=store.is_shared, is_seeded=store.is_seeded)

    def _start(self, stack: contextlib.ExitStack, seed: int, folds: int | None) -> tuple[Objective, Context]:
        """The search's own copy of the objective, and what its stages share."""
        problem, budget = self.objective.problem.redrawn(seed, folds), self.budget
        objective = self.objective.for_search(problem, self.n_jobs)
        evaluator, trials, overrides = objective.evaluator, objective.trials, objective.overrides
        # A pruner sees other trials part way, and so would make a search without a clock unrepeatable.
        peeks = not isinstance(self.pruner, optuna.pruners.NopPruner) and self.client is None
        one_by_one = overrides.call or (peeks and not budget.is_timed)
        may_stop = bool(self.callbacks) or budget.target_score is not None or self.sampler is not None
        cores = objective.n_jobs, objective.threads
        executor = Executor(evaluator, budget, *cores, self.client, one_by_one, may_stop)
        stack.callback(executor.close)
        workloads = {label: workload_of(problem, overrides, label) for label in problem.candidates}
        costs = CostModel(workloads, budget.policy, executor.start_up)
        history = History(costs, problem.task.goals.signs.tolist(), trials.is_in_space)
        store = FoldStore(budget.policy.blend_candidates if self.ensemble else 1)
        blends = self.ensemble and self.refit
        return objective, Context(problem, evaluator, trials, budget, executor, costs, history, store, blends)

    def _means_the_same(self, context: Context, store: StudyStore, record: Record) -> bool:
        """Whether the best trial of a study in an earlier format still gets its score."""
        if any(map(context.problem.task.goals.measures, studies.REDEFINED_COSTS)):
            return False
        _resize(context, record)
        trials = store.load().get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if (best := max(trials, key=context.history.merit, default=None)) is None:
            return True
        result = context.evaluate_again(best, Deadline(deadline=self.budget.deadline(None)))
        main_score = context.problem.task.goals.main_score
        return result is not None and math.isclose(
            main_score(result.values), main_score(best.values), rel_tol=_SAME_SCORE
        )

    def _probe(
        self, context: Context, label: str, untuned: bool, fidelity: Fidelity, deadline: Deadline
    ) -> TrialResult:
        candidate = context.problem.candidates[label]
        params, space = candidate.untuned.params, candidate.model_space
        if not (is_exact := untuned or self.objective.overrides.suggest):
            params = space.space.suggest(FixedTrial(next(iter(space.first_points), space.space.nearest({}))))
        config = context.trials.config(context.problem.naming(label) | params, is_exact)
        try:
            return context.executor.evaluate(TrialSpec(config, fidelity, deadline)).result()
        except Unsendable:
            raise
        except Exception as error:
            return TrialResult(failure=error)

    @property
    def _draws(self) -> bool:
        """Whether we choose the settings, rather than a sampler or a `suggest` of the user's."""
        return self.sampler is None and not self.objective.overrides.suggest

    @property
    def _selects(self) -> bool:
        """Whether we also choose among several models."""
        return self._draws and len(self.objective.problem.candidates) > 1

    def _enqueue(self, context: Context, study: optuna.Study) -> None:
        if self.sampler is not None:
            study.sampler = self.sampler
        given = [config for params in self.first_trials for config in context.trials.read(params)]
        labels = [] if self._selects else list(context.problem.candidates)
        Opening(context.problem, context.trials, study).enqueue_given(given, labels)

    def _study(self, context: Context, store: StudyStore) -> StoppableStudy:
        context.trials.join(store.load().get_trials(deepcopy=False))
        seed = context.problem.task.seed
        cost = records.fold_seconds if self.budget.is_timed else None  # Costs make a search unrepeatable.
        samplers = {
            label: MutationSampler(seed=seed, surrogate=None)
            if each.is_instant
            else MutationSampler(seed=seed, cost=cost)
            for label, each in context.problem.candidates.items()
        }
        sampler = self.sampler or next(iter(samplers.values()))
        if self._selects:
            root = context.trials.names.get(FAMILY, FAMILY)
            sampler = BranchSampler(root, samplers, MutationSampler(seed=seed))
        return StoppableStudy(store.name, store.storage, sampler, self.pruner)

    def _loop(
        self,
        context: Context,
        objective: Objective,
        study: StoppableStudy,
        store: StudyStore,
        hanging: frozenset[str],
    ) -> SearchLoop:
        def final_fit(trial: FrozenTrial) -> RefitPlanner | None:
            return context.planner(trial) if self.refit and not context.has_fold_models(trial) else None

        budget, costs, history, overrides = self.budget, context.costs, context.history, objective.overrides
        listeners: list[Listener] = [Callbacks(self.callbacks)]
        if self.raises:
            listeners.append(Callbacks([context.trials.raise_if_failed]))
        heartbeat = Heartbeat(study, store.storage) if store.is_shared else None
        if heartbeat:
            heartbeat.settle_dead_trials()
            self._enqueue(context, study)
            listeners.insert(0, heartbeat)
        history.update(study.get_trials(deepcopy=False))
        if self.verbose:
            print(announcement(context.problem, overrides, len(history.done), self.command), flush=True)
            listeners.append(ProgressBar(budget, len(history.done)))
        selector = FamilySelector(budget, costs, history) if self._selects else None
        scheduler = Scheduler(budget, costs, history, final_fit, context.blends, hanging)
        if store.is_shared:
            title = f"Tuning {context.problem.models.name}"
            listeners.append(LiveNote(study, budget, title, lambda: scheduler.deadline))
        own_call = objective if overrides.call else None
        return SearchLoop(
            context, study, scheduler, Listeners(listeners), selector, heartbeat, self._draws, own_call
        )

    def _fall_back(self, context: Context, study: optuna.Study) -> Outcome:
        """A search of the fallback alone."""
        context.trials.raise_if_all_failed(study.get_trials(deepcopy=False))
        problem = context.problem.with_model(Fallback())
        objective = self.objective.for_search(problem, None)
        search = Search(objective, fallback_budget(self.budget), self.n_jobs, self.refit)
        outcome = search.run(StudyStore(problem, objective.overrides, None, None, None), problem.task.seed)
        note = (
            f"{self.budget.seconds:g} s were too short for {context.problem.models.name} to learn this "
            f"table, so this is a {type(problem.lead.builder.model).__name__}. Raise timeout."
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
            context.trials.raise_if_all_failed(study.get_trials(deepcopy=False))
        if history.best is None and history.infeasible:
            limits = context.problem.task.options.limits or {}
            raise RuntimeError(_none_is_feasible(history.infeasible, ended_by, limits))
        if history.best is None:
            slow = any(trial.user_attrs.get(records.TOO_SLOW) for trial in history.done)
            advice = "Raise n_trials" if used_up and not slow else "Raise timeout"
            raise RuntimeError(
                f"The search was ended by {ended_by} before a trial inside its space had finished. {advice}."
            )
        return history.best

    def _finish(
        self, context: Context, objective: Objective, ended_by: str, notes: list[str], study: optuna.Study
    ) -> Outcome:
        best, budget, fidelities = (
            self._winner(context, study, ended_by),
            self.budget,
            context.costs.fidelities,
        )
        interrupted, search_seconds = ended_by == CTRL_C, budget.elapsed
        if interrupted and self.verbose and self.refit:
            print("Fitting the best model so far. Press Ctrl-C again to give up.", file=sys.stderr)
        if best.number not in context.store.results and not interrupted:
            spare = budget.left - budget.policy.refit_margin * context.planner(best).seconds
            if spare > context.costs.of_trial(context.history.label(best), records.seconds_of(best)):
                context.evaluate_again(best, Deadline(spare))
        trains = {label: context.evaluator.cache.splits(own) for label, own in fidelities.items()}
        outcome = Outcome(
            problem=context.problem,
            overrides=objective.overrides,
            config_of=context.trials.config_of,
            estimator_of=objective.estimator_of,
            splits=context.splits,
            train_rows={label: max(len(train) for train, _ in own) for label, own in trains.items()},
            validation_rows=fidelities[context.problem.lead.label].validation_rows,
            study=study,
            eligible=list(context.history.complete.values()),
            best=best,
            oof=context.out_of_fold(context.store.results.get(best.number, TrialResult()).oof_predictions),
            ended_by=ended_by,
            search_seconds=search_seconds,
            budget=budget,
            command=self.command,
            notes=notes,
            untuned_answers=context.store.untuned,
            is_exhausted=context.history.exhausted and self._draws,
        )
        if self.refit:
            outcome = finished(context, outcome, interrupted)
        return replace(outcome, notes=[*outcome.notes, *filter(None, [context.executor.note])])


def _none_is_feasible(trials: Sequence[FrozenTrial], ended_by: str, limits: Mapping[str, float]) -> str:
    nearest = min(trials, key=lambda trial: sum(records.broken_constraints(trial).values()))
    if limits and records.broken_constraints(nearest).keys() <= limits.keys():
        figures = in_words(records.footprint_of(nearest, limits), limits)
        family = f" ({nearest.user_attrs[FAMILY]})" if FAMILY in nearest.user_attrs else ""
        return (
            f"No model keeps to the limits, and the search was ended by {ended_by}. The nearest is trial "
            f"{nearest.number}{family}, with {figures}. Loosen the limits, choose a smaller model, or raise "
            "n_trials or timeout."
        )
    broken = ", ".join(
        f"{name!r} at {value:g}" for name, value in records.broken_constraints(nearest).items()
    )
    return (
        f"No trial is feasible: the search was ended by {ended_by}, and every trial with a score broke a "
        f"constraint. The nearest is trial {nearest.number}, with {broken}, where 0 or less is needed. "
        "Loosen the constraints, change the space, or raise n_trials or timeout."
    )


def _resize(context: Context, record: Record) -> dict[str, Fidelity]:
    """Give each model the folds and rows that the study's trials have."""
    wholes = {label: Fidelity(each.training_bound) for label, each in context.problem.candidates.items()}
    context.costs.fidelities = {label: record.fidelity(label, whole) for label, whole in wholes.items()}
    return context.costs.fidelities
