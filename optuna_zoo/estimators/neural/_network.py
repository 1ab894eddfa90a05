"""What all networks have in common as estimators."""

import copy
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from optuna_zoo._text import count, some
from optuna_zoo._types import RandomState, Table, Vector
from optuna_zoo.data.dataset import as_vector, as_weights, inner_splitter
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.table import indexable
from optuna_zoo.data.target import TargetScaler, check_classes, distinct_labels, label_codes
from optuna_zoo.estimators.neural._inputs import Tables
from optuna_zoo.estimators.neural._loop import EarlyStopping, train
from optuna_zoo.estimators.neural._method import Method, Rows, Supervised, outputs
from optuna_zoo.estimators.neural._pace import Pace
from optuna_zoo.estimators.neural._parameters import (
    check_parameters,
    not_negative,
    one_of,
    optional,
    parameters,
    positive,
    ruled,
    share,
    whole,
)

_EPOCH_STEPS = 20
_HELD_ROWS = 20, 5000
_RESUMED_RATE = 0.3


@parameters
class Network(BaseEstimator):
    """A network that trains on a schedule, which it shortens to end in time.

    Args:
        epochs: The planned passes over the rows. An epoch has at least 20 steps.
        batch_size: The rows of a step.
        learning_rate: The peak, after a short warm-up. It then falls to zero along a cosine.
        optimizer: "adam", with `beta_1` and `beta_2`; "sgd", with `momentum` and `nesterov`; or "rmsprop",
            with `smoothing`.
        l2_penalty: Half of this times the sum of squared weights is added to the mean loss.
        max_grad_norm: A longer gradient is cut to this length.
        early_stopping: Hold out a tenth of the labelled rows, from 20 to 5,000, and keep the weights that
            suit them best. Under 80 labelled rows, none are held out.
        patience: Stop after this many epochs without a gain on them.
        device: Where to train. The fitted network is kept on the CPU, and predicts there.
        n_threads: PyTorch's threads while this estimator works. None leaves them as they are.

    Attributes:
        network_: The fitted module. It takes standardised input.
        n_steps_: The steps done.
        cut_short_: Whether time ended the fit before its plan or early stopping did.
        planned_seconds_: About how long the fit would take with no limit.
    """

    splits_inside: ClassVar[bool] = True  # So a search passes `groups` and `time` to `fit`.

    epochs: int = whole(40)
    batch_size: int = whole(128, least=2)
    learning_rate: float = positive(1e-2)
    optimizer: str = one_of("adam", "sgd", "rmsprop")
    beta_1: float = share(0.9)
    beta_2: float = share(0.99)
    momentum: float = share(0.9)
    nesterov: bool = one_of(True, False)
    smoothing: float = share(0.99)
    l2_penalty: float = not_negative(1e-4)
    max_grad_norm: float | None = optional(positive(None))
    early_stopping: bool = one_of(True, False)
    patience: int = whole(10)
    device: str | torch.device = "cpu"
    n_threads: int | None = optional(whole(None))
    random_state: RandomState = None

    def fit(
        self,
        X: Table,
        y: Vector,
        sample_weight: Vector | None = None,
        *,
        groups: Vector | None = None,
        time: Vector | None = None,
        seconds: float = math.inf,
        report: Callable[[int], bool] | None = None,
    ) -> Self:
        """Train a new network, for at most about `seconds`.

        `report(checkpoint)` is called after each fifth of the fit but the last, with 0 to 3. It may ask this
        estimator for predictions, and stops the fit by returning True. The rows held out for early stopping
        are whole `groups`, or the latest in `time`.
        """
        pace = Pace(seconds)
        self.__dict__.pop("network_", None)
        with self._training() as device:
            rows = self._rows(X, y, sample_weight, device, reset=True)
            rows, held = self._hold_out(rows, inner_splitter(indexable(X), groups, time))
            epoch_steps = max(len(rows.every) // self.batch_size, _EPOCH_STEPS)
            pace.planned = int(self.epochs * epoch_steps)
            stopping = EarlyStopping(rows, held, epoch_steps, self.patience) if len(held) else None
            method = self._method()(self, self._build().to(device, torch.float32), rows, resumed=False)

            def checkpoint(number: int) -> bool:
                self.network_ = method.predictor
                return bool(report and report(number))

            train(method, pace, self.learning_rate, stopping, checkpoint if report else None)
        self.network_ = method.predictor.cpu().eval()
        stopped_early = bool(stopping and stopping.stopped)
        self.n_steps_, self.cut_short_ = pace.steps, pace.hurried and not stopped_early
        undone = 0 if stopped_early else pace.planned - pace.steps
        self.planned_seconds_ = pace.elapsed + undone * pace.step_seconds
        self._useful_steps = stopping.position if stopping else pace.planned
        return self

    def resume(
        self, X: Table, y: Vector, sample_weight: Vector | None = None, *, seconds: float = math.inf
    ) -> Self:
        """Train the fitted network a little more, on rows that may be new. Classes and scaling stay.

        It takes a third of the steps that led to the network, at a lower rate. If the labelled rows then
        have a higher loss than before, the network stays as it was.
        """
        pace = Pace(seconds)
        check_is_fitted(self, "network_")
        with self._training() as device:
            rows = self._rows(X, y, sample_weight, device, reset=False)
            pace.planned = math.ceil(self._useful_steps / 3)
            network = copy.deepcopy(self.network_).to(device)
            sample = rows.labelled[torch.randperm(len(rows.labelled))[: _HELD_ROWS[1]]]
            before = rows.loss_of(network, sample)
            pace.seconds -= pace.elapsed  # For the same check afterwards.
            method = self._method()(self, network, rows, resumed=True)
            train(method, pace, _RESUMED_RATE * self.learning_rate)
            if rows.loss_of(method.predictor, sample) <= before:
                self.network_ = method.predictor.cpu().eval()
                self.n_steps_ += pace.steps
        return self

    def _inputs(self, X: Table) -> Tables:
        return Tables()

    def _build(self) -> nn.Module:
        raise NotImplementedError

    def _method(self) -> type[Method]:
        return Supervised

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The targets as the loss takes them, which rows have one, and the weights of the rows."""
        raise NotImplementedError

    @property
    def _exact(self) -> bool:
        return self.inputs_.exact

    def _rows(
        self, X: Table, y: Vector, sample_weight: Vector | None, device: torch.device, reset: bool
    ) -> Rows:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = indexable(X)
        if reset:
            self.inputs_: Tables = self._inputs(X)
        values = self.inputs_.read(self, X, reset)
        weights = np.ones(len(values)) if sample_weight is None else as_weights(sample_weight, X)
        assert weights is not None
        if len(values) < 2:
            raise ValueError(f"X has {count(len(values), 'sample')}, too few to train a network on.")
        targets, known, weights = self._targets(X, y, weights, reset)
        kept = weights > 0
        if not (known & kept).any():
            raise ValueError("Every labelled row has a weight of zero. Check sample_weight and class_weight.")
        if reset:
            self.inputs_.fit(values if kept.all() else values[kept])
        return Rows(
            self.inputs_.tensors(values, torch.float32).to(device),
            targets.to(device),
            torch.tensor(weights / weights[known & kept].mean(), dtype=torch.float32, device=device),
            torch.tensor(np.flatnonzero(known & kept), device=device),
            torch.tensor(np.flatnonzero(kept), device=device),
        )

    def _hold_out(self, rows: Rows, inner: InnerSplitter) -> tuple[Rows, Tensor]:
        """The rows to train on, and the places of those for early stopping. Each class gives its share."""
        n, (least, most) = len(rows.labelled), _HELD_ROWS
        if not self.early_stopping or n < 4 * least:
            return rows, rows.labelled[:0]
        fraction, order = min(max(n / 10, least), most) / n, rows.labelled[torch.randperm(n)]
        if inner.independent:
            classes = np.zeros(n) if rows.y.is_floating_point() else rows.y[order].cpu().numpy()
            rank = pd.Series(classes).groupby(classes).cumcount().to_numpy()
            marks = np.floor((rank + 1) * fraction) > np.floor(rank * fraction)
        else:
            marks = np.isin(np.arange(n), inner.part(order.cpu().numpy()).hold_out(n, fraction))
            if marks.mean() > 0.5:  # One large group is better learned from.
                marks[:] = False
        chosen = torch.tensor(marks, device=order.device)
        held = order[chosen]
        return replace(rows, labelled=order[~chosen], every=rows.every[~torch.isin(rows.every, held)]), held

    def _outputs(self, X: Table) -> Tensor:
        check_is_fitted(self, "network_")
        dtype = torch.float64 if self._exact else torch.float32
        with self._threads():
            inputs = self.inputs_.tensors(self.inputs_.read(self, indexable(X), reset=False), dtype)
            return outputs(copy.deepcopy(self.network_).to("cpu", dtype), inputs).double()

    @contextmanager
    def _threads(self) -> Iterator[None]:
        before = torch.get_num_threads()
        torch.set_num_threads(int(self.n_threads or before))
        try:
            yield
        finally:
            torch.set_num_threads(before)

    @contextmanager
    def _training(self) -> Iterator[torch.device]:
        """Set PyTorch's threads and seed, and put both back afterwards."""
        check_parameters(self)
        try:
            device = torch.empty(0, device=self.device).device
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise ValueError(
                f"PyTorch cannot use device={self.device!r} ({error}). Use device='cpu'."
            ) from None
        source = (
            np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        )
        seed, others = int(source.randint(2**31)), [] if device.type == "cpu" else [device]
        with self._threads(), torch.enable_grad(), torch.random.fork_rng(others, device_type=device.type):
            torch.default_generator.manual_seed(seed)
            if others:
                state = torch.Generator(device).manual_seed(seed).get_state()
                torch.get_device_module(device).set_rng_state(state, device)
            yield device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@parameters
class Classifier(ClassifierMixin, Network):
    """A network with one output a class. `class_weight` is None, "balanced" or a dict by label."""

    class_weight: str | dict[Hashable, float] | None = optional(
        ruled(None, "'balanced' or a dict", lambda v: isinstance(v, dict) or v == "balanced")
    )

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _labels(self, X: Table, y: Vector) -> tuple[np.ndarray, np.ndarray]:
        """The known labels, and which rows have one."""
        labels = as_vector(y, "y", X)
        return labels, np.ones(len(labels), dtype=bool)

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        labels, known = self._labels(X, y)
        if reset:
            check_classes(labels)
            self.classes_ = distinct_labels(labels)
        codes = np.zeros(len(known), dtype=np.int64)
        codes[known] = label_codes(labels, self.classes_)
        if (codes < 0).any():
            raise ValueError(
                f"y holds {some(distinct_labels(labels[codes[known] < 0]).tolist())}, which the network "
                "was not fitted on. Use fit to train one with the new classes."
            )
        by_class = self._class_weights(np.bincount(codes[known], weights[known], len(self.classes_)))
        return torch.tensor(codes), known, weights * np.where(known, by_class[codes], 1.0)

    def _class_weights(self, totals: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return 1 / np.where(totals > 0, totals, 1.0)
        given = self.class_weight if isinstance(self.class_weight, dict) else {}
        classes = self.classes_.tolist()
        weights = np.array([given.get(label, 1.0) for label in classes], dtype=float)
        # A fold may lack a class, so a spare key is taken for a slip only where a class has none.
        if (set(given) - set(classes) and set(classes) - set(given)) or not weights.min() >= 0:
            raise ValueError(f"class_weight must map the classes, {some(classes)}, to weights of at least 0.")
        return weights

    def predict_proba(self, X: Table) -> np.ndarray:
        return self._outputs(X).softmax(dim=1).numpy()

    def predict(self, X: Table) -> np.ndarray:
        best = self._outputs(X).argmax(dim=1).numpy()
        return self.classes_[best]


class Regressor(RegressorMixin, Network):
    """A network with one output, trained on the standardised target."""

    _n_outputs: ClassVar[int] = 1

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        amounts = as_vector(y, "y", X)
        if amounts.dtype.kind not in "biuf":
            raise ValueError(
                f"{type(self).__name__} needs numbers, but y holds {some(amounts[:2].tolist())}. "
                "Use a classifier, or convert y to numbers."
            )
        if reset:
            self.target_ = TargetScaler("always")
            self.target_.fit_transform(amounts[weights > 0])
        scaled = torch.tensor(self.target_.transform(amounts.astype(np.float64)), dtype=torch.float32)
        return scaled, np.ones(len(amounts), dtype=bool), weights

    def predict(self, X: Table) -> np.ndarray:
        scaled = self._outputs(X)[:, 0].numpy()
        return self.target_.inverse_transform(scaled)
