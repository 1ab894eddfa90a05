"""The work behind a `Network`'s `fit`, `resume` and predictions."""

import copy
import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from optuna_zoo._text import count
from optuna_zoo._types import Table, Vector
from optuna_zoo.data.dataset import as_weights
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.table import indexable
from optuna_zoo.estimators.common.parameters import check_parameters
from optuna_zoo.estimators.neural._loop import EarlyStopping, train
from optuna_zoo.estimators.neural._method import Rows, outputs
from optuna_zoo.estimators.neural._network import Network
from optuna_zoo.estimators.neural._pace import Pace

_EPOCH_STEPS = 20
_HELD_ROWS = 20, 5000
_RESUMED_RATE = 0.3

# Copying a network takes longer than its answer for one row does, so each is copied once.
_IN_DOUBLES: "weakref.WeakKeyDictionary[torch.nn.Module, torch.nn.Module]" = weakref.WeakKeyDictionary()


def fit(
    model: Network,
    X: Table,
    y: Vector,
    sample_weight: Vector | None,
    inner: InnerSplitter,
    seconds: float,
    report: Callable[[int], bool] | None,
) -> None:
    pace = Pace(seconds)
    model.__dict__.pop("network_", None)
    with _training(model) as device:
        rows = _rows(model, X, y, sample_weight, device, reset=True)
        rows, held = _hold_out(model, rows, inner)
        epoch_steps = max(len(rows.every) // model.batch_size, _EPOCH_STEPS)
        pace.planned = int(model.epochs * epoch_steps)
        stopping = EarlyStopping(rows, held, epoch_steps, model.patience) if len(held) else None
        method = model._method()(model, model._build(rows.X).to(device, torch.float32), rows, resumed=False)

        def checkpoint(number: int) -> bool:
            model.network_ = method.predictor
            return bool(report and report(number))

        train(method, pace, model.learning_rate, stopping, checkpoint if report else None)
    model.network_ = method.predictor.cpu().eval()
    stopped_early = bool(stopping and stopping.stopped)
    model.n_steps_, model.cut_short_ = pace.steps, pace.hurried and not stopped_early
    undone = 0 if stopped_early else pace.planned - pace.steps
    model.planned_seconds_ = pace.elapsed + undone * pace.step_seconds
    model._useful_steps = stopping.position if stopping else pace.planned


def resume(model: Network, X: Table, y: Vector, sample_weight: Vector | None, seconds: float) -> None:
    pace = Pace(seconds)
    check_is_fitted(model, "network_")
    with _training(model) as device:
        rows = _rows(model, X, y, sample_weight, device, reset=False)
        pace.planned = math.ceil(model._useful_steps / 3)
        network = copy.deepcopy(model.network_).to(device)
        sample = rows.labelled[torch.randperm(len(rows.labelled))[: _HELD_ROWS[1]]]
        before = rows.loss_of(network, sample)
        pace.seconds -= pace.elapsed  # For the same check afterwards.
        method = model._method()(model, network, rows, resumed=True)
        train(method, pace, _RESUMED_RATE * model.learning_rate)
        if rows.loss_of(method.predictor, sample) <= before:
            model.network_ = method.predictor.cpu().eval()
            model.n_steps_ += pace.steps


def _rows(
    model: Network, X: Table, y: Vector, sample_weight: Vector | None, device: torch.device, reset: bool
) -> Rows:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    X = indexable(X)
    if reset:
        model.inputs_ = model._inputs(X)
    values = model.inputs_.read(model, X, reset)
    weights = np.ones(len(values)) if sample_weight is None else as_weights(sample_weight, X)
    assert weights is not None
    if len(values) < 2:
        raise ValueError(f"X has {count(len(values), 'sample')}, too few to train a network on.")
    targets, known, weights = model._targets(X, y, weights, reset)
    kept = weights > 0
    if not (known & kept).any():
        raise ValueError("Every labelled row has a weight of zero. Check sample_weight and class_weight.")
    if reset:
        model.inputs_.fit(values if kept.all() else values[kept])
    return Rows(
        model.inputs_.tensors(values, torch.float32).to(device),
        torch.tensor(targets, device=device),
        torch.tensor(weights / weights[known & kept].mean(), dtype=torch.float32, device=device),
        torch.tensor(np.flatnonzero(known & kept), device=device),
        torch.tensor(np.flatnonzero(kept), device=device),
    )


def _hold_out(model: Network, rows: Rows, inner: InnerSplitter) -> tuple[Rows, Tensor]:
    """The rows to train on, and the places of those for early stopping. Each class gives its share."""
    n, (least, most) = len(rows.labelled), _HELD_ROWS
    if not model.early_stopping or n < 4 * least:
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
    rest = np.isin(np.arange(n), inner.part(order.cpu().numpy()).rest(n, np.flatnonzero(marks)))
    held, trains = order[torch.tensor(marks, device=order.device)], torch.tensor(rest, device=order.device)
    return replace(
        rows, labelled=order[trains], every=rows.every[~torch.isin(rows.every, order[~trains])]
    ), held


def answers(model: Network, X: Table) -> np.ndarray:
    check_is_fitted(model, "network_")
    dtype = torch.float64 if model._exact else torch.float32
    with _threads(model):
        inputs = model.inputs_.tensors(model.inputs_.read(model, indexable(X), reset=False), dtype)
        return outputs(copy.deepcopy(model.network_).to("cpu", dtype), inputs).double().numpy()


def unchecked_answers(model: Network, rows: np.ndarray) -> np.ndarray:
    """As `answers`, for a few rows of numbers and a network that is no longer being trained."""
    if model.network_ not in _IN_DOUBLES:
        _IN_DOUBLES[model.network_] = copy.deepcopy(model.network_).to("cpu", torch.float64).eval()
    with _threads(model), torch.inference_mode():
        return _IN_DOUBLES[model.network_](model.inputs_.tensors(rows, torch.float64)).numpy()


@contextmanager
def _threads(model: Network) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(int(model.n_threads or before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _training(model: Network) -> Iterator[torch.device]:
    """Set PyTorch's threads and seed, and put both back afterwards."""
    check_parameters(model)
    try:
        device = torch.empty(0, device=model.device).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"PyTorch cannot use device={model.device!r} ({error}). Use device='cpu'.") from None
    source = np.random.RandomState() if model.random_state is None else check_random_state(model.random_state)
    seed, others = int(source.randint(2**31)), [] if device.type == "cpu" else [device]
    with _threads(model), torch.enable_grad(), torch.random.fork_rng(others, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if others:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield device
