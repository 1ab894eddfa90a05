"""The work of a trial and of the final fit, in a form that can travel to a worker."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import joblib_threads, native_threads
from optuna_zoo.data.splits import Size
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.families import BoostingFamily
from optuna_zoo.objectives.clock import Clock, RoundWatch
from optuna_zoo.objectives.racing import Rival
from optuna_zoo.objectives.records import Scores
from optuna_zoo.workers.jobs import OutOfTime, Report

if TYPE_CHECKING:
    from optuna_zoo.objectives.objective import Objective

_HANDING_OVER = 0.4  # Seconds for a booster that is cut short to be scored and sent back.


@dataclass(frozen=True)
class Job:
    params: dict[str, Any]
    untuned: bool
    size: Size
    threads: int = 1


@dataclass(frozen=True)
class Score(Job):
    """`forecasts` and `final_cost` are a `Clock`'s; `ends_in` gives its `end`, in seconds from the start."""

    rival: Rival | None = None
    forecasts: bool = False
    ends_in: float = math.inf
    final_cost: float = 0.0

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> Scores:
        start = time.monotonic()
        problem = objective.problem = objective.problem.resized(self.size)
        preparing = problem.folds.seconds
        evaluation = objective._evaluation(self.untuned, self.threads)
        evaluation.clock = Clock(deadline, self.forecasts, start + self.ends_in, self.final_cost)
        if problem.scoring.mode != "pooled":
            if report is not None:
                evaluation.drops = lambda scores: report(len(scores) - 1, float(np.mean(scores)))
            elif self.rival is not None:
                evaluation.drops = self.rival.beats
        with no_warnings(), native_threads(self.threads):
            value = evaluation.run(self.params)
        raced = value is None and report is None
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
        )


@dataclass(frozen=True)
class Fitted:
    """`cut_at` is the count of rounds, if the deadline stopped a booster before its last."""

    estimator: PreparedModel
    rows: np.ndarray
    test_score: float | None
    warnings: list[tuple[type[Warning], str]]
    cut_at: int | None
    seconds: float


@dataclass(frozen=True)
class Fit(Job):
    """A fit on at most `n_rows` of the search's rows."""

    n_rows: float = math.inf
    tests: bool = False

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> Fitted:
        start = time.monotonic()
        problem = objective.problem = objective.problem.resized(self.size)
        recipe, family, rows = problem.recipe, problem.recipe.family, problem.sample(self.n_rows)
        evaluation = objective._evaluation(self.untuned, self.threads)
        fit, watch = None, None
        with native_threads(self.threads), no_warnings():
            params = evaluation.with_rounds(self.params)  # A pruned trial has no count yet.
            model = recipe.for_all_rows(evaluation.build(params))
            if deadline < math.inf and recipe.can_stop(model) and isinstance(family, BoostingFamily):
                watch = RoundWatch(Clock(deadline - _HANDING_OVER), recipe.rounds_of(model), 1)

                def fit(model: Any, train: Any) -> None:
                    family.boost(model, train, None, watch)

            with (
                warnings.catch_warnings(record=True, action="always") as caught,
                joblib_threads(self.threads),
            ):
                estimator = problem.wrap(model).fit_rows(*problem.rows(rows), fit)
            tests = self.tests and problem.plan.test_rows is not None
            test_score = objective.test_score(estimator) if tests else None
        recipe.restore_threads(estimator.model_)
        messages = list(dict.fromkeys((warning.category, str(warning.message)) for warning in caught))
        cut_at = watch.done if watch and watch.stopped else None
        if cut_at is not None:
            estimator.model.set_params(**{recipe.rounds_name: cut_at})
            if isinstance(estimator.model_, BaseEstimator):  # A fitted CatBoost model refuses.
                estimator.model_.set_params(**{recipe.rounds_name: cut_at})
        return Fitted(estimator, rows, test_score, messages, cut_at, time.monotonic() - start)


@dataclass(frozen=True)
class Pace(Job):
    """Times a booster's first rounds on `n_rows`. Gives the seconds before the first, and those of one."""

    n_rows: float = math.inf

    def __call__(self, objective: "Objective", deadline: float, report: Report | None) -> tuple[float, float]:
        problem, times = objective.problem, [time.monotonic()]
        family = problem.recipe.family
        assert isinstance(family, BoostingFamily)

        def watch(loss: float) -> bool:
            times.append(time.monotonic())
            spent = times[-1] - times[1]
            return len(times) > 30 or (len(times) > 8 and spent > 0.05) or times[-1] > deadline

        rounds = {problem.recipe.rounds_name: family.default_rounds}
        model = objective._model(rounds | self.params, self.untuned, self.threads)
        with native_threads(self.threads), no_warnings():
            rows = problem.rows(problem.sample(self.n_rows))
            problem.wrap(model).fit_rows(*rows, lambda own, train: family.boost(own, train, None, watch))
        if len(times) < 3:
            raise OutOfTime
        return times[1] - times[0], (times[-1] - times[1]) / (len(times) - 2)
