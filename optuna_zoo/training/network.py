"""Networks, whose `fit` takes `seconds` and `report`, and which can `resume`."""

import importlib
import time
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.dataset import Rowset
from optuna_zoo.data.encoders.base import SupervisedEncoder
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.model.fitting.inner_splits import fit_arguments
from optuna_zoo.model.fitting.pipelines import fit_earlier_steps
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.training.base import FoldFit, Trainer, Training, timed_fit
from optuna_zoo.training.timer import Timer

_BRIEFEST = 0.05  # Seconds. A network always takes a few steps.
_MOST_LENGTHENING = 2.5
_TIMED_SECONDS = 0.3  # Enough steps to tell how long the whole plan would take.


class NetworkTrainer(Trainer):
    checkpoints = 4
    adapts = True
    fits_last_step = True

    def fit_fold(self, model: Estimator, fold: Fold, number: int, training: Training) -> FoldFit:
        """A network gets its share of the time, and on the first fold shows a pruner how it is doing."""
        if not _keeps_time(model):
            return super().fit_fold(model, fold, number, training)
        importlib.import_module("torch")  # A network would load it within the time that it is given.
        estimator, folds, pruning = training.wrap(model), training.folds, training.pruning
        seconds = training.timer.share(len(folds) - number, folds.seconds_to_prepare(number + 1))
        until = time.monotonic() + (_TIMED_SECONDS if training.rounds else seconds)
        report = None
        if pruning is not None and number == 0:
            report = partial(pruning.at_checkpoint, estimator=estimator, fold=fold)
        fit = timed_fit(estimator, fold, partial(_train, until=until, report=report))
        network = last_step(estimator.model_)
        training.unfinished |= getattr(network, "cut_short_", False)
        return replace(fit, seconds=network.planned_seconds_, scorable=False) if training.rounds else fit

    def refit(self, estimator: PreparedModel, rows: Rowset, timer: Timer) -> Params:
        if not _keeps_time(estimator.model):
            return super().refit(estimator, rows, timer)
        estimator.fit_rows(rows, partial(_train, until=time.monotonic() + timer.share(1)))
        return {}

    def rescaled(self, params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
        """A network that stops early cannot lose by a longer plan."""
        if times <= 1 or "epochs" not in params or not params.get("early_stopping"):
            return {}, 1.0
        times = min(times, _MOST_LENGTHENING)
        return {"epochs": round(params["epochs"] * times)}, times

    def can_extend(self, estimator: PreparedModel) -> bool:
        """Not with target means: on the fold's own rows, they would now hold each row's own target."""
        if isinstance(estimator.model_, Pipeline) or not _keeps_time(estimator.model_):
            return False
        if any(
            isinstance(step.encoder, SupervisedEncoder) for step in getattr(estimator.features_, "steps_", ())
        ):
            return False
        seen = getattr(estimator.target_, "classes_", None)
        return seen is None or np.array_equal(seen, estimator.classes_)

    def extend(self, estimator: PreparedModel, rows: Rowset, timer: Timer) -> bool:
        return estimator.resume(rows.X, rows.y, rows.weights, time.monotonic() + timer.share(1))

    def notes(self, estimator: PreparedModel) -> list[str]:
        if getattr(last_step(estimator.model_), "cut_short_", False):
            return ["its training was shortened to fit the time"]
        return []


def _keeps_time(model: Estimator) -> bool:
    """A subclass, or what an overridden `build` returns, may not."""
    return bool(has_fit_parameter(last_step(model), "seconds"))


def _train(model: Estimator, train: Prepared, until: float, report: object = None) -> None:
    network, train, _ = fit_earlier_steps(model, train)
    arguments = fit_arguments(network, train)
    seconds = max(until - time.monotonic(), _BRIEFEST)
    network.fit(train.X, train.y, **arguments, seconds=seconds, report=report)
