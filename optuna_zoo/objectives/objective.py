"""`Objective`: a callable for any Optuna study."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import optuna
from optuna.study import StudyDirection
from optuna.trial import BaseTrial, FrozenTrial
from sklearn.exceptions import FitFailedWarning

from optuna_zoo._threads import thread_count
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.folds import cells
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.protocol import fresh
from optuna_zoo.objectives import records
from optuna_zoo.objectives.evaluation import Evaluation
from optuna_zoo.objectives.jobs import Fit, Score
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.objectives.reasons import reason_for
from optuna_zoo.objectives.request import Request
from optuna_zoo.objectives.scoring import takes_weights
from optuna_zoo.space import Space
from optuna_zoo.workers.jobs import OutOfTime, Report

HOPELESS_AFTER = 10
_WEIGHTS: ContextVar[np.ndarray | None] = ContextVar("validation weights", default=None)


class Objective:
    """Scores a model's settings by cross-validation; higher is better.

    The options mean what they mean in `tune`, except that the folds are the same in every run unless
    `random_state` says otherwise. A subclass may override `suggest`, `build` and `score`.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        task: str | None = None,
        scoring: Any = None,
        cv: Any = None,
        test_size: float | None = None,
        space: Any = None,
        preprocess: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._data = Dataset.check(X, y, groups, sample_weight)
        self._request = Request.read(model, self._data, task, scoring, space, preprocess)
        cv = list(cv) if isinstance(cv, Iterator) else cv
        self.options = {"scoring": scoring, "cv": cv, "test_size": test_size, "preprocess": preprocess}
        self.random_state, self.n_jobs = as_seed(random_state), n_jobs
        self._start(self.random_state or 0)

    def _start(self, seed: int) -> None:
        self.problem = Problem(self._request, self._data, seed=seed, **self.options)
        if self.overrides("score") and self.problem.scoring.mode == "pooled":
            self.problem.scoring.mode = "plain"
        self._errors: list[Exception] = []
        self._run: Callable[[Score, Report | None], records.Scores] | None = None  # In place of running here.
        self._threads()  # Checks n_jobs.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_errors": []}

    def for_search(self, seed: int, n_jobs: int | None) -> "Objective":
        """A copy with its own plan, for `tune` to change."""
        other = copy.copy(self)  # Without the errors: see `__getstate__`.
        other.n_jobs = self.n_jobs if n_jobs is None else n_jobs
        if seed != self.problem.seed:
            other._start(seed)
        return other

    @property
    def space(self) -> Space:
        return self.problem.recipe.space

    @property
    def splits(self) -> list[Split]:
        """Training and validation rows, as positions in `X`."""
        return self.problem.plan.splits

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        """The parameters for one trial. `refit` calls it again, with the stored trial."""
        return self.space.suggest(trial)

    def build(self, params: dict[str, Any]) -> Any:
        """The unfitted model for `params`. The preparation goes around what this returns."""
        return self.problem.recipe.build(params)

    def score(self, estimator: Any, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> float:
        """The score of one fitted fold. `X` and `y` are its validation rows, as the user gave them."""
        weights = _WEIGHTS.get()
        if sample_weight is None and weights is not None and n_rows(X) == len(weights):
            sample_weight = weights  # An override need not pass them on.
        return self.problem.scoring.score(estimator, X, np.asarray(y), sample_weight)

    def overrides(self, step: str) -> bool:
        return getattr(getattr(self, step), "__func__", None) is not getattr(Objective, step)

    def __call__(self, trial: BaseTrial) -> float:
        """The mean score over the folds; NaN, which Optuna stores as a failure, if the trial raises."""
        study = getattr(trial, "study", None)
        if (
            study is not None
            and study.directions == [StudyDirection.MINIMIZE]
            and not self.overrides("score")
        ):
            raise ValueError("Scores are higher when better. Create the study with direction='maximize'.")
        try:
            job, report = self._job(trial), reporter(trial)
            scores = self._run(job, report) if self._run else job(self, math.inf, report)
            return scores.store(trial)
        except KeyboardInterrupt:
            trial.set_user_attr(records.INTERRUPTED, True)
            raise
        except (optuna.TrialPruned, OutOfTime):
            raise
        except Exception as error:
            reason = self._note_failure(trial, error)
            if study is None:
                raise
            self.raise_if_all_failed(study, at_least=HOPELESS_AFTER - 1)
            warnings.warn(f"Trial {trial.number} failed. {reason}", FitFailedWarning, stacklevel=2)
            return math.nan

    def _note_failure(self, trial: BaseTrial, error: Exception) -> str:
        trial.set_user_attr(records.FAILURE, reason := reason_for(error, self._data.X, self._data.y))
        self._errors[:] = self._errors or [error]
        return reason

    def raise_if_all_failed(self, study: optuna.Study, at_least: int = 1) -> None:
        """Raise the first cause when trials failed and none but the untuned model got a score."""
        trials = [trial for trial in study.get_trials(deepcopy=False) if records.counts(trial)]
        if any(
            trial.value is not None for trial in trials
        ):  # Then slow ones are no reason to return nothing.
            trials = [trial for trial in trials if not trial.user_attrs.get(records.TOO_SLOW)]
        failures = [trial for trial in trials if records.failed(trial)]
        if len(failures) < at_least or not all(records.failed(t) or records.is_untuned(t) for t in trials):
            return
        cause = failures[0].user_attrs.get(records.FAILURE, "no cause was stored")
        error = self._errors[0] if self._errors else RuntimeError(cause)
        error.add_note("Every trial of the search failed. This is the first cause.")
        raise error

    def _job(self, trial: BaseTrial) -> Score:
        untuned = bool(trial.user_attrs.get(records.UNTUNED))
        if untuned and trial.user_attrs.get(records.PLACED):
            self.space.suggest(trial)  # Stores the enqueued point, for samplers to learn from.
        params = dict(self.problem.recipe.untuned) if untuned else self.suggest(trial)
        return Score(params, untuned, self.problem.size, self._threads())

    def _evaluation(self, untuned: bool, threads: int) -> Evaluation:
        fast = self.problem.scoring.is_stock and not self.overrides("build") and not self.overrides("score")
        build = partial(self._model, untuned=untuned, threads=threads)
        return Evaluation(self.problem, build, self._score, fast, threads)

    def _threads(self) -> int:
        return thread_count(self.n_jobs, cells(self._data.X))

    def _model(self, params: dict[str, Any], untuned: bool, threads: int) -> Any:
        # An overridden build may need keys that only an overridden suggest provides.
        build = self.problem.recipe.build if untuned and self.overrides("suggest") else self.build
        return self.problem.recipe.configure(fresh(build(dict(params))), threads)

    def _score(self, estimator: PreparedModel, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        extra = {"sample_weight": weights} if weights is not None and takes_weights(self.score) else {}
        token = _WEIGHTS.set(weights)
        try:
            return self.score(estimator, X, y, **extra)
        finally:
            _WEIGHTS.reset(token)

    def enqueue_untuned(self, study: optuna.Study) -> None:
        """Queue the model as the user gave it. It cannot win if it lies outside the space that they gave."""
        recipe, own_space = self.problem.recipe, not self.overrides("suggest")
        outside = not (own_space and recipe.untuned_allowed)
        # BruteForceSampler needs a whole point in every trial, so the nearest is stored, then tried.
        placed = own_space and (not outside or isinstance(study.sampler, optuna.samplers.BruteForceSampler))
        flags = {records.UNTUNED: True, records.OUTSIDE: outside, records.PLACED: placed}
        study.enqueue_trial(recipe.untuned_point if placed else {}, {k: v for k, v in flags.items() if v})
        if placed and outside:
            study.enqueue_trial(recipe.untuned_point)

    def params_of(self, trial: FrozenTrial) -> dict[str, Any]:
        """A stored trial's parameters under the model's own names, with the rounds that it chose."""
        recipe = self.problem.recipe
        params = dict(recipe.untuned) if records.is_untuned(trial) else self.suggest(copy.deepcopy(trial))
        if recipe.rounds and records.ROUNDS in trial.user_attrs:
            params[recipe.rounds] = trial.user_attrs[records.ROUNDS]
        return params

    def refit(self, trial: FrozenTrial) -> PreparedModel:
        """The model of `trial` with its preparation, fitted on all rows but the test rows."""
        job = Fit(self.params_of(trial), records.is_untuned(trial), self.problem.size, self._threads())
        fitted = job(self, math.inf, None)
        for category, message in fitted.warnings:
            warnings.warn(message, category, stacklevel=2)
        return fitted.estimator

    def test_score(self, estimator: PreparedModel) -> float:
        """The score of a refitted model on the rows that `test_size` set aside."""
        if self.problem.plan.test_rows is None:
            raise ValueError("No rows were set aside. Pass test_size.")
        X, y, weights = self.problem.rows(self.problem.plan.test_rows)
        if self.overrides("score"):
            return float(self._score(estimator, X, y, weights))
        return self.problem.scoring.score_new_rows(estimator, X, y, weights)


def reporter(trial: BaseTrial) -> Report | None:
    """Passes the running mean to the study's pruner, if it has one. The untuned model is never pruned."""
    study = getattr(trial, "study", None)
    if study is None or len(study.directions) > 1 or isinstance(study.pruner, optuna.pruners.NopPruner):
        return None

    def report(step: int, value: float) -> bool:
        trial.report(value, step)
        return not trial.user_attrs.get(records.UNTUNED) and trial.should_prune()

    return report


def as_seed(random_state: Any) -> int | None:
    """A plain seed. A generator is copied, so it gives the same seed each time."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(copy.deepcopy(random_state).bytes(4)) >> 1
    if random_state is not None and not (
        isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    ):
        raise ValueError(f"random_state must be a whole number from 0 to 2**32 - 1, not {random_state!r}.")
    return None if random_state is None else int(random_state)


def get_space(model: Any, X: Any, y: Any = None, **options: Any) -> Space:
    """The space that `tune` would search for this model and data. The options are `Objective`'s."""
    return Objective(model, X, y, **options).space
