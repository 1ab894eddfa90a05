"""`Objective`: a callable for any Optuna study."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import optuna
from optuna.trial import BaseTrial, FrozenTrial
from sklearn.exceptions import FitFailedWarning

from optuna_zoo._threads import thread_count
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.folds import cells
from optuna_zoo.data.splits import Size, Split
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.protocol import fresh
from optuna_zoo.objectives import records
from optuna_zoo.objectives.anomaly import AnomalyExam
from optuna_zoo.objectives.evaluation import Evaluation
from optuna_zoo.objectives.exam import Exam, MultiOutputExam, ReductionExam, SemiSupervisedExam
from optuna_zoo.objectives.jobs import Fit, Score
from optuna_zoo.objectives.lineup import Lineup, is_choice
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.objectives.reasons import reason_for
from optuna_zoo.objectives.records import FAMILY
from optuna_zoo.scoring.scorer import takes_weights
from optuna_zoo.space import Choice, Space
from optuna_zoo.workers.jobs import OutOfTime, Report

HOPELESS_AFTER = 10
_WEIGHTS: ContextVar[np.ndarray | None] = ContextVar("validation weights", default=None)


class Objective:
    """Scores a model's settings by cross-validation; higher is better.

    The options mean what they mean in `tune`, except that the folds are the same in every run unless
    `random_state` says otherwise. A subclass may override `suggest`, `build` and `score`.

    Attributes:
        exam: The rows, splits and scorers.
        problems: Each model's side of the search, by label. `problem` is the first; see `at`.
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
        anomaly_label: Any = None,
        contamination: float | None = None,
        unlabeled: Any = None,
    ) -> None:
        self._data = Dataset.check(X, y, groups, sample_weight)
        if task is None and is_choice(model) and (anomaly_label is not None or contamination is not None):
            task = "anomaly"
        self.lineup = Lineup.read(model, self._data, task, scoring, space, preprocess)
        self.options = {
            "scoring": scoring,
            "cv": list(cv) if isinstance(cv, Iterator) else cv,
            "test_size": test_size,
            "preprocess": preprocess,
            "anomaly_label": anomaly_label,
            "contamination": contamination,
            "unlabeled": unlabeled,
        }
        self.random_state, self.n_jobs = as_seed(random_state), n_jobs
        self._start(self.random_state or 0)

    def _start(self, seed: int) -> None:
        self.exam = _kind_of_exam(self.lineup, self._data)(self.lineup, self._data, self.options, seed)
        samples: dict[Any, Any] = {}
        self.problems = {label: Problem(self.exam, label, samples) for label in self.lineup.requests}
        self.problem = next(iter(self.problems.values()))
        self._space = self.problem.recipe.space
        if self.lineup.is_choice:
            self._space = Space({FAMILY: Choice({n: p.recipe.space for n, p in self.problems.items()})})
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

    def resize(self, size: Size) -> None:
        """Use a smaller part of the folds."""
        if size != self.problem.size:
            self.problems = {label: problem.resized(size) for label, problem in self.problems.items()}
            self.problem = self.problems[self.problem.label]

    def at(self, names: Mapping[str, Any]) -> "Objective":
        """The objective whose `problem` is that of the model in these parameters or trial attributes."""
        if not self.lineup.is_choice or names.get(FAMILY, self.problem.label) == self.problem.label:
            return self
        other = copy.copy(self)
        other.problem = self.problems[names[FAMILY]]
        return other

    def named(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters of `problem`'s model, with its label where there are several."""
        return ({FAMILY: self.problem.label} if self.lineup.is_choice else {}) | dict(params)

    def placed(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A point of the space of `problem`'s model, as a point of the whole space."""
        prefix = f"{FAMILY}.{self.problem.label}." * self.lineup.is_choice
        root = self.named({}) if len(self.problems) > 1 else {}
        return root | {prefix + name: value for name, value in point.items()}

    def of_model(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params` without the choice of model and of scaler."""
        own = self.at(params).problem.recipe.of_model(params)
        return {name: value for name, value in own.items() if name not in self.named({})}

    @property
    def space(self) -> Space:
        return self._space

    @property
    def splits(self) -> list[Split]:
        """Training and validation rows, as positions in `X`."""
        return self.problem.splits

    @property
    def directions(self) -> list[str]:
        """For `optuna.create_study`: "maximize" for a score, "minimize" for a time or a size."""
        return list(self.exam.goals.directions)

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        """The parameters for one trial. `refit` calls it again, with the stored trial."""
        return self.space.suggest(trial)

    def build(self, params: dict[str, Any]) -> Any:
        """The unfitted model for `params`. The preparation goes around what this returns."""
        return self.at(params).problem.recipe.build(self.of_model(params))

    def score(self, estimator: Any, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> float:
        """The score of one fitted fold. `X` and `y` are its validation rows, as the user gave them."""
        weights = _WEIGHTS.get()
        if sample_weight is None and weights is not None and n_rows(X) == len(weights):
            sample_weight = weights  # An override need not pass them on.
        return self.problem.scoring.score(estimator, X, np.asarray(y), sample_weight)

    def overrides(self, step: str) -> bool:
        return getattr(getattr(self, step), "__func__", None) is not getattr(Objective, step)

    def __call__(self, trial: BaseTrial) -> Any:
        """The mean score over the folds, or a tuple for several goals.

        It is NaN, which Optuna stores as a failure, if the trial raises.
        """
        study, wanted = getattr(trial, "study", None), self.directions
        theirs = [direction.name.lower() for direction in study.directions] if study else wanted
        # A study with another count of goals calls this as one part of its own objective.
        if len(theirs) == len(wanted) and theirs != wanted and not self.overrides("score"):
            how = f"directions={wanted}" if len(wanted) > 1 else "direction='maximize'"
            raise ValueError(f"Scores are higher when better. Create the study with {how}.")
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
            return math.nan if len(wanted) == 1 else (math.nan,) * len(wanted)

    def _note_failure(self, trial: BaseTrial, error: Exception) -> str:
        trial.set_user_attr(records.FAILURE, reason := reason_for(error, self._data.X, self.exam.labels))
        self._errors[:] = self._errors or [error]
        return reason

    def raise_if_all_failed(self, study: optuna.Study, at_least: int = 1) -> None:
        """Raise the first cause when trials failed and none but the untuned model got a score."""
        trials = [trial for trial in study.get_trials(deepcopy=False) if records.counts(trial)]
        if any(trial.values for trial in trials):  # Then slow ones are no reason to return nothing.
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
        params = self.at(trial.user_attrs).untuned if untuned else self.suggest(trial)
        if self.lineup.is_choice:
            trial.set_user_attr(FAMILY, self.at(params).problem.label)
        return Score(params, untuned, self.problem.size, self._threads())

    @property
    def untuned(self) -> dict[str, Any]:
        return self.named(self.problem.recipe.untuned)

    def _evaluation(self, untuned: bool, threads: int) -> Evaluation:
        goals, only_asks = self.exam.goals, not self.overrides("score")
        stock = all(scoring.is_stock for scoring in goals.scorings) and not goals.has_costs
        build = partial(self._model, untuned=untuned, threads=threads)
        fast = only_asks and stock and not self.overrides("build")
        return Evaluation(self.problem, build, self._score, only_asks, fast, threads)

    def _threads(self) -> int:
        return thread_count(self.n_jobs, cells(self._data.X))

    def _model(self, params: dict[str, Any], untuned: bool, threads: int) -> Any:
        recipe = self.problem.recipe
        # An overridden build may need keys that only an overridden suggest provides.
        if not self.overrides("build") or (untuned and self.overrides("suggest")):
            return recipe.build(self.of_model(params), threads)
        return recipe.configure(fresh(self.build(recipe.of_model(params))), threads)

    def _score(self, estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        extra = {"sample_weight": weights} if weights is not None and takes_weights(self.score) else {}
        token = _WEIGHTS.set(weights)
        try:
            return self.score(estimator, X, y, **extra)
        finally:
            _WEIGHTS.reset(token)

    def enqueue_untuned(self, study: optuna.Study, label: str | None = None) -> None:
        """Queue the model as the user gave it: of several, each one, or the one with `label`.

        It cannot win if it lies outside the space that they gave.
        """
        for own in (self.at({FAMILY: name}) for name in ([label] if label else self.problems)):
            recipe, own_space = own.problem.recipe, not self.overrides("suggest")
            outside, point = not (own_space and recipe.untuned_allowed), own.placed(recipe.untuned_point)
            # BruteForceSampler needs a whole point in every trial, so the nearest is stored, then tried.
            placed = own_space and (
                not outside or isinstance(study.sampler, optuna.samplers.BruteForceSampler)
            )
            flags = {records.UNTUNED: True, records.OUTSIDE: outside, records.PLACED: placed}
            study.enqueue_trial(point if placed else {}, own.named({k: v for k, v in flags.items() if v}))
            if placed and outside:
                study.enqueue_trial(point)

    def params_of(self, trial: FrozenTrial) -> dict[str, Any]:
        """A stored trial's parameters under the model's own names, with the rounds that it chose."""
        own = self.at(trial.user_attrs)
        params = own.untuned if records.is_untuned(trial) else self.suggest(copy.deepcopy(trial))
        if (rounds := own.problem.recipe.rounds) and records.ROUNDS in trial.user_attrs:
            params[rounds] = trial.user_attrs[records.ROUNDS]
        return params

    def estimator_of(self, trial: FrozenTrial) -> PreparedModel:
        """The model of a complete trial with its preparation, unfitted."""
        params = self.params_of(trial)
        own = self.at(params)
        model = own._model(params, records.is_untuned(trial), 0)
        return own.problem.wrap(own.problem.recipe.for_all_rows(model), params)

    def refit(self, trial: FrozenTrial) -> PreparedModel:
        """The model of `trial` with its preparation, fitted on all rows but the test rows."""
        job = Fit(self.params_of(trial), records.is_untuned(trial), self.problem.size, self._threads())
        fitted = job(self, math.inf, None)
        for category, message in fitted.warnings:
            warnings.warn(message, category, stacklevel=2)
        return fitted.estimator

    def test_score(self, estimator: Any) -> float:
        """The score of a refitted model on the rows that `test_size` set aside."""
        X, y, weights = self.exam.test_rows()
        if self.overrides("score"):
            return float(self._score(estimator, X, y, weights))
        return self.problem.scoring.score_new_rows(estimator, X, y, weights)


def _kind_of_exam(lineup: Lineup, data: Dataset) -> type[Exam]:
    if lineup.lead.task in ("anomaly", "reduction"):
        return AnomalyExam if lineup.lead.task == "anomaly" else ReductionExam
    if data.y.ndim == 2:
        return MultiOutputExam
    return SemiSupervisedExam if all(r.family.semi_supervised for r in lineup.requests.values()) else Exam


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
