"""Boosters, whose library reports a validation loss each round, so that rounds need no search."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.dataset import Rowset
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.data.relevance import Relevance, checked_queries, is_scored
from optuna_zoo.data.survival import has_comparable_pair
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.estimators.common.requests import declines_weights
from optuna_zoo.model.fitting.orderings import by_query, for_training, is_ordering
from optuna_zoo.model.fitting.pipelines import fit_earlier_steps, with_last_step
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.query_scores import QueryScore
from optuna_zoo.training.base import FoldFit, Trainer, Training, timed_fit
from optuna_zoo.training.binned import Trees
from optuna_zoo.training.mean_curve import MeanCurve
from optuna_zoo.training.timer import Timer
from optuna_zoo.workers.jobs import OutOfTime

Watch = Callable[[float], bool]

_USUAL_ROUNDS = 130  # What early stopping runs at the first trials' rate, before any trial has shown it.
_PLENTY_OF_ROWS = 3000  # Choosing one count on this many validation rows does not flatter their score.
_LOWEST_RATE, _HIGHEST_RATE = 0.01, 0.2  # Steps outside this range gain nothing.
_MOST_SLOWING = 5
_STEADY_ROUNDS = 10  # After these, the pace of a fit is known.
_SCORING_SHARE = 0.6  # Of the time that a validation row takes, this much comes after the last round.
_BYTES_A_TREE = 10_000


class Laps:
    """Times the rounds of one fit, and ends it when `stop` says so."""

    def __init__(self, stop: Watch) -> None:
        self._stop = stop
        self._start = self._first = self._last = time.monotonic()
        self.done = 0

    def __call__(self, loss: float) -> bool:
        self._last = time.monotonic()
        if self.done == 0:
            self._first = self._last
        self.done += 1
        return self._stop(loss)

    def seconds(self, rounds: float) -> float:
        """What a fit of `rounds` takes. The first round also pays for binning."""
        return self._first - self._start + (rounds - 1) * (self._last - self._first) / max(self.done - 1, 1)


@dataclass
class BoostingTrainer(Trainer):
    """A subclass for each library supplies `boost` and `truncated`.

    A model that `is_known` refuses goes through its own `fit`, untouched.

    Attributes:
        is_known: Whether a booster's settings, and the arguments of its `fit`, are all safe in our loop.
        rounds, rate: The names of these parameters, as the user spells them.
        max_rounds: The cap, where early stopping chooses the rounds. None leaves them to the space.
        patience: The library's own early-stopping parameter, if the user set it. It needs validation rows.
        cap: The rounds that the user set beside `patience`.
        untuned_rounds: The untuned model's, unless that model stops early too.
    """

    is_known: Callable[[Estimator], bool]
    rounds: str
    rate: str
    default_rounds: int
    max_rounds: int | None = None
    patience: str | None = None
    cap: int | None = None
    untuned_rounds: int | None = None
    fits_last_step = True

    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        """Fit `model`. After each round pass its loss on `valid` to `watch`, and stop when that is true.

        With no `valid`, pass NaN. Either way, leave the model's parameters as they were. For ranking and
        survival, `train` is in the library's form already, and `for_library` puts `valid` in it.
        """
        raise NotImplementedError

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        """Something that predicts with the first `rounds` of `model`, which must keep the rest."""
        raise NotImplementedError

    def relabel(self, fitted: Estimator, name: str, rounds: int) -> None:
        """Make a fitted model's `get_params` show the rounds that it predicts with."""
        fitted.set_params(**{name: rounds})

    def shares_bins(self, model: Estimator) -> bool:
        """Whether `boost_binned` would give the same trees as `boost`."""
        return False

    def boost_binned(self, model: Estimator, fold: Fold, watch: Watch) -> Trees:
        """As `boost`, on bins that the fold keeps for every trial. `model` stays unfitted."""
        raise NotImplementedError

    @property
    def chooses(self) -> str | None:
        return self.rounds if self.max_rounds else None

    @property
    def chosen_name(self) -> str:
        return self.rounds

    @property
    def takes_over(self) -> Params:
        if self.patience is None:
            return {}
        return {self.patience: None} | ({self.rounds: most} if (most := self.max_rounds or self.cap) else {})

    @property
    def untuned(self) -> Params:
        return {self.rounds: self.untuned_rounds} if self.untuned_rounds else {}

    def can_stop(self, model: Estimator) -> bool:
        return self.is_own(booster := last_step(model)) and self.is_known(booster)

    def cross_validate(self, training: Training) -> Iterator[FoldFit]:
        longest = self._longest(training)
        if training.rounds and self.can_stop(model := longest or training.build({})):
            yield self._time(model, training, _USUAL_ROUNDS if longest else self._rounds_of(model))
        elif longest is not None and (fits := self._stop_early(longest, training)):
            yield from fits
        else:
            yield from super().cross_validate(training)

    def settle(self, training: Training) -> Params:
        if (longest := self._longest(training)) is not None:
            self._stop_early(longest, training)
        return training.chosen

    def _longest(self, training: Training) -> Estimator | None:
        """The model with the most rounds allowed, if their count is left to early stopping."""
        if self.max_rounds is None or self.rounds in training.params:
            return None
        model = training.build({self.rounds: self.max_rounds})
        as_asked = model.get_params().get(self.rounds) == self.max_rounds
        return model if as_asked and self.is_known(last_step(model)) else None

    def _rounds_of(self, model: Estimator) -> int:
        return int(model.get_params().get(self.rounds) or self.default_rounds)

    def _boost(self, model: Estimator, train: Prepared, watch: Watch, valid: Prepared | None = None) -> None:
        model, train, valid = fit_earlier_steps(model, train, valid)
        self.boost(model, for_training(model, train), valid and by_query(valid), watch)

    def _time(self, model: Estimator, training: Training, rounds: int) -> FoldFit:
        fold = training.folds.get(0)
        laps: Laps = Laps(lambda loss: laps.done == training.rounds or training.timer.is_up)
        valid = fold.validation if _can_validate(fold) and self.max_rounds else None
        fit = timed_fit(training.wrap(model), fold, partial(self._boost, watch=laps, valid=valid))
        return replace(fit, seconds=laps.seconds(rounds), scorable=False)

    def _stop_early(self, longest: Estimator, training: Training) -> list[FoldFit] | None:
        """Choose the rounds. Returns the folds' models, cut to that count, if they can be scored."""
        folds, curve = training.folds, MeanCurve()
        runs: list[tuple[FoldFit, Laps]] = []

        def run(fold: Fold, fits: int, overhead: float) -> None:
            timer = training.timer
            fitting = 1 - _SCORING_SHARE * len(fold.y) / (len(fold.y) + len(fold.train.y))
            until = time.monotonic() + fitting * timer.share(fits, overhead) if timer.shortens else timer.end
            laps = Laps(lambda loss: curve.watch(loss) or time.monotonic() > until)
            curve.start_fold()
            runs.append((self._watched_fit(longest, fold, laps, training), laps))
            timer.check()

        # One small fold's curve is its own, so the count then has to come from inside its training rows.
        enough = len(folds) > 1 or len(folds.get(0).y) >= _PLENTY_OF_ROWS
        again = 0 if training.fast and enough else len(folds)
        for number in range(len(folds) if enough else 0):
            if _can_validate(fold := folds.get(number)):
                run(fold, len(folds) - number + again, folds.seconds_to_prepare(number + 1))
                if training.pruning and training.fast and len(runs) == number + 1 < len(folds):
                    training.pruning.after_fold(self._cut(runs[-1][0].estimator, curve.rounds), fold)
        if len(runs) < min(2, len(folds)):
            curve, runs, again = MeanCurve(), [], len(folds)
            if (inner := folds.inner()) is not None and _can_validate(inner):
                run(inner, 1 + again, 0.0)
        rounds = curve.rounds if runs else min(self.default_rounds, self._rounds_of(longest))
        training.chosen[self.rounds] = rounds
        training.unfinished = bool(runs) and curve.still_improving
        if again or len(runs) < len(folds):
            return None
        return [self._ended(fit, rounds, laps.seconds(rounds)) for fit, laps in runs]

    def _watched_fit(self, model: Estimator, fold: Fold, watch: Watch, training: Training) -> FoldFit:
        estimator = training.wrap(model)
        only_scored = training.fast and not training.keeps_models
        rows = fold.train
        usual = isinstance(rows.X, np.ndarray | pd.DataFrame) and rows.y.ndim == 1 and not rows.fit_params
        usual &= not (declines_weights(model, "fit") or is_ordering(rows))
        if not (only_scored and usual and self.is_own(model) and self.shares_bins(model)):
            return timed_fit(estimator, fold, partial(self._boost, watch=watch, valid=fold.validation))

        def fit(own: Estimator, train: Prepared) -> None:
            estimator.model_ = estimator.predictor_ = cast(Estimator, self.boost_binned(own, fold, watch))

        return replace(timed_fit(estimator, fold, fit), deployable=False)

    def _ended(self, fit: FoldFit, rounds: int, seconds: float) -> FoldFit:
        if isinstance(trees := self._cut(fit.estimator, rounds).model_, Trees):
            return replace(fit, plain_seconds=seconds + trees.saved)
        self._set_rounds(fit.estimator, rounds)
        return replace(fit, plain_seconds=seconds)

    def _cut(self, estimator: PreparedModel, rounds: int) -> PreparedModel:
        if isinstance(model := estimator.model_, Trees):
            model.rounds = rounds
        else:
            estimator.predictor_ = with_last_step(model, self.truncated(last_step(model), rounds))
        return estimator

    def _set_rounds(self, estimator: PreparedModel, rounds: int) -> None:
        estimator.model.set_params(**{self.rounds: rounds})
        self.relabel(last_step(estimator.model_), self.rounds.rpartition("__")[2], rounds)

    def fit_fold(self, model: Estimator, fold: Fold, number: int, training: Training) -> FoldFit:
        """With a set count of rounds, a fit is given up as soon as it cannot end in time."""
        timer = training.timer
        if timer.end == math.inf or not self.can_stop(model):
            return super().fit_fold(model, fold, number, training)
        rounds, fits = self._rounds_of(model), len(training.folds) - number

        def is_late(loss: float) -> bool:
            steady = timer.shortens and laps.done > _STEADY_ROUNDS
            ahead = fits * laps.seconds(rounds) - laps.seconds(laps.done) if steady else 0.0
            late.append(laps.done < rounds and time.monotonic() + timer.usable * ahead > timer.end)
            return late[-1]

        late, laps = [False], Laps(is_late)
        fit = timed_fit(training.wrap(model), fold, partial(self._boost, watch=laps))
        if late[-1]:
            raise OutOfTime
        return fit

    def refit(self, estimator: PreparedModel, rows: Rowset, timer: Timer) -> Params:
        """At the deadline, the model keeps the rounds so far."""
        if timer.end == math.inf or not self.can_stop(estimator.model):
            return super().refit(estimator, rows, timer)
        laps = Laps(lambda loss: timer.is_up)
        estimator.fit_rows(rows, partial(self._boost, watch=laps))
        if not timer.is_up or laps.done in (0, self._rounds_of(estimator.model)):
            return {}
        self._set_rounds(estimator, laps.done)
        return {self.rounds: laps.done}

    def rescaled(self, params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
        """Change the rounds by `times`, and return them with the learning rate that matches."""
        rate = params.get(self.rate)
        if rate is None or self.rounds not in params:
            return {}, 1.0
        highest = max(rate, _HIGHEST_RATE)
        slowing = min(_MOST_SLOWING, max(1, rate / _LOWEST_RATE))
        times = max(min(times, further * slowing), rate / highest)
        rounds = max(1, round(params[self.rounds] * times))
        return {self.rate: min(rate * further / times, highest), self.rounds: rounds}, times

    def size(self, estimator: PreparedModel) -> int:
        """Pickling a booster to count its bytes would take a tenth of its fit."""
        classes = len(getattr(estimator, "classes_", ()))
        return _BYTES_A_TREE * self._rounds_of(estimator.model) * (classes if classes > 2 else 1)


def ranking_loss(valid: Prepared | None) -> Callable[[np.ndarray], float] | None:
    """For ranking, what the study's score falls short of 1 by, given the predictions for `valid`."""
    if valid is None or not isinstance(valid.target, Relevance):
        return None
    score = QueryScore(valid.target.score, valid.y, checked_queries(valid.inner.queries), valid.weights)
    return lambda predictions: 1 - score(predictions)


def _can_validate(fold: Fold) -> bool:
    valid = fold.validation
    if valid.target.task == "ranking":
        return bool(is_scored(valid.y, checked_queries(valid.inner.queries), valid.weights).any())
    if valid.target.task == "survival":
        return has_comparable_pair(valid.y)
    return len(valid.y) > 0 and len(np.unique(fold.train.y)) > 1
