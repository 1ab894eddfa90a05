"""One setting, fitted and scored on every fold."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optuna_zoo._threads import joblib_threads
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.estimators.blend import votes
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.prepared_detector import PreparedDetector
from optuna_zoo.estimators.protocol import weight_arguments
from optuna_zoo.families import BoostingFamily
from optuna_zoo.objectives.clock import Clock, RoundWatch
from optuna_zoo.objectives.problem import Problem
from optuna_zoo.objectives.rounds import MeanCurve
from optuna_zoo.scoring.goals import measure, summarise

Fitted = tuple[PreparedModel, Fold]


class _Dropped(Exception):
    pass


@dataclass
class Evaluation:
    """The steps are the objective's, so that none that a subclass overrides is bypassed.

    Attributes:
        only_asks: The score looks only at a model's answers.
        fast: Anything that predicts alike may stand in for the fitted model.
        drops: Takes the scores so far after each fold but the last, and says whether to give up.
        stops: The same, for a network's scores on its way through the first fold.
        votes: If it is a list, it collects each fold's answers for a blend.
        last: The last fold and its model.
    """

    problem: Problem
    build: Callable[[dict[str, Any]], Any]
    score: Callable[[PreparedModel, Any, np.ndarray, np.ndarray | None], float]
    only_asks: bool
    fast: bool
    threads: int
    clock: Clock = field(default_factory=Clock)
    drops: Callable[[list[float]], bool] | None = None
    stops: Callable[[list[float]], bool] | None = None
    votes: list[np.ndarray] | None = None
    last: Fitted | None = None
    rounds: int | None = None
    capped: bool = False
    still_improving: bool = False
    fit_seconds: list[float] = field(default_factory=list)
    score_seconds: float = 0.0
    saved_seconds: float = 0.0
    fold_scores: list[float] = field(default_factory=list)
    checkpoint_scores: list[float] = field(default_factory=list)
    _params: dict[str, Any] = field(default_factory=dict)
    _measures: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    _reusable: list[Fitted] | None = None

    def run(self, params: dict[str, Any]) -> float | None:
        """The mean score; None if the setting was dropped."""
        self._params = params
        try:
            params = self.with_rounds(params)
            if self._reusable is not None:
                return self._mean(self._reusable)
            self.fit_seconds = []
            model = self.build(params)
            return self._mean((self._fit_plainly(model, f), f) for f in self._each_fold())
        except _Dropped:
            return None

    def values(self, score: float) -> list[float]:
        """One for each goal, given the main `score`."""
        goals = self.problem.exam.goals.each
        main = self.problem.scoring
        return [score if g is main else _finite(summarise(g, self._measures[i])) for i, g in enumerate(goals)]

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
        total = len(self.problem.plan.splits)
        for done in range(total):
            if done:
                self.clock.check(
                    ahead=min(self.fit_seconds, default=0.0) + self.score_seconds, fits=total - done
                )
            yield self.problem.fold(done)

    def _fit_plainly(self, model: Any, fold: Fold) -> PreparedModel:
        recipe, start = self.problem.recipe, time.monotonic()
        fits = len(self.problem.plan.splits) - len(self.fit_seconds)
        if self.fast and recipe.is_plain(model) and (shortcut := recipe.family.shortcut(model, fold)):
            train = replace(fold.train, X=shortcut.X)
            estimator = self._fit(self._wrap(shortcut.model), fold, train=train)
            estimator.features_, self.fit_seconds[-1] = shortcut, time.monotonic() - start
            self.saved_seconds = shortcut.saved * (2.3 if estimator.calibrate else 1)  # With its inner folds.
            return estimator
        if recipe.keeps_time(model):
            return self._train(self._wrap(model), fold, fits)
        if self.clock.deadline == math.inf or not recipe.can_stop(model):
            return self._fit(self._wrap(model), fold)
        watch = RoundWatch(self.clock, recipe.rounds_of(model), fits)
        estimator = self._fit(self._wrap(model), fold, recipe.watched(watch))
        watch.raise_if_stopped()
        return estimator

    def _train(self, estimator: PreparedModel, fold: Fold, fits: int) -> PreparedModel:
        """A network gets its share of the time, and on the first fold is scored as it goes."""
        stopped: list[bool] = []

        def report(checkpoint: int) -> bool:
            self.checkpoint_scores.append(self.score(self._on(estimator, fold), fold.X, fold.y, fold.weights))
            stopped.append(bool(self.stops and self.stops(self.checkpoint_scores)))
            return stopped[-1]

        def fit(model: Any, train: Prepared) -> None:
            watched = not self.fit_seconds and self.problem.scoring.mode != "pooled"
            seconds, weights = self.clock.training_share(fits), weight_arguments(model, train.weights)
            model.fit(train.X, train.y, **weights, seconds=seconds, report=report if watched else None)

        self._fit(estimator, fold, fit)
        if any(stopped):
            raise _Dropped
        self.still_improving |= getattr(estimator.model_, "cut_short_", False)
        return estimator

    def _wrap(self, model: Any) -> PreparedModel:
        estimator = self.problem.wrap(model, self._params)
        if self.only_asks and isinstance(estimator, PreparedDetector):
            estimator.ranks_only = all(scoring.ranks for scoring in self.problem.exam.goals.scorings)
        return estimator

    def _fit(
        self, estimator: PreparedModel, fold: Fold, fit: Any = None, train: Prepared | None = None
    ) -> PreparedModel:
        start = time.monotonic()
        with joblib_threads(self.threads):
            # Boosters, networks and a shortcut's model do not write into their input.
            estimator.fit_prepared(train or fold.train, fit, copy=fit is None and train is None)
        self.fit_seconds.append(time.monotonic() - start)
        self.capped |= self.problem.recipe.capped(estimator.model_)
        return self._on(estimator, fold)

    def _on(self, estimator: PreparedModel, fold: Fold) -> PreparedModel:
        """Ready `estimator` to be asked about the fold's validation rows."""
        estimator.features_ = fold.features
        if self.problem.classes is not None:
            estimator.classes_ = self.problem.classes
        return estimator

    def _mean(self, fitted: Iterable[Fitted]) -> float:
        scoring, fitted = self.problem.scoring, self._observed(fitted)
        if scoring.mode == "pooled":
            return _finite(scoring.pool([scoring.ask(model, f.X, f.y, f.weights) for model, f in fitted]))
        self.fold_scores = []
        for estimator, fold in fitted:
            self._add_score(self._timed_score(estimator, fold), may_drop=self._reusable is None)
        return float(np.mean(self.fold_scores))

    def _observed(self, fitted: Iterable[Fitted]) -> Iterator[Fitted]:
        """Takes what else is wanted of each fold's model, unless its score dropped the setting."""
        for number, (estimator, fold) in enumerate(fitted):
            yield estimator, fold
            for place, goal in enumerate(self.problem.exam.goals.each):
                if goal is not self.problem.scoring:
                    self._measures[place].append(measure(goal, estimator, fold, self.fit_seconds[number]))
            if self.votes is not None:
                self.votes.append(votes(estimator, fold.X))
            self.last = estimator, fold

    def _timed_score(self, estimator: PreparedModel, fold: Fold) -> float:
        start = time.monotonic()
        score = self.score(estimator, fold.X, fold.y, fold.weights)
        self.score_seconds = time.monotonic() - start
        return score

    def _add_score(self, score: float, may_drop: bool) -> None:
        self.fold_scores.append(_finite(score))
        more = len(self.fold_scores) < len(self.problem.plan.splits)
        if may_drop and more and self.drops and self.drops(self.fold_scores):
            raise _Dropped

    def _choose_rounds(self, longest: Any) -> list[Fitted] | None:
        """Set `rounds`. Returns the folds' models, cut to that count, if they can be scored."""
        problem, family, total = self.problem, self.problem.request.family, len(self.problem.plan.splits)
        assert isinstance(family, BoostingFamily)
        runs: list[tuple[PreparedModel, Any, Fold]] = []
        # The first fold ends at its share of the time, and no later one runs more rounds.
        share = self.clock.share(total if self.fast and total > 1 else 2 * total)
        curve = MeanCurve()

        def boost(fold: Fold) -> None:
            until = self.clock.deadline if runs else time.monotonic() + share

            def fit(model: Any, train: Prepared) -> None:
                curve.start_fold()
                family.boost(model, train, valid, lambda loss: curve.watch(loss) or time.monotonic() > until)

            valid = fold.validation
            if len(valid.y) and len(np.unique(fold.train.y)) > 1:
                estimator = self._fit(self._wrap(longest), fold, fit)
                runs.append((estimator, estimator.model_, fold))
            self.clock.check()

        def cut(estimator: PreparedModel, model: Any, fold: Fold) -> Fitted:
            estimator.model_ = estimator.predictor_ = family.truncated(model, curve.rounds)
            return estimator, fold

        if total > 1:
            for done, fold in enumerate(self._each_fold(), 1):
                boost(fold)
                if self.fast and self.drops and len(runs) == done < total:
                    read = (
                        family.score_of_loss(longest, problem.scoring.name)
                        if problem.scoring.is_named
                        else None
                    )
                    if read is None or len(fold.validation.y) < len(fold.y) or fold.y.ndim > 1:
                        score = self._timed_score(*cut(*runs[-1]))
                    else:
                        unit = getattr(fold.train.target, "scale_", 1.0)
                        score = unit * read(curve.folds[-1][curve.rounds - 1])
                    self._add_score(score, may_drop=True)
        if len(runs) < 2:
            # One curve is that fold's own, so the count has to come from inside its training rows.
            curve, runs = MeanCurve(), []
            if (inner := problem.inner_fold()) is not None:
                boost(inner)
            self.rounds = curve.rounds if runs else min(100, problem.recipe.max_rounds)
            self.still_improving = bool(runs) and curve.still_improving
            return None
        self.rounds, self.still_improving = curve.rounds, curve.still_improving
        # Early stopping ran past the count, and the final fit will not.
        self.fit_seconds = [
            s * min(1, curve.rounds / len(losses))
            for s, losses in zip(self.fit_seconds, curve.folds, strict=True)
        ]
        return [cut(*run) for run in runs] if self.fast and len(runs) == total else None


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise ValueError(f"The score of a fold is {score}.")
    return float(score)
