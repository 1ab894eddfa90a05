"""Models whose trials share work that is done once a fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.folds import Fold
from optuna_zoo.estimators.common.requests import declines_weights
from optuna_zoo.training.base import FoldFit, Trainer, Training, timed_fit

_CALIBRATED_FITS = 2.3  # A fit and its three inner ones, on two thirds of the rows each.


@dataclass(frozen=True)
class Shortcut:
    """A cheaper fit with the same predictions: `model`, fitted on `X`, is asked about `validation`.

    With no `X`, it is a regressor that needs no fit. `saved` is about how many seconds longer
    the plain fit would take, for planning the final one.
    """

    model: Estimator
    X: "Table | None"
    validation: Table
    saved: float

    def transform(self, rows: Table) -> Table:
        return self.validation


@dataclass
class SharedWorkTrainer(Trainer):
    """`shortcut` gives the fast path for a model on a fold, if there is one for its settings."""

    shortcut: Callable[[Estimator, Fold], Shortcut | None]
    instant: bool = False

    @property
    def is_instant(self) -> bool:
        return self.instant

    def fit_fold(self, model: Estimator, fold: Fold, number: int, training: Training) -> FoldFit:
        start = time.monotonic()
        allowed = training.fast and self.is_own(model) and not fold.train.fit_params
        allowed &= not declines_weights(model, "fit")
        shortcut = self.shortcut(model, fold) if allowed else None
        if shortcut is None:
            return super().fit_fold(model, fold, number, training)
        estimator = training.wrap(shortcut.model)
        if shortcut.X is None:
            estimator.model_ = estimator.predictor_ = shortcut.model
            estimator.target_ = fold.train.target
        else:
            timed_fit(estimator, fold, train=replace(fold.train, X=shortcut.X))
        estimator.features_ = shortcut
        seconds = time.monotonic() - start
        saved = shortcut.saved * (_CALIBRATED_FITS if estimator.calibrate else 1)
        return FoldFit(estimator, fold, seconds, seconds + saved, deployable=False)
