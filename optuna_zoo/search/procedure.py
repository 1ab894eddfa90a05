"""One search from start to end: find or make the study, run its trials, fit the winner."""

import contextlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import TrialState

from optuna_zoo._quiet import no_optuna_logs
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.records import FAMILY
from optuna_zoo.report.outcome import Blended
from optuna_zoo.report.progress import Progress
from optuna_zoo.report.summary import announcement
from optuna_zoo.samplers import MutationSampler
from optuna_zoo.samplers.branch import BranchSampler
from optuna_zoo.search.blending import Blender
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.crew import Crew
from optuna_zoo.search.final import Final
from optuna_zoo.search.owners import Owner
from optuna_zoo.search.runner import CTRL_C, Callback, Runner, StoppableStudy
from optuna_zoo.search.schedule import Schedule
from optuna_zoo.search.sizing import Sizing, choose_size
from optuna_zoo.search.storage import Shelf

_RACES_FROM = 20  # Trials. A shorter search gains too little to give up its fold scores.


@dataclass(frozen=True)
class Result:
    objective: Objective
    study: optuna.Study
    best: optuna.trial.FrozenTrial
    final: Final
    blended: Blended | None
    ended_by: str
    search_seconds: float
    notes: list[str]


@dataclass(frozen=True)
class Procedure:
    """The options are `ZooSearchCV`'s."""

    budget: Budget
    sampler: optuna.samplers.BaseSampler | None
    pruner: optuna.pruners.BasePruner | None
    callbacks: Sequence[Callback]
    n_jobs: int | None
    client: Any
    verbose: int
    ensemble: bool

    def run(self, given: Objective, shelf: Shelf, seed: int) -> Result:
        with contextlib.ExitStack() as stack:
            stack.enter_context(no_optuna_logs())
            record = shelf.find()
            objective = given.for_search(record.seed if record else seed, self.n_jobs)
            crew = stack.enter_context(contextlib.closing(self._crew(objective)))
            sizing = Sizing(record.size) if record else choose_size(objective, crew, self.budget)
            if record is None:
                objective.resize(sizing.size)
                record = shelf.create(seed, sizing.size, lambda study: self._enqueue(objective, study))
                if record.seed != seed:  # Another process made the study meanwhile.
                    crew.close()
                    objective = given.for_search(record.seed, self.n_jobs)
                    crew = stack.enter_context(contextlib.closing(self._crew(objective)))
            objective.resize(record.size)

            study = StoppableStudy(shelf.name, shelf.storage, self._sampler(objective), self._pruner)
            owner = stack.enter_context(Owner(study, shelf.storage)) if shelf.is_shared else None
            if owner:
                owner.settle_dead_trials()
                self._enqueue(objective, study)
            long = self.budget.seconds < math.inf or self.budget.n_trials >= _RACES_FROM
            races = self.pruner is None and long and not objective.exam.goals.several
            runner = Runner(objective, study, self.budget, crew, sizing, owner, self.callbacks, races)
            runner.schedule = (
                Schedule(objective, study, self.budget, self.ensemble) if self._schedules(objective) else None
            )
            runner.votes = {} if self.ensemble else None
            if self.verbose:
                print(announcement(objective, len(runner.tally.done), shelf.command), flush=True)
            with Progress(
                self.budget.n_trials, self.budget.seconds, self.budget.start, self.verbose > 0
            ) as bar:
                ended_by = runner.run(bar)

            best = self._winner(runner, ended_by)
            search_seconds = self.budget.elapsed
            if ended_by == CTRL_C and self.verbose:
                print("Fitting the best model so far. Press Ctrl-C again to give up.", file=sys.stderr)
            blended, notes = None, []
            if runner.votes is not None and ended_by != CTRL_C:
                blender = Blender(objective, self.budget, crew, runner.final_fit)
                final, blended = blender.run(best, runner.tally.complete, runner.votes)
                notes += blender.notes
            else:
                final = runner.final_fit(best).run(crew, interrupted=ended_by == CTRL_C)
            plain = optuna.load_study(
                study_name=shelf.name, storage=shelf.storage, sampler=study.sampler, pruner=study.pruner
            )
        notes += [crew.note] if crew.note else []
        return Result(objective, plain, best, final, blended, ended_by, search_seconds, notes)

    @property
    def _pruner(self) -> optuna.pruners.BasePruner:
        return self.pruner or optuna.pruners.NopPruner()

    def _sampler(self, objective: Objective) -> optuna.samplers.BaseSampler:
        if self.sampler is not None:
            return self.sampler
        if self._schedules(objective):
            each = {label: self._sampler_for(objective.at({FAMILY: label})) for label in objective.problems}
            return BranchSampler(FAMILY, each, MutationSampler(seed=objective.problem.seed))
        return self._sampler_for(objective)

    def _schedules(self, objective: Objective) -> bool:
        return len(objective.problems) > 1 and self.sampler is None and not objective.overrides("suggest")

    def _sampler_for(self, objective: Objective) -> optuna.samplers.BaseSampler:
        recipe, seed = objective.problem.recipe, objective.problem.seed
        if recipe.is_instant:
            return MutationSampler(seed=seed, surrogate=None)
        # The family's first trials are a better start than random ones. Costs make a search unrepeatable.
        started = len(recipe.first_points) >= 5 and not objective.overrides("suggest")
        cost = records.fold_seconds if self.budget.seconds < math.inf else None
        return MutationSampler(seed=seed, n_startup_trials=6 if started else 8, cost=cost)

    def _crew(self, objective: Objective) -> Crew:
        budget = self.budget
        # A pruner sees other trials part way, and so would make a search without a clock unrepeatable.
        peeks = not isinstance(self._pruner, optuna.pruners.NopPruner) and self.client is None
        one_by_one = objective.overrides("__call__") or (peeks and budget.seconds == math.inf)
        may_stop = bool(self.callbacks) or budget.target_score < math.inf or self.sampler is not None
        return Crew(objective, budget, self.client, one_by_one, may_stop)

    def _enqueue(self, objective: Objective, study: optuna.Study) -> None:
        """The untuned model, unless it has been tried; in a new study, the family's first trials too."""
        trials = study.get_trials(deepcopy=False)
        tried = [t for t in trials if records.is_untuned(t) and not t.user_attrs.get(records.INTERRUPTED)]
        if tried or self._schedules(objective):
            return
        if self.sampler is not None:
            study.sampler = self.sampler
        objective.enqueue_untuned(study)
        if (
            self.sampler is None
            and not objective.overrides("suggest")
            and not any(map(records.is_untuned, trials))
        ):
            recipe = objective.problem.recipe
            points = [recipe.untuned_point] if recipe.untuned_allowed else []
            for point in recipe.first_points:
                if point not in points and len(study.get_trials(deepcopy=False)) < self.budget.n_trials:
                    points.append(point)
                    study.enqueue_trial(objective.placed(point))

    def _winner(self, runner: Runner, ended_by: str) -> optuna.trial.FrozenTrial:
        tally, study, objective = runner.tally, runner.study, runner.objective
        if tally.best is None and ended_by == CTRL_C:
            raise KeyboardInterrupt
        # The untuned model is a real winner if the others had no time, or there are no others to try.
        if tally.best is None or (len(tally.done) >= self.budget.n_trials and not tally.exhausted):
            objective.raise_if_all_failed(study)
        if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            advice = "Raise n_trials" if len(tally.done) >= self.budget.n_trials else "Raise timeout"
            if any(trial.user_attrs.get(records.TOO_SLOW) for trial in tally.done):
                advice = "Raise timeout"
            raise RuntimeError(
                f"The search was ended by {ended_by} before a trial inside its space had finished. {advice}."
            )
        tally.update()
        assert tally.best is not None
        return tally.best if objective.exam.goals.several else study.best_trial
