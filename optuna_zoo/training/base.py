"""The plain trainer, and what every trainer is given."""

import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import cloudpickle

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.dataset import Rowset
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.model.prepared import Fit, PreparedModel
from optuna_zoo.training.timer import Timer


class Folds(Protocol):
    """A trial's folds, each prepared when it is first asked for."""

    def __len__(self) -> int: ...

    def get(self, number: int) -> Fold: ...

    def inner(self) -> Fold | None:
        """A split of the first fold's training rows, if they allow one."""

    def seconds_to_prepare(self, first: int) -> float:
        """About how long the folds from `first` on will take to prepare."""


class Pruning(Protocol):
    """Shows a model to the study's pruner part way through a trial. Each method raises to end the trial."""

    def after_fold(self, estimator: PreparedModel, fold: Fold) -> None: ...

    def at_checkpoint(self, number: int, estimator: PreparedModel, fold: Fold) -> None: ...


@dataclass
class Training:
    """One trial, as its trainer sees it. The trainer fills in `chosen` and `unfinished`.

    Attributes:
        build: Gives the unfitted model, with some parameters added to the trial's.
        wrap: Puts the preparation around a model.
        fast: Anything that predicts alike may stand in for the fitted model.
        keeps_models: The fitted models may be deployed, so a stand-in would have to be fitted again.
        rounds: If it is set, the trial is only timed, on about this many rounds.
        chosen: The parameters that training settled.
        unfinished: The time or a cap ended the training while the model was still improving.
    """

    params: ReadOnlyParams
    build: Callable[[Params], Estimator]
    wrap: Callable[[Estimator], PreparedModel]
    folds: Folds
    timer: Timer
    fast: bool = False
    keeps_models: bool = False
    rounds: int | None = None
    pruning: Pruning | None = None
    chosen: Params = field(default_factory=dict)
    unfinished: bool = False


@dataclass(frozen=True)
class FoldFit:
    """One fold's fitted model.

    Attributes:
        seconds: What the fit took; if it was only timed, what the whole of it would take.
        plain_seconds: What the model's own `fit` would take on the same rows.
        deployable: The model can also answer about other rows than the fold's.
        scorable: The fit was not only timed.
    """

    estimator: PreparedModel
    fold: Fold
    seconds: float
    plain_seconds: float
    deployable: bool = True
    scorable: bool = True


@dataclass
class Trainer:
    """How a family's models are fitted. This one calls the model's own `fit`, which cannot be stopped.

    A family returns a subclass from `trainer(data)`. Trials go through `fit_fold`, and the final fit through
    `refit`.

    Attributes:
        is_own: Whether a model is the library's own class, whose `fit` no subclass has changed.
        checkpoints: How many reports a pruner gets before that of the first fold.
        adapts: A fit takes whatever time it is given, so it never needs fewer rows.
        fits_last_step: It also serves a pipeline that ends in its kind of model.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> class Counting(oz.Trainer):
        ...     def notes(self, estimator):
        ...         return [f"the smallest class has {estimator.model_.class_count_.min():.0f} rows"]
        >>> class NaiveBayes(oz.Family):
        ...     name = "naive_bayes"
        ...     estimators = {"classification": GaussianNB}
        ...     def space(self, data):
        ...         return oz.Space(var_smoothing=oz.Float(1e-12, 1e-3, log=True))
        ...     def trainer(self, data):
        ...         return Counting(self.owns)
        >>> search = oz.tune(NaiveBayes(), *load_iris(return_X_y=True), n_trials=2, n_jobs=1, verbose=0)
        >>> "the smallest class has 50 rows" in " ".join(str(search).split())
        True
    """

    is_own: Callable[[Estimator], bool]
    checkpoints = 0
    adapts = False
    fits_last_step = False

    @property
    def chooses(self) -> str | None:
        """The parameter that training settles in place of the search."""
        return None

    @property
    def chosen_name(self) -> str | None:
        """The parameter that a stored trial's count of rounds belongs to, even if today's space sets it."""
        return None

    @property
    def takes_over(self) -> Params:
        """Parameters that the user set on the model and training now looks after, with their new values."""
        return {}

    @property
    def untuned(self) -> Params:
        """What the untuned model needs in order to be fitted as the user gave it."""
        return {}

    @property
    def is_instant(self) -> bool:
        """Whether a trial is all but free."""
        return False

    def can_stop(self, model: Estimator) -> bool:
        """Whether a fit of `model` in this process ends by its deadline."""
        return False

    def cross_validate(self, training: Training) -> Iterator[FoldFit]:
        """Fit a trial's model on each fold in turn, for as long as its deadline allows."""
        model, folds = training.build({}), training.folds
        quickest = 0.0
        for number in range(len(folds)):
            if number:
                training.timer.check(ahead=quickest * (len(folds) - number))
            fit = self.fit_fold(model, folds.get(number), number, training)
            quickest = min(quickest or fit.seconds, fit.seconds)
            yield fit

    def fit_fold(self, model: Estimator, fold: Fold, number: int, training: Training) -> FoldFit:
        """Fit a copy of the unfitted `model` on the prepared rows `fold.train`."""
        return timed_fit(training.wrap(model), fold)

    def settle(self, training: Training) -> Params:
        """The value of `chooses`, for a setting that has none yet."""
        return {}

    def refit(self, estimator: PreparedModel, rows: Rowset, timer: Timer) -> Params:
        """Fit on unprepared rows. Returns the parameters that the deadline changed."""
        estimator.fit_rows(rows)
        return {}

    def extend(self, estimator: PreparedModel, rows: Rowset, timer: Timer) -> bool:
        """Train a fold's model further on other rows, where it `can_extend`. Says whether it changed."""
        return False

    def can_extend(self, estimator: PreparedModel) -> bool:
        return False

    def rescaled(self, params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
        """Changes that bring a fit's cost near `times` that with `params`, and the factor reached.

        A model that learns in steps should go `further` times as far.
        """
        return {}, 1.0

    def size(self, estimator: PreparedModel) -> int:
        """About the bytes that a fitted model holds."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(estimator.predictor_, 5, buffers.append)
        return len(pickled) + sum(buffer.raw().nbytes for buffer in buffers)

    def notes(self, estimator: PreparedModel) -> list[str]:
        """What the summary should say about the final fit."""
        return []


def timed_fit(
    estimator: PreparedModel, fold: Fold, fit: Fit | None = None, train: Prepared | None = None
) -> FoldFit:
    """`fit` takes the place of the model's own, and `train` of the fold's rows. Neither writes into them."""
    start = time.monotonic()
    estimator.fit_prepared(train or fold.train, fit, copy=fit is None and train is None)
    seconds = time.monotonic() - start
    return FoldFit(estimator, fold, seconds, seconds)
