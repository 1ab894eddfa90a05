"""One setting, fitted and scored on every fold."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna import TrialPruned

from optuna_zoo._threads import joblib_threads
from optuna_zoo.data.folds import Fold
from optuna_zoo.estimators import PreparedModel
from optuna_zoo.families import BoostingFamily
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.objectives.rounds import MeanCurve


class OutOfTime(TrialPruned):
    """The trial could not end before the deadline."""


@dataclass
class Limits:
    """What the search allows a trial.

    Attributes:
        deadline: On the clock of `time.monotonic`.
        fold_budget: Seconds. When set, the folds that do not fit into it leave the plan for good.
    """

    deadline: float = math.inf
    fold_budget: float | None = None

    def expired(self) -> bool:
        return time.monotonic() > self.deadline


@dataclass
class Evaluation:
    """The steps are the objective's, so that none that a subclass overrides is bypassed.

    Attributes:
        reuse: The models that drew the loss curves may be cut short and scored, in place of new fits.
        report: Takes the running mean after each fold but the last, and may raise `TrialPruned`.
    """

    problem: Problem
    build: Callable[[dict[str, Any]], Any]
    score: Callable[[PreparedModel, Any, np.ndarray, np.ndarray | None], float]
    reuse: bool
    limits: Limits
    threads: int
    report: Callable[[int, float], None] | None = None
    rounds: int | None = None
    capped: bool = False
    fit_seconds: list[float] = field(default_factory=list)
    fold_scores: list[float] = field(default_factory=list)
    _reusable: list[tuple[PreparedModel, Fold]] | None = None

    def run(self, params: dict[str, Any]) -> float:
        """The mean score."""
        params = self.with_rounds(params)
        if self._reusable is not None:
            return self._mean(self._reusable)
        return self._mean(self._fit_each(self.build(params)), reporting=True)

    def with_rounds(self, params: dict[str, Any]) -> dict[str, Any]:
        """`params` with a count of boosting rounds, where that is left to early stopping."""
        recipe = self.problem.recipe
        if recipe.rounds is None or recipe.rounds in params:
            return params
        longest = self.build({**params, recipe.rounds: recipe.max_rounds})
        if not (recipe.belongs(longest) and longest.get_params().get(recipe.rounds) == recipe.max_rounds):
            return params  # An overridden build has other plans.
        self._reusable = self._choose_rounds(longest)
        return {**params, recipe.rounds: self.rounds}

    def _each_fold(self) -> Iterator[Fold]:
        problem, start = self.problem, time.monotonic()
        for done in range(total := len(problem.plan.splits)):
            if done:
                now = time.monotonic()
                each = (now - start) / done
                # A second fold is worth more than later ones: one split alone is easy to overfit.
                if (budget := self.limits.fold_budget) and each * (done + 1) > budget * (
                    1.6 if done == 1 else 1
                ):
                    problem.plan = problem.plan.first(done)
                    return
                if now + each * (total - done) > self.limits.deadline:
                    raise OutOfTime
            yield problem.fold(done)

    def _fit(self, model: Any, fold: Fold, fit: Any = None) -> PreparedModel:
        start = time.monotonic()
        with joblib_threads(self.threads):
            estimator = self.problem.wrap(model).fit_prepared(fold.train, fit)
        self.fit_seconds.append(time.monotonic() - start)
        self.capped |= self.problem.recipe.capped(estimator.model_)
        estimator.features_ = fold.features
        if self.problem.classes is not None:
            estimator.classes_ = self.problem.classes
        return estimator

    def _fit_each(self, model: Any) -> Iterator[tuple[PreparedModel, Fold]]:
        return ((self._fit(model, fold), fold) for fold in self._each_fold())

    def _mean(self, fitted: Iterable[tuple[PreparedModel, Fold]], reporting: bool = False) -> float:
        scoring = self.problem.scoring
        if scoring.mode == "pooled":
            return _finite(scoring.pool([scoring.ask(model, f.X, f.y, f.weights) for model, f in fitted]))
        self.fold_scores = []
        for estimator, fold in fitted:
            self.fold_scores.append(_finite(self.score(estimator, fold.X, fold.y, fold.weights)))
            done = len(self.fold_scores)
            if reporting and self.report and done < len(self.problem.plan.splits):
                self.report(done - 1, float(np.mean(self.fold_scores)))
        return float(np.mean(self.fold_scores))

    def _choose_rounds(self, longest: Any) -> list[tuple[PreparedModel, Fold]] | None:
        """Set `rounds`. Returns the folds' models, cut to that count, if they can be scored."""
        problem, family = self.problem, self.problem.request.family
        assert isinstance(family, BoostingFamily)
        curve = MeanCurve(self.limits.expired)
        runs: list[tuple[PreparedModel, Any, Fold]] = []

        def boost(fold: Fold) -> None:
            def fit(model: Any, train: Any) -> None:
                curve.start_fold()
                family.boost(model, train, valid, curve.watch)

            valid = fold.validation()
            if len(valid.y) and len(np.unique(fold.train.y)) > 1:
                estimator = self._fit(longest, fold, fit)
                runs.append((estimator, estimator.model_, fold))
            if self.limits.expired():
                raise OutOfTime

        def cut() -> list[tuple[PreparedModel, Fold]]:
            for estimator, model, _ in runs:
                estimator.model_ = estimator.predictor_ = family.truncated(model, curve.rounds)
            return [(estimator, fold) for estimator, _, fold in runs]

        if len(problem.plan.splits) > 1:
            for done, fold in enumerate(self._each_fold(), 1):
                boost(fold)
                if self.reuse and self.report and len(runs) == done < len(problem.plan.splits):
                    self.report(done - 1, self._mean(cut()))
        if len(runs) < 2:
            # One curve is that fold's own, so the count has to come from inside its training rows.
            curve, runs = MeanCurve(self.limits.expired), []
            if (inner := problem.inner_fold()) is not None:
                boost(inner)
            self.rounds = curve.rounds if runs else min(100, problem.recipe.max_rounds)
            return None
        self.rounds = curve.rounds
        return cut() if self.reuse and len(runs) == len(problem.plan.splits) else None


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise ValueError(f"The score of a fold is {score}.")
    return float(score)
