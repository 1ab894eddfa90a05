"""The work of a trial and of the final fit, in a form that can travel to a worker."""

import contextlib
import math
import time
import warnings
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from sklearn.base import BaseEstimator

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import joblib_threads, native_threads
from optuna_zoo.data.dataset import plainest
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.splits import Size
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.protocol import weight_arguments
from optuna_zoo.families import BoostingFamily
from optuna_zoo.objectives.clock import Clock, RoundWatch
from optuna_zoo.objectives.evaluation import Evaluation
from optuna_zoo.objectives.racing import Rival
from optuna_zoo.objectives.records import CHECKPOINTS, Scores
from optuna_zoo.workers.jobs import OutOfTime, Report

if TYPE_CHECKING:
    from optuna_zoo.objectives.objective import Objective

_HANDING_OVER = 0.4  # Seconds for a model that is cut short to be scored and sent back.
_TRAINING_ROWS = 1000  # For the final model's score on its own training rows.


@dataclass(frozen=True)
class Job:
    params: dict[str, Any]
    untuned: bool
    size: Size
    threads: int = 1

    def enter(self, objective: "Objective") -> "Objective":
        objective.resize(self.size)
        return objective.at(self.params)


@dataclass(frozen=True)
class Score(Job):
    """`forecasts` and `final_cost` are a `Clock`'s; `ends_in` gives its `end`, in seconds from the start.

    Attributes:
        floors: For a network, the score at each checkpoint below which it is dropped.
        keeps_votes, keeps_network: Send these back too.
    """

    rival: Rival | None = None
    floors: tuple[float, ...] = ()
    forecasts: bool = False
    ends_in: float = math.inf
    final_cost: float = 0.0
    keeps_votes: bool = False
    keeps_network: bool = False

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> Scores:
        start, objective = time.monotonic(), self.enter(objective)
        problem = objective.problem
        preparing = problem.folds.seconds
        evaluation = objective._evaluation(self.untuned, self.threads)
        evaluation.clock = Clock(deadline, self.forecasts, start + self.ends_in, self.final_cost)
        evaluation.votes = [] if self.keeps_votes else None
        if problem.scoring.mode != "pooled":
            self._set_pruning(evaluation, report)
        with no_warnings(), native_threads(self.threads):
            value = evaluation.run(self.params)
            several = value is not None and problem.exam.goals.several
            values = evaluation.values(cast(float, value)) if several else None
        raced = value is None and report is None and evaluation.fold_scores
        return Scores(
            value=value,
            forecast=self.rival.forecast(evaluation.fold_scores) if raced and self.rival else None,
            folds=evaluation.fold_scores,
            fit_seconds=float(np.mean(evaluation.fit_seconds)),
            score_seconds=evaluation.score_seconds,
            saved_seconds=evaluation.saved_seconds,
            seconds=time.monotonic() - start - (problem.folds.seconds - preparing),
            prepare_rate=problem.folds.seconds_a_row,
            rounds=evaluation.rounds,
            capped=evaluation.capped,
            still_improving=evaluation.still_improving,
            checkpoints=evaluation.checkpoint_scores,
            values=values,
            votes=None if value is None else evaluation.votes,
            network=_network(evaluation) if self.keeps_network and value is not None else None,
        )

    def _set_pruning(self, evaluation: Evaluation, report: Report | None) -> None:
        if report is None:
            evaluation.drops = self.rival.beats if self.rival else None
            evaluation.stops = lambda scores: (
                scores[-1] < (*self.floors, *[-math.inf] * CHECKPOINTS)[len(scores) - 1]
            )
            return
        first = CHECKPOINTS * evaluation.problem.recipe.family.anytime - 1
        evaluation.drops = lambda scores: report(first + len(scores), float(np.mean(scores)))
        evaluation.stops = lambda scores: report(len(scores) - 1, scores[-1])


def _network(evaluation: Evaluation) -> PreparedModel | None:
    """The last fold's, if it knows every class by the user's own label.

    Not one with target means: on the fold's own rows, they would now hold each row's own target.
    """
    assert evaluation.last is not None
    (estimator, fold), problem = evaluation.last, evaluation.problem
    estimator.features_ = fold.train.features
    if hasattr(fold.train.features, "encoder_"):
        return None
    if problem.classes is not None:
        rows = problem.plan.rows if problem.data.known is None else np.flatnonzero(problem.data.known)
        if set(problem.exam.labels[rows]) != set(fold.train.target.classes_):
            return None
    return estimator if problem.recipe.keeps_time(estimator.model_) else None


@dataclass(frozen=True)
class Fitted:
    """Attributes:
    cut_at: The count of rounds, if the deadline stopped a booster before its last.
    train_score: On a sample of its own training rows, where that means something and there was time.
    """

    estimator: PreparedModel
    rows: np.ndarray
    test_score: float | None
    train_score: float | None
    warnings: list[tuple[type[Warning], str]]
    cut_at: int | None
    seconds: float


@dataclass(frozen=True)
class Fit(Job):
    """A fit on at most `n_rows` of the search's rows. A network has `seconds`, and may resume `network`."""

    n_rows: float = math.inf
    tests: bool = False
    diagnoses: bool = False
    seconds: float = math.inf
    network: PreparedModel | None = None

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> Fitted:
        start, objective = time.monotonic(), self.enter(objective)
        problem = objective.problem
        recipe, rows = problem.recipe, problem.sample(self.n_rows)
        evaluation = objective._evaluation(self.untuned, self.threads)
        fit, watch = None, None
        with native_threads(self.threads), no_warnings():
            params = evaluation.with_rounds(self.params)  # A pruned trial has no count yet.
            model = recipe.for_all_rows(evaluation.build(params))
            if deadline < math.inf and recipe.can_stop(model):
                watch = RoundWatch(Clock(deadline - _HANDING_OVER), recipe.rounds_of(model), 1)
                fit = recipe.watched(watch)
            until = start + min(self.seconds, Clock(deadline - _HANDING_OVER).training_share(1))
            if recipe.keeps_time(model):
                fit = partial(_train, until=until)
            with (
                warnings.catch_warnings(record=True, action="always") as caught,
                joblib_threads(self.threads),
            ):
                if (estimator := self.network) is None:
                    estimator = problem.wrap(model, params).fit_rows(problem.exam.data.part(rows), fit)
                elif not (self.seconds and estimator.resume(*problem.exam.rows(rows), until)):
                    rows = problem.plan.splits[0][0]
            tests = self.tests and problem.plan.test_rows is not None
            test_score = objective.test_score(estimator) if tests else None
            spare = deadline - time.monotonic() > 1 + 0.3 * (time.monotonic() - start)
            train_score = _train_score(objective, estimator, rows) if self.diagnoses and spare else None
        recipe.restore_threads(estimator.model_)
        messages = list(dict.fromkeys((warning.category, str(warning.message)) for warning in caught))
        cut_at = watch.done if watch and watch.stopped else None
        if cut_at is not None:
            estimator.model.set_params(**{recipe.rounds_name: cut_at})
            if isinstance(estimator.model_, BaseEstimator):  # A fitted CatBoost model refuses.
                estimator.model_.set_params(**{recipe.rounds_name: cut_at})
        return Fitted(estimator, rows, test_score, train_score, messages, cut_at, time.monotonic() - start)


def _train(model: Any, train: Prepared, until: float, least: float = 0.05) -> None:
    seconds = max(until - time.monotonic(), least)
    model.fit(train.X, train.y, **weight_arguments(model, train.weights), seconds=seconds)


def _train_score(objective: "Objective", estimator: PreparedModel, rows: np.ndarray) -> float | None:
    exam = objective.problem.exam
    if not exam.scoring.is_stock or objective.overrides("score") or exam.task == "anomaly":
        return None
    rows = rows if exam.data.known is None else rows[exam.data.known[rows]]
    X, y, weights = exam.rows(exam.planner.at_most(rows, _TRAINING_ROWS))
    with contextlib.suppress(ValueError):  # The score may be undefined on a sample.
        return exam.scoring.score_new_rows(estimator, X, plainest(y), weights)
    return None


@dataclass(frozen=True)
class Pace(Job):
    """Times the start of a fit on `n_rows`.

    For a booster it gives the seconds before the first round, and those of one. A network's whole plan
    counts as one round.
    """

    n_rows: float = math.inf

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> tuple[float, float]:
        objective = self.enter(objective)
        problem, recipe, times = objective.problem, objective.problem.recipe, [time.monotonic()]

        def watch(loss: float) -> bool:
            times.append(time.monotonic())
            spent = times[-1] - times[1]
            return len(times) > 30 or (len(times) > 8 and spent > 0.05) or times[-1] > deadline

        family, rows = recipe.family, problem.exam.data.part(problem.sample(self.n_rows))
        rounds = {recipe.rounds_name: family.default_rounds} if isinstance(family, BoostingFamily) else {}
        estimator = problem.wrap(objective._model(rounds | self.params, self.untuned, self.threads))
        with native_threads(self.threads), no_warnings():
            estimator.fit_rows(
                rows, recipe.watched(watch) if rounds else partial(_train, until=0.0, least=0.3)
            )
        if not rounds:
            return 0.0, estimator.model_.planned_seconds_
        if len(times) < 3:
            raise OutOfTime
        return times[1] - times[0], (times[-1] - times[1]) / (len(times) - 2)
