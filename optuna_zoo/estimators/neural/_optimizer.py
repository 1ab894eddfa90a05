"""PyTorch's optimisers, as functions. Their classes first load the compiler, which takes a second."""

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from optuna_zoo._types import Estimator, Params

_EPSILON = 1e-8


class Optimizer:
    """The optimiser that `model` names, for weights that share one L2 penalty."""

    def __init__(self, model: Estimator, weights: list[Tensor], penalty: float) -> None:
        self._model, self._penalty = model, float(penalty)
        # Each weight, with its gradient's running mean and mean square, and its count of steps.
        self._states = [(w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())) for w in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Follow the gradients, and clear them."""
        moved = [(state[0].grad, *state) for state in self._states if state[0].grad is not None]
        if not moved:
            return
        gradients, weights, means, squares, steps = map(list, zip(*moved, strict=True))
        model = self._model
        shared: Params = {"lr": rate, "weight_decay": self._penalty, "maximize": False}
        if model.optimizer == "adam":
            shared |= {"beta1": float(model.beta_1), "beta2": float(model.beta_2), "eps": _EPSILON}
            adam(weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, **shared)
        elif model.optimizer == "sgd":
            shared |= {"momentum": model.momentum, "nesterov": bool(model.nesterov and model.momentum)}
            sgd(weights, gradients, means, foreach=True, dampening=0.0, **shared)
        else:
            shared |= {"alpha": model.smoothing, "eps": _EPSILON, "momentum": 0.0}
            rmsprop(weights, gradients, squares, [], [], steps, foreach=True, centered=False, **shared)
        for values in weights:
            values.grad = None
