"""`Objective`: a callable for any Optuna study."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, Self

import numpy as np
import optuna
from optuna.trial import BaseTrial, FrozenTrial
from sklearn.exceptions import FitFailedWarning

from optuna_zoo._random import as_seed
from optuna_zoo._threads import thread_count
from optuna_zoo._types import CV, Estimator, Params, RandomState, ReadOnlyParams, Table, Vector
from optuna_zoo.data.folds import cells
from optuna_zoo.data.order import Gap
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import n_rows
from optuna_zoo.evaluation import Evaluator, Fidelity, TrialResult, TrialSpec
from optuna_zoo.evaluation.refit import Refit
from optuna_zoo.families import PREPARATION
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.objectives import records
from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.objectives.trials import HOPELESS_AFTER, Trials, reporter
from optuna_zoo.problem.call import Call
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scoring.scorer import takes_weights
from optuna_zoo.space import Space

_WEIGHTS: ContextVar[np.ndarray | None] = ContextVar("validation weights", default=None)


class Objective:
    """Scores a model's settings by cross-validation; higher is better.

    The options mean what they mean in `tune`, except that the folds are the same in every run unless
    `random_state` says otherwise. A subclass may override `suggest`, `build`, `score` and
    `fold_constraints`.

    Examples:
        >>> import optuna, optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> objective = oz.Objective("svm", *load_iris(return_X_y=True))
        >>> study = optuna.create_study(direction="maximize")
        >>> study.optimize(objective, n_trials=20)
        >>> model = objective.refit(study.best_trial)

    Attributes:
        problem: The task and its models.
        fidelities: For each model, the folds and rows of its trials.
    """

    def __init__(
        self,
        model: object,
        X: Table,
        y: "Vector | Table | None" = None,
        *,
        groups: "Vector | None" = None,
        sample_weight: "Vector | None" = None,
        time: "Vector | str | None" = None,
        gap: Gap | None = None,
        fit_params: ReadOnlyParams | None = None,
        task: str | None = None,
        scoring: Any = None,
        refit: bool | str = True,
        threshold: float | Literal["auto"] | None = "auto",
        pos_label: object = None,
        final_rows: Literal["train", "all"] = "train",
        export: Literal["onnx"] | None = None,
        limits: Mapping[str, float] | None = None,
        return_train_score: bool = False,
        cv: CV = None,
        test_size: float | None = None,
        space: ReadOnlyParams | list[ReadOnlyParams] | None = None,
        preprocess: bool | Literal["plain", "search"] = True,
        columns: ReadOnlyParams | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        anomaly_label: object = None,
        contamination: float | None = None,
        unlabeled: object = None,
    ) -> None:
        arguments = locals().copy()
        self.overrides = Overrides.of(self, Objective)
        self.random_state, self.n_jobs = as_seed(random_state), n_jobs
        self._start(Problem.of(Call.read(arguments, self.overrides.score), self.random_state or 0))

    def _start(self, problem: Problem) -> None:
        self.problem, own = problem, self.overrides
        self.threads = thread_count(self.n_jobs, cells(problem.call.data.X))
        self.fidelities = {label: Fidelity(each.training_bound) for label, each in problem.candidates.items()}
        build, score = self.build if own.build else None, self._weighted_score if own.score else None
        constrain = self.fold_constraints if own.fold_constraints else None
        self.evaluator = Evaluator(problem, build, score, own.suggest, constrain)
        self.trials = Trials(problem, self.suggest, own.suggest)
        self.run: Callable[[BaseTrial, TrialSpec], TrialResult] = self._run_here

    def for_search(self, problem: Problem, n_jobs: int | None) -> Self:
        """A copy for `tune` to change, with the same steps on `problem`."""
        other = copy.copy(self)
        other.n_jobs = self.n_jobs if n_jobs is None else n_jobs
        other._start(problem)
        return other

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"run": self._run_here}

    @property
    def space(self) -> Space:
        return self.problem.space

    @property
    def splits(self) -> list[Split]:
        """Training and validation rows, as positions in `X`."""
        return self.evaluator.cache.widest(self.fidelities)

    @property
    def directions(self) -> list[str]:
        """For `optuna.create_study`: "maximize" for a score, "minimize" for a time or a size."""
        return list(self.problem.task.goals.directions)

    def suggest(self, trial: BaseTrial) -> Params:
        """The parameters for one trial. `refit` may call it again, with the stored trial."""
        return self.space.suggest(trial)

    def build(self, params: Params) -> Estimator:
        """The unfitted model for `params`. The preparation goes around what this returns."""
        config = self.trials.config(params)
        return self.problem.candidates[config.family].builder.build(config.model)

    def score(
        self, estimator: Estimator, X: Table, y: Vector, sample_weight: np.ndarray | None = None
    ) -> float:
        """The score of one fitted fold. `X` and `y` are its validation rows, as the user gave them."""
        weights = _WEIGHTS.get()
        if sample_weight is None and weights is not None and n_rows(X) == len(weights):
            sample_weight = weights  # An override need not pass them on.
        return self.problem.task.scoring.score(estimator, X, np.asarray(y), sample_weight)

    def fold_constraints(self, estimator: Estimator, X: Table, y: Vector) -> Mapping[str, float]:
        """By name, values that must be 0 or less on every fold. The arguments are those of `score`."""
        return {}

    def _weighted_score(
        self, estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None
    ) -> float:
        extra = {"sample_weight": weights} if weights is not None and takes_weights(self.score) else {}
        token = _WEIGHTS.set(weights)
        try:
            return self.score(estimator, X, y, **extra)
        finally:
            _WEIGHTS.reset(token)

    def __call__(self, trial: BaseTrial) -> Any:
        """The mean score over the folds, or a tuple for several goals.

        It is NaN, which Optuna stores as a failure, if the trial raises.
        """
        study, wanted = getattr(trial, "study", None), self.directions
        theirs = [direction.name.lower() for direction in study.directions] if study else wanted
        # A study with another count of goals calls this as one part of its own objective.
        if len(theirs) == len(wanted) and theirs != wanted and not self.overrides.score:
            how = f"directions={wanted}" if len(wanted) > 1 else "direction='maximize'"
            raise ValueError(f"Scores are higher when better. Create the study with {how}.")
        spec = None
        try:
            config = self.trials.begin(trial)
            spec = TrialSpec(config, self.fidelities[config.family], threads=self.threads)
            result = self.run(trial, spec)
        except KeyboardInterrupt:
            trial.set_user_attr(records.INTERRUPTED, True)
            raise
        except Exception as error:
            result = TrialResult(failure=error)
        value = self.trials.end(trial, result)
        if result.failure is not None:
            if study is None:
                raise result.failure
            self.trials.raise_if_all_failed(study.get_trials(deepcopy=False), at_least=HOPELESS_AFTER - 1)
            reason = trial.user_attrs[records.FAILURE]
            warnings.warn(f"Trial {trial.number} failed. {reason}", FitFailedWarning, stacklevel=2)
        return value

    def _run_here(self, trial: BaseTrial, spec: TrialSpec) -> TrialResult:
        return self.evaluator.evaluate(spec, math.inf, reporter(trial))

    def enqueue_untuned(self, study: optuna.Study) -> None:
        """Queue the model as the user gave it; of several, each one.

        It cannot win if it lies outside the space that they gave.
        """
        for label in self.problem.candidates:
            self.trials.enqueue_untuned(study, label)

    def enqueue(self, study: optuna.Study, params: ReadOnlyParams) -> None:
        """Queue a setting by the model's own names, as in `best_params_`. The rest stays as it was given.

        Among several models, `"family"` names one; without it, each that has these parameters gets them.
        """
        for config in self.trials.read(params):
            self.trials.enqueue(study, config)

    def params_of(self, trial: FrozenTrial) -> Params:
        """A stored trial's parameters under the model's own names, with the rounds that it chose."""
        config = self.trials.config_of(trial)
        own = {name: value for name, value in config.params.items() if not name.startswith(PREPARATION)}
        return self.problem.naming(config.family) | own

    def estimator_of(self, trial: FrozenTrial) -> PreparedModel:
        """The model of a complete trial with its preparation, unfitted."""
        return self._with_cut(self.evaluator.estimator(self.trials.config_of(trial)), trial)

    def _with_cut(self, estimator: PreparedModel, trial: FrozenTrial) -> PreparedModel:
        self.problem.task.decision.deploy(estimator, trial.user_attrs.get(records.THRESHOLD))
        return estimator

    def refit(self, trial: FrozenTrial) -> PreparedModel:
        """The model of `trial` with its preparation, fitted on all rows but the test rows."""
        fitted = Refit()(self.evaluator, TrialSpec(self.trials.config_of(trial), threads=self.threads))
        for category, message in fitted.warnings:
            warnings.warn(message, category, stacklevel=2)
        return self._with_cut(fitted.estimator, trial)

    def test_score(self, estimator: Estimator) -> float:
        """The score of a refitted model on the rows that `test_size` set aside."""
        return self.evaluator.test_score(estimator)


def get_space(model: object, X: Table, y: "Vector | Table | None" = None, **options: Any) -> Space:
    """The space that `tune` would search for this model and data. The options are `Objective`'s.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> "C" in oz.get_space("svm", *load_iris(return_X_y=True))
        True
    """
    return Objective(model, X, y, **options).space
