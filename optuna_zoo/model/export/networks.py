"""Perceptrons, in the 64-bit floats that they predict in."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.answers import Answers, from_logits
from optuna_zoo.model.export.graph import Value, joined

_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda x: x,
    "dropout": lambda x: x,
    "relu": lambda x: x.maximum(0),
    "tanh": lambda x: x.tanh(),
    "sigmoid": lambda x: x.sigmoid(),
    "logistic": lambda x: x.sigmoid(),
    "exp": lambda x: x.exp(),
}


def mlp(X: Value, model: Estimator) -> Answers:
    for layer, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        X = (_ACTIVATIONS[model.activation](X) if layer else X) @ weights + bias
    if is_classifier(model):
        return Answers(shares=from_logits(X, len(model.classes_)))
    return Answers(amounts=_ACTIVATIONS[model.out_activation_](X))


def neural_net(X: Value, model: Estimator) -> Answers:
    X = (X - model.inputs_.mean) / model.inputs_.scale
    X = X.mask(X.isnan(), 0)
    for layer in model.network_:
        X = _layer(X, layer)
    if is_classifier(model):
        return Answers(shares=X.softmax())
    return Answers(amounts=X.rescaled(model.target_.scale_, model.target_.offset_))


def _layer(x: Value, layer: Any) -> Value:
    kind = type(layer).__name__
    state = {name: tensor.numpy().astype(np.float64) for name, tensor in layer.state_dict().items()}
    if kind == "Linear":
        return x @ x.graph.constant(state["weight"].T, np.float32).astype(np.float64) + state["bias"]
    if kind == "BatchNorm1d":
        scale = state["weight"] / np.sqrt(state["running_var"] + layer.eps)
        return x.rescaled(scale, state["bias"] - state["running_mean"] * scale)
    if kind == "PiecewiseLinear":
        if not len(state["columns"]):
            return x
        codes = x.columns(state["columns"]) * state["slopes"] + state["offsets"]
        return joined([x, codes.maximum(-0.5).minimum(0.5)])
    if kind == "LeakyReLU":
        return x.maximum(x * layer.negative_slope)
    if kind.lower() not in _ACTIVATIONS:
        raise CannotExport(f"a network's {kind} layer", "Choose the family 'neural_net'.")
    return _ACTIVATIONS[kind.lower()](x)
