"""What the classifiers that also learn from unlabelled rows have in common."""

import copy
import math
from collections.abc import Callable, Hashable
from typing import ClassVar

import numpy as np
import torch
from sklearn.utils import Tags
from torch import Tensor, nn

from optuna_zoo._types import Table, Vector
from optuna_zoo.data.dataset import as_vector, plainest
from optuna_zoo.data.gaps import labelled, refuse_unclear_marker
from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, ruled, whole
from optuna_zoo.estimators.neural._inputs import Images, Tables, forget_columns
from optuna_zoo.estimators.neural._layers import convolutional, perceptron
from optuna_zoo.estimators.neural._method import Method, batches, outputs
from optuna_zoo.estimators.neural._network import Classifier
from optuna_zoo.estimators.neural._perturb import affine, gaussian


def distance(a: Tensor, b: Tensor) -> Tensor:
    """For each row, the squared distance between two sets of class probabilities."""
    return ((a - b) ** 2).sum(dim=-1)


class LabelsAlone(Method):
    """Learns from perturbed labelled rows."""

    def start(self) -> None:
        size, places = max(self.model.batch_size // 2, 2), self.rows.labelled
        # Very few labels fill a batch by coming several times, each with its own perturbation.
        self.labelled_batches = batches(places.repeat(max(size // len(places), 1)), size)

    def perturb(self, x: Tensor) -> Tensor:
        if self.model.perturbation is None:
            return (affine if x.ndim == 4 else gaussian)(x, self.model.noise) if self.model.noise else x
        changed = self.model.perturbation(x.clone())
        if not isinstance(changed, Tensor) or changed.shape != x.shape:
            raise ValueError(
                f"perturbation must return a tensor of the shape that it is given, {tuple(x.shape)}."
            )
        return changed

    def loss(self, progress: float) -> Tensor:
        labelled = next(self.labelled_batches)
        return self.rows.loss(self.student(self.perturb(self.rows.X[labelled])), labelled)


class Consistency(LabelsAlone):
    """Adds a loss that needs no labels, on a batch of any rows. A method defines `losses`."""

    def start(self) -> None:
        super().start()
        self._batches = batches(self.rows.every, self.model.batch_size)

    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """The loss on the labels and the consistency loss, for the rows at these places."""
        raise NotImplementedError

    def ramp(self, progress: float) -> float:
        """The share of the consistency weight that applies."""
        if self.resumed or progress >= self.model.ramp_up:
            return 1.0
        return math.exp(-5 * (1 - progress / self.model.ramp_up) ** 2)

    def loss(self, progress: float) -> Tensor:
        on_labels, consistency = self.losses(next(self.labelled_batches), next(self._batches))
        return on_labels + self.model.consistency_weight * self.ramp(progress) * consistency

    def view(self, places: Tensor) -> Tensor:
        return self.perturb(self.rows.X[places])

    def joint_pass(self, student: nn.Module, labelled: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """The loss on the labels and the probabilities for `x`, from one pass over both."""
        scores = student(torch.cat([self.view(labelled), x]))
        return self.rows.loss(scores[: len(labelled)], labelled), scores[len(labelled) :].softmax(dim=1)


@parameters
class SemiSupervised(Classifier):
    """A classifier for tables or images, of which only some rows need a label.

    `Network` describes the parameters of training. A step takes `batch_size` of all rows, and half as many
    of the labelled ones.

    Args:
        consistency_weight: The weight of the loss that needs no labels. At 0, every method is the same:
            the network learns from perturbed labelled rows alone.
        ramp_up: The share of the fit over which that weight grows to its full size.
        noise: For tables, the standard deviation of noise on standardised columns. For images, the size
            of random turns (in radians), stretches and shifts.
        width: For tables, the units of each of the two hidden layers.
        channels: For images, the channels of the first convolution. Later ones have up to four times as many.
        dropout: The share of hidden units that each step leaves out.
        module: Your own network, from a standardised batch to one score a class: a module, which is copied,
            or a function of one row's shape and the number of classes that returns one.
        perturbation: Your own, in place of `noise`: a function from a standardised batch to a changed one.
        unlabeled: The label that marks an unlabelled row. A missing label always does, and NaN says
            that no other does.
    """

    _consistency: ClassVar[type[Consistency]]

    consistency_weight: float = number(3.0, "[0, inf)")
    ramp_up: float = number(0.3, "[0, 1)")
    noise: float = number(0.3, "[0, inf)")
    width: int = whole(128)
    channels: int = whole(16)
    dropout: float = number(0.1, "[0, 1)")
    module: nn.Module | Callable[..., nn.Module] | None = optional(
        ruled(None, "a module or a function", callable)
    )
    perturbation: Callable[[Tensor], Tensor] | None = optional(ruled(None, "a function", callable))
    unlabeled: Hashable = None
    epochs: int = whole(25)
    batch_size: int = whole(64, least=2)
    learning_rate: float = number(5e-3)
    early_stopping: bool = one_of(False, True)

    def _method(self) -> type[Method]:
        return self._consistency if self.consistency_weight else LabelsAlone

    def _inputs(self, X: Table) -> Tables:
        forget_columns(self)
        return Images() if len(X.shape if hasattr(X, "shape") else np.shape(X)) > 2 else Tables()

    @property
    def _exact(self) -> bool:
        return self.module is None and self.inputs_.exact

    def _build(self, X: Tensor) -> nn.Module:
        shape, n_classes = self.inputs_.shape, self._n_outputs
        if self.module is not None:
            return _own_module(self.module, shape, n_classes)
        if len(shape) == 1:
            return perceptron(shape[0], [self.width] * 2, n_classes, self.dropout)
        return convolutional(shape, self.channels, n_classes, self.dropout)

    def _labels(self, X: Table, y: Vector) -> tuple[np.ndarray, np.ndarray]:
        labels = as_vector(y, "y", X, allow_gaps=True)
        refuse_unclear_marker(labels, self.unlabeled)
        known = labelled(labels, self.unlabeled)
        if not known.any():
            raise ValueError("No row has a label. A semi-supervised model needs a few of each class.")
        return plainest(labels[known]), known

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _own_module(given: Callable[..., object], shape: tuple[int, ...], n_classes: int) -> nn.Module:
    module = copy.deepcopy(given) if isinstance(given, nn.Module) else given(shape, n_classes)
    if not isinstance(module, nn.Module):
        raise ValueError(
            f"module(shape, n_classes) must return a torch.nn.Module, not {type(module).__name__}."
        )
    wanted = f"module must turn a batch of shape {(2, *shape)} into one score a class, {(2, n_classes)}"
    try:
        scores = outputs(module.to("cpu", torch.float32), torch.zeros(2, *shape))
    except RuntimeError as error:
        raise ValueError(f"{wanted}, but it failed: {error}") from error
    if scores.shape != (2, n_classes):
        raise ValueError(f"{wanted}, not {tuple(scores.shape)}.")
    return module
