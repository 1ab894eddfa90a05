"""Between Optuna's trials and ours: a `Config` from a trial, and a `TrialResult` into it."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import optuna
from optuna.trial import BaseTrial, FrozenTrial

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import did_you_mean
from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.evaluation import Config, TrialResult
from optuna_zoo.objectives import records
from optuna_zoo.objectives.reasons import reason_for
from optuna_zoo.objectives.settings import Renaming, SettingCodec, free_names, own_name
from optuna_zoo.problem.candidate import Candidate
from optuna_zoo.problem.model_space import Setting
from optuna_zoo.problem.problem import FAMILY, Problem
from optuna_zoo.scoring.footprint import as_constraints
from optuna_zoo.workers.jobs import OutOfTime, Report, TooSlow, Unsendable

HOPELESS_AFTER = 10  # Trials that all failed.


class Trials:
    """Reads and writes Optuna's trials for one problem.

    Args:
        suggest: The objective's step.
        own_names: A subclass overrides it, so nothing is known about what it draws.

    Attributes:
        names: New names in the study for the parameters whose usual name an earlier space has taken.
    """

    def __init__(self, problem: Problem, suggest: Callable[[BaseTrial], Params], own_names: bool) -> None:
        self._problem, self._suggest, self._own_names = problem, suggest, own_names
        untuned = (v for each in problem.candidates.values() for v in each.untuned.params.values())
        self._codec = SettingCodec(problem.space, untuned)
        self._first_error: Exception | None = None
        self.names: dict[str, str] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_first_error": None}

    def join(self, trials: Sequence[FrozenTrial]) -> None:
        """Go on with a study that holds `trials`, which may come from another space."""
        self.names = free_names(self._problem.space, trials)

    def config(self, params: ReadOnlyParams, exact: bool = False) -> Config:
        candidate = self._problem.candidate_of(params)
        own = {n: v for n, v in params.items() if n not in self._problem.naming(candidate.label)}
        model = {name: value for name, value in own.items() if not candidate.prepares(name)}
        return Config(candidate.label, model, {n: v for n, v in own.items() if n not in model}, exact)

    def read(self, params: ReadOnlyParams) -> list[Config]:
        """A setting that the user wrote, for each model that it suits."""
        if not isinstance(params, Mapping):
            raise TypeError(f"A setting is a dict of the model's parameters, not {params!r}.")
        problem, values = self._problem, dict(params)
        labels = list(problem.candidates)
        if problem.models.is_choice and FAMILY in values:
            if (label := values.pop(FAMILY)) not in labels:
                raise ValueError(f"The search has no model {label!r}. {did_you_mean(label, labels)}")
            labels = [label]
        known = {label: problem.candidates[label].parameter_names for label in labels}
        if not (takers := [label for label in labels if values.keys() <= known[label]]):
            every = set().union(*known.values())
            name = next((name for name in values if name not in every), None)
            if name is None:
                raise ValueError(f"No one model has all the parameters of {params!r}.")
            raise ValueError(f"The model has no parameter {name!r}. {did_you_mean(name, every)}")
        named = ((label, problem.candidates[label].spec.respelled(values)) for label in takers)
        return [self.config(problem.naming(label) | own, exact=True) for label, own in named]

    def enqueue(self, study: optuna.Study, config: Config) -> None:
        candidate = self._problem.candidates[config.family]
        self._enqueue(study, candidate, candidate.model_space.setting(config.params), records.ENQUEUED)

    def has_had(self, config: Config, trials: Sequence[FrozenTrial]) -> bool:
        """Whether a setting that the user wrote is among `trials`."""
        setting = self._problem.candidates[config.family].model_space.setting(config.params)
        stored = self._codec.encode(setting.params)
        return any(trial.user_attrs.get(records.SETTING) == stored for trial in trials)

    def enqueue_untuned(self, study: optuna.Study, label: str) -> None:
        candidate = self._problem.candidates[label]
        self._enqueue(study, candidate, candidate.untuned, records.UNTUNED)

    def _enqueue(self, study: optuna.Study, candidate: Candidate, setting: Setting, flag: str) -> None:
        outside = not candidate.model_space.allows(setting.params)
        outside |= self._own_names and flag == records.UNTUNED
        # BruteForceSampler needs a whole point in every trial, so the nearest is stored, then tried.
        whole = isinstance(study.sampler, optuna.samplers.BruteForceSampler)
        placed = not self._own_names and (whole or not outside)
        flags = {flag: True, records.OUTSIDE: outside, records.PLACED: placed}
        attributes: Params = {name: value for name, value in flags.items() if value}
        attributes |= self._problem.naming(candidate.label)
        attributes[records.SETTING] = self._codec.encode(setting.params)
        point = self.stored_point(candidate.label, setting.point)
        study.enqueue_trial(point if placed else {}, attributes)
        if placed and outside:
            study.enqueue_trial(point)

    def stored_point(self, label: str, point: ReadOnlyParams) -> Params:
        """A point of one model's space under the study's names."""
        return {
            self.names.get(name, name): value for name, value in self._problem.placed(label, point).items()
        }

    def _drawn(self, trial: BaseTrial) -> Params:
        return self._suggest(cast(BaseTrial, Renaming(trial, self.names)) if self.names else trial)

    def begin(self, trial: BaseTrial) -> Config:
        """Draw a running trial's parameters."""
        if records.is_exact(trial):
            if trial.user_attrs.get(records.PLACED):
                self._drawn(trial)  # Stores the enqueued point, for samplers to learn from.
            return self.config_of(cast(FrozenTrial, trial))
        config = self.config(self._drawn(trial))
        attributes = self._problem.naming(config.family)
        if not self._own_names:
            attributes[records.SETTING] = self._codec.encode(config.params)
        for name, value in attributes.items():
            trial.set_user_attr(name, value)
        return config

    def end(self, trial: BaseTrial, result: TrialResult) -> float | tuple[float, ...]:
        """Store a result, and give the trial's value: NaN if it failed. With none, raise `TrialPruned`."""
        error, goals = result.failure, self._problem.task.goals
        if isinstance(error, optuna.TrialPruned | Unsendable):
            raise error
        if isinstance(error, TooSlow | TimeoutError):
            trial.set_user_attr(records.TOO_SLOW, True)
            trial.set_user_attr(records.FIT_TIME, result.seconds.fit)
        if isinstance(error, OutOfTime):
            if isinstance(error, TooSlow):
                trial.set_user_attr(records.FAILURE, "It was stopped as too slow for the timeout.")
            else:
                trial.set_user_attr(records.INTERRUPTED, True)
            raise optuna.TrialPruned
        if error is not None:
            data = self._problem.task.data
            trial.set_user_attr(records.FAILURE, reason_for(error, data.X, data.labels))
            self._first_error = self._first_error or error
            return (math.nan,) * len(goals.each) if goals.several else math.nan
        records.write(trial, result)
        if result.values:
            self._constrain(trial, result)
        if result.values and not trial.user_attrs.get(records.OUTSIDE):
            return result.values if goals.several else result.values[0]
        if result.values and not goals.several:
            checkpoints = self._problem.candidate_of(trial.user_attrs).trainer.checkpoints
            trial.report(result.values[0], checkpoints + max(len(result.fold_scores) - 1, 0))
        raise optuna.TrialPruned

    def _constrain(self, trial: BaseTrial, result: TrialResult) -> None:
        values = as_constraints(result.footprint, self._problem.task.options.limits or {})
        for name, value in result.constraints.items():
            values[name] = max(value, values.get(name, value))
        for name, value in values.items():
            trial.set_constraint(name, value)

    def config_of(self, trial: FrozenTrial) -> Config:
        """A stored trial's, with what its training chose. Raises KeyError or ValueError if it is unknown."""
        attributes = trial.user_attrs
        candidate = self._problem.candidate_of(attributes)
        params = self._problem.naming(candidate.label)
        if isinstance(attributes.get(records.SETTING), dict):
            params |= self._codec.decode(attributes[records.SETTING])
        elif records.is_untuned(trial):
            params |= candidate.untuned.params
        elif self._own_names:
            with no_warnings():  # Optuna warns of a constraint that is set again.
                params |= self._drawn(copy.deepcopy(trial))
        else:
            params |= self._from_point(trial)
        config = self.config(params, records.is_exact(trial))
        if records.ROUNDS in attributes and (
            name := self._problem.candidates[config.family].trainer.chosen_name
        ):
            config = replace(config, model=config.model | {name: attributes[records.ROUNDS]})
        return config

    def _from_point(self, trial: FrozenTrial) -> Params:
        """For a trial that has only Optuna's record. Parameters that it lacks stay at their defaults."""
        space = self._problem.space
        if not trial.params.keys() <= self._every_point.keys():
            raise ValueError(f"Trial {trial.number} has parameters of another space.")
        with no_warnings():
            whole = space.suggest(optuna.trial.FixedTrial(self._every_point | trial.params))
        drawn, searched = set(map(own_name, trial.params)), set(map(own_name, self._every_point))
        return {name: value for name, value in whole.items() if name in drawn or name not in searched}

    @functools.cached_property
    def _every_point(self) -> Params:
        return {name: values[0] for name, values in self._problem.space.grid_values(1).items()}

    def is_in_space(self, trial: FrozenTrial) -> bool:
        """Whether a complete trial lies within today's space."""
        if self._own_names:
            return True
        with contextlib.suppress(KeyError, ValueError):
            config = self.config_of(trial)
            candidate = self._problem.candidates[config.family]
            chosen = candidate.trainer.chosen_name if records.ROUNDS in trial.user_attrs else None
            params = {name: value for name, value in config.params.items() if name != chosen}
            if records.is_untuned(trial):
                return self.is_todays_untuned(trial) and candidate.model_space.allows(params)
            if records.is_exact(trial):
                return candidate.model_space.allows(params)
            return candidate.model_space.contains(params)
        return False

    def is_todays_untuned(self, trial: FrozenTrial) -> bool:
        """The untuned model has the space's fixed values, so it may have changed with the space."""
        candidate = self._problem.candidate_of(trial.user_attrs)
        todays = self._codec.encode(candidate.untuned.params)
        stored = trial.user_attrs.get(records.SETTING, todays)
        names = todays.keys() & (stored.keys() | candidate.model_space.user_nodes.keys())
        return records.is_untuned(trial) and all(stored.get(name) == todays[name] for name in names)

    def raise_if_failed(self, study: optuna.Study, trial: FrozenTrial) -> None:
        """A callback that ends a search with the error of its first trial that fails."""
        if records.failed(trial):
            error = self._first_error or RuntimeError(trial.user_attrs.get(records.FAILURE))
            error.add_note(f"It failed trial {trial.number}, of {trial.user_attrs.get(records.SETTING)}.")
            raise error

    def raise_if_all_failed(self, trials: Sequence[FrozenTrial], at_least: int = 1) -> None:
        """Raise the first cause when trials failed and none but the untuned model got a score."""
        trials = [trial for trial in trials if records.counts(trial)]
        if any(trial.values for trial in trials):  # Then slow ones are no reason to return nothing.
            trials = [trial for trial in trials if not trial.user_attrs.get(records.TOO_SLOW)]
        failures = [trial for trial in trials if records.failed(trial)]
        if len(failures) < at_least or not all(records.failed(t) or records.is_untuned(t) for t in trials):
            return
        cause = failures[0].user_attrs.get(records.FAILURE, "no cause was stored")
        error = self._first_error or RuntimeError(cause)
        error.add_note("Every trial of the search failed. This is the first cause.")
        raise error


def reporter(trial: BaseTrial) -> Report | None:
    """Passes the running mean to the study's pruner, if it has one. A given setting is never pruned."""
    study = getattr(trial, "study", None)
    if study is None or len(study.directions) > 1 or isinstance(study.pruner, optuna.pruners.NopPruner):
        return None

    def report(step: int, value: float) -> bool:
        trial.report(value, step)
        return not records.is_exact(trial) and trial.should_prune()

    return report
