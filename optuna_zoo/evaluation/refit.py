"""The fit of one setting on all the rows of the search, or on as many as the time allows."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace

import numpy as np

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import joblib_threads, native_threads
from optuna_zoo._types import Params
from optuna_zoo.evaluation.evaluator import SCORED_ROWS, Evaluator
from optuna_zoo.evaluation.trial import TrialSpec
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.training import Timer
from optuna_zoo.workers.jobs import Report


@dataclass(frozen=True)
class Fitted:
    """A model after its final fit.

    Attributes:
        rows: Those that it was fitted on.
        cut: The parameters that the deadline changed, such as a booster's rounds.
        train_score: On a sample of its own rows, where that means something and there was time.
        extended: It is a fold's model, trained further.
    """

    estimator: PreparedModel
    rows: np.ndarray
    seconds: float = 0.0
    cut: Params = field(default_factory=dict)
    train_score: float | None = None
    warnings: list[tuple[type[Warning], str]] = field(default_factory=list)
    extended: bool = False


@dataclass(frozen=True)
class Refit:
    """A job whose spec bounds the rows with `fidelity.rows`.

    Attributes:
        seconds: A fit that can be cut short takes no longer than this.
        start: A fold's model to go on from, and the rows that it has seen.
        for_the_test: It leaves the test rows out, also where the deployed model will not.
    """

    seconds: float = math.inf
    start: Fitted | None = None
    for_the_test: bool = True

    def __call__(
        self, evaluator: Evaluator, spec: TrialSpec, end: float = math.inf, report: Report | None = None
    ) -> Fitted:
        began, task, config = time.monotonic(), evaluator.problem.task, spec.config
        candidate = evaluator.problem.candidates[config.family]
        trainer, timer = candidate.trainer, Timer(min(end, began + self.seconds), usable=spec.deadline.usable)
        rows = task.plan.rows if self.for_the_test else evaluator.problem.final_rows
        rows = task.planner.at_most(rows, spec.fidelity.rows)
        with native_threads(spec.threads), no_warnings(), joblib_threads(spec.threads):
            if trainer.chooses and trainer.chooses not in config.model:  # As for a pruned trial.
                chosen = trainer.settle(evaluator.training(TrialSpec(config), math.inf))
                config = replace(config, model=config.model | chosen)
            with warnings.catch_warnings(record=True, action="always") as caught:
                if self.start is None:
                    estimator = evaluator.estimator(config, spec.threads)
                    fitted = Fitted(
                        estimator, rows, cut=trainer.refit(estimator, task.data.part(rows), timer)
                    )
                elif trainer.extend(self.start.estimator, task.data.part(rows), timer):
                    fitted = Fitted(self.start.estimator, rows, extended=True)
                else:
                    fitted = self.start
            seconds = time.monotonic() - began
            has_time = time.monotonic() + seconds * SCORED_ROWS / len(rows) < end - 1
            train_score = evaluator.train_score(fitted.estimator, fitted.rows) if has_time else None
        candidate.builder.restore_threads(fitted.estimator.model_)
        messages = list(dict.fromkeys((warning.category, str(warning.message)) for warning in caught))
        return replace(fitted, seconds=seconds, train_score=train_score, warnings=messages)
