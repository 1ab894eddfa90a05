"""One setting, fitted and scored on every fold."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import joblib_threads, native_threads
from optuna_zoo._types import Estimator, Params, Table
from optuna_zoo.data.dataset import plainest
from optuna_zoo.data.table import take
from optuna_zoo.estimators.common.protocol import fresh
from optuna_zoo.evaluation.deployed_footprint import deployed_footprint
from optuna_zoo.evaluation.fold_cache import FoldCache
from optuna_zoo.evaluation.scorecard import Constrain, Pruned, Score, Scorecard, answering_once
from optuna_zoo.evaluation.trial import Config, Keep, Seconds, TrialResult, TrialSpec
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.problem.problem import Problem
from optuna_zoo.scoring.goals import is_cost
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import labelled_rows
from optuna_zoo.training import FoldFit, Timer, Training
from optuna_zoo.workers.jobs import Report

SCORED_ROWS = 1000  # The size of the sample on which a model is scored on its own training rows.
_TEST_METHODS = ("predict", "predict_proba", "decision_function", "score_samples")


class TestScores(dict[str, float]):
    """The scores on the test rows by name, with what the main score's interval needs.

    Attributes:
        truth: The target of the test `rows`, in the user's labels, and their weights.
        outputs: What the model's methods said about them.
    """

    rows: np.ndarray
    truth: tuple[np.ndarray, np.ndarray | None]
    outputs: dict[str, np.ndarray]
    classes: np.ndarray | None


class Evaluator:
    """Everything that a worker needs. It is sent to each once.

    Args:
        own_build, own_score, own_constraints: The steps that a subclass of `Objective` overrides, or None.
        own_names: Its `suggest` draws parameters that only its `build` understands.
    """

    def __init__(
        self,
        problem: Problem,
        own_build: Callable[[Params], Estimator] | None,
        own_score: Score | None,
        own_names: bool,
        own_constraints: Constrain | None = None,
    ) -> None:
        self.own_constraints = own_constraints
        self.problem, self.own_build, self.own_score, self._own_names = (
            problem,
            own_build,
            own_score,
            own_names,
        )
        lead = problem.lead
        varied = len(problem.candidates) > 1 or any(map(lead.prepares, lead.model_space.searched))
        self.cache = FoldCache(problem.task, varied)
        self.score = own_score or problem.task.scoring.score

    def evaluate(self, spec: TrialSpec, end: float = math.inf, report: Report | None = None) -> TrialResult:
        """`end` is the spec's deadline on this machine's clock. `report` asks the study's pruner."""
        candidate = self.problem.candidates[spec.config.family]
        training = self.training(spec, end)
        splits = self.cache.splits(spec.fidelity)
        card = Scorecard(self.problem, self.score, splits, report, candidate.trainer.checkpoints)
        training.pruning = card if card.prunes else None
        times: list[tuple[float, float]] = []
        models: list[PreparedModel] = []
        values: tuple[float, ...] = ()
        capped, footprint = False, {}
        widest = max(range(len(splits)), key=lambda number: len(splits[number][0]))
        with no_warnings(), native_threads(spec.threads), contextlib.suppress(Pruned):
            fits = candidate.trainer.cross_validate(training)
            while fit := _next_fit(fits, spec.threads):
                times.append((fit.seconds, fit.plain_seconds))
                if not fit.scorable:
                    break
                card.add(fit, Keep.PREDICTIONS in spec.keep)
                if self.own_constraints is not None:
                    card.constrain(fit, self.own_constraints)
                if len(times) - 1 == widest and self.problem.task.options.limits:
                    measured = fit.estimator
                capped |= candidate.builder.capped(fit.estimator.model_)
                if training.keeps_models and fit.deployable:
                    fit.estimator.features_ = fit.fold.train.features
                    candidate.builder.restore_threads(fit.estimator.model_)
                    models.append(fit.estimator)
            values = () if spec.fidelity.rounds else card.values()
            if values and self.problem.task.options.limits:
                candidate.builder.restore_threads(measured.model_)
                answers = [(valid, own) for (_, valid), own in zip(splits, card.answers, strict=False)]
                footprint = deployed_footprint(
                    self.problem, candidate.trainer, measured, splits[widest], answers
                )
        fit_seconds, plain_seconds = np.mean(times or [(0, 0)], axis=0).tolist()
        models = models if len(models) == len(training.folds) else []
        return TrialResult(
            values=values,
            fold_scores=card.fold_scores,
            seconds=Seconds(fit_seconds, fmean(card.seconds or [0]), plain_seconds, self.cache.seconds_a_row),
            reported=card.reported,
            train_scores=card.train_scores,
            spreads=(pstdev([seconds for seconds, _ in times] or [0.0]), pstdev(card.seconds or [0.0])),
            threshold=card.threshold,
            chosen=training.chosen,
            unfinished=training.unfinished,
            capped=capped,
            oof_predictions=card.answers,
            fold_models=models,
            model_bytes=sum(map(candidate.trainer.size, models)),
            footprint=footprint,
            constraints=card.constraints,
        )

    def training(self, spec: TrialSpec, end: float) -> Training:
        """The trial as its trainer sees it."""
        config, task = spec.config, self.problem.task
        candidate = self.problem.candidates[config.family]
        limits = task.options.limits or {}
        only_asks = self.own_score is None and self.own_constraints is None
        keeps_models = Keep.MODELS in spec.keep and task.deploys_fold_models
        stock = all(scoring.only_asks for scoring in task.goals.every_scoring)
        stock &= not (task.goals.has_costs or task.options.return_train_score)
        # A stand-in cannot be measured. A booster that is cut short has the right latency, but spare trees.
        stock &= not limits or (keeps_models and bool(candidate.trainer.chooses) and "size" not in limits)

        def build(more: Params) -> Estimator:
            return self.model(replace(config, model=config.model | training.chosen | more), spec.threads)

        training = Training(
            config.model,
            build,
            lambda model: candidate.wrap(model, config.params, only_scored=only_asks and not limits),
            self.cache.folds(candidate, config.preparation, spec.fidelity),
            Timer(end, spec.deadline.shortens, spec.deadline.usable),
            fast=only_asks and stock and self.own_build is None,
            keeps_models=keeps_models,
            rounds=spec.fidelity.rounds,
        )
        return training

    def model(self, config: Config, threads: int | None = None) -> Estimator:
        """The unfitted model, without its preparation."""
        builder = self.problem.candidates[config.family].builder
        if self.own_build is None or (config.exact and self._own_names):
            return builder.build(config.model, threads)
        own = self.own_build(self.problem.naming(config.family) | config.model)
        return builder.configure(fresh(own), threads)

    def estimator(self, config: Config, threads: int | None = None) -> PreparedModel:
        """The unfitted model for all rows, with its preparation."""
        candidate = self.problem.candidates[config.family]
        return candidate.wrap(candidate.builder.for_all_rows(self.model(config, threads)), config.params)

    def train_score(self, estimator: Estimator, rows: np.ndarray) -> float | None:
        """The main score on a sample of the `rows` that a model was fitted on, where that means something."""
        task = self.problem.task
        if not (task.scoring.is_stock and task.scores_training_rows) or self.own_score:
            return None
        sample = task.planner.at_most(labelled_rows(task, rows), SCORED_ROWS)
        part, estimator = task.data.part(sample), self.problem.with_offsets(estimator, sample)
        with contextlib.suppress(ValueError):  # The score may be undefined on a sample.
            return task.scoring.score_new_rows(
                estimator, part.X, plainest(part.y), take(task.weights, sample)
            )
        return None

    def test_score(self, estimator: Estimator, scoring: Scoring | None = None) -> float:
        """A score, by default the main one, on the rows that `test_size` set aside."""
        rows, *asked = self._test_rows()
        return self._scored(scoring, rows, self.problem.with_offsets(estimator, rows), *asked)

    def test_scores(self, estimator: Estimator) -> TestScores:
        """The same for every score, by name."""
        task = self.problem.task
        main, goals = task.scoring, task.goals
        named = dict(zip(goals.names, goals.each, strict=True)) | goals.reported
        others = {name: goal for name, goal in named.items() if not is_cost(goal) and goal is not main}
        scores = TestScores({name: self.test_score(estimator, goal) for name, goal in others.items()})
        scores.rows, X, y, weights = self._test_rows()
        scores.truth, scores.classes = (y, weights), None if task.classes is None else estimator.classes_
        estimator = self.problem.with_offsets(estimator, scores.rows)
        with answering_once(estimator, X, _TEST_METHODS) as outputs:
            scores[main.name] = self._scored(None, scores.rows, estimator, X, y, weights)
        scores.outputs = outputs
        return scores

    def _test_rows(self) -> tuple[np.ndarray, Table, np.ndarray, np.ndarray | None]:
        task, data = self.problem.task, self.problem.task.data
        if (rows := task.plan.test_rows) is None:
            raise ValueError("No rows were set aside. Pass test_size.")
        y, weights = task.validation((task.plan.rows, rows))
        y = plainest(data.labels[rows]) if task.needs_y else y  # In the user's own labels.
        return rows, take(data.X, rows), y, weights

    def _scored(self, scoring: Scoring | None, rows: np.ndarray, *asked: Any) -> float:
        task = self.problem.task
        if scoring is None and self.own_score is not None:
            return float(self.own_score(*asked))
        return (scoring or task.scoring).score_new_rows(*asked, params=task.data.score_params_of(rows))  # type: ignore[misc]


def _next_fit(fits: Iterator[FoldFit], threads: int) -> FoldFit | None:
    with joblib_threads(threads):
        return next(fits, None)
