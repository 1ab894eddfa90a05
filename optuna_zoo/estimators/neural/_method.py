"""The ways in which a network learns, and what they share."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from optuna_zoo._types import Estimator
from optuna_zoo.estimators.neural._inputs import Ragged

WARM_UP = 0.05
_CHUNK = 512
_CHUNK_STEPS = 2**16  # Sequences are padded to the longest.


@dataclass(frozen=True)
class Rows:
    """What a network trains on.

    Attributes:
        y: Class numbers, or standardised amounts.
        weights: With a mean of 1 over the labelled rows.
        labelled: The places of the rows whose `y` counts.
        every: The places of those rows and of the unlabelled ones.
    """

    X: Any  # A tensor, or `Ragged` for sequences.
    y: Tensor
    weights: Tensor
    labelled: Tensor
    every: Tensor

    def loss(self, outputs: Tensor, places: Tensor) -> Tensor:
        """The weighted mean of log loss or squared error."""
        y = self.y[places]
        each = (
            (outputs[:, 0] - y) ** 2
            if y.is_floating_point()
            else F.cross_entropy(outputs, y, reduction="none")
        )
        return (each * self.weights[places]).mean()

    def loss_of(self, network: nn.Module, places: Tensor) -> float:
        return float(self.loss(outputs(network, self.X[places]), places))


@torch.no_grad()
def outputs(network: nn.Module, X: Tensor | Ragged) -> Tensor:
    """Predictions: with no dropout, and with no effect on the network."""
    training = network.training
    network.eval()
    longest = int(X.lengths.max()) if hasattr(X, "lengths") else 1
    size = min(_CHUNK, max(1, _CHUNK_STEPS // longest))
    answers = torch.cat([network(X[start : start + size]) for start in range(0, len(X), size)])
    network.train(training)
    return answers


def batches(places: Tensor, size: int) -> Iterator[Tensor]:
    """Endless shuffled passes, in batches of one size."""
    size = min(int(size), len(places))
    while True:
        yield from places[torch.randperm(len(places))].split(size)[: len(places) // size]


def cosine(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2


class Average:
    """A copy of a network whose weights and batch statistics follow the original's."""

    def __init__(self, original: nn.Module) -> None:
        self.network = copy.deepcopy(original).eval()
        self._pairs = [
            (own, theirs)
            for own, theirs in zip(_values(self.network), _values(original), strict=True)
            if own.is_floating_point()
        ]

    def follow(self, share: float) -> None:
        """Move `share` of the way to the original."""
        for own, theirs in self._pairs:
            own.lerp_(theirs, share)


def _values(network: nn.Module) -> list[Tensor]:
    return [values.detach() for values in (*network.parameters(), *network.buffers())]


class Method:
    """One fit's state. The loop asks it for each step's loss and learning rate.

    Attributes:
        model: The estimator, for its parameters.
        students: The networks that the optimiser trains. The first is `student`.
        predictor: The network that answers.
        resumed: Whether `student` starts out trained.
    """

    def __init__(self, model: Estimator, student: nn.Module, rows: Rows, resumed: bool) -> None:
        self.model, self.rows, self.resumed = model, rows, resumed
        self.student = self.predictor = student.train()
        self.students = [student]
        self.start()

    def start(self) -> None:
        """Set up whatever else the method keeps."""

    def loss(self, progress: float) -> Tensor:
        raise NotImplementedError

    def rate(self, progress: float) -> float:
        """The learning rate, as a share of its peak."""
        return min(progress / WARM_UP, 1.0) * cosine(progress)

    def after_step(self, steps: int, progress: float) -> None:
        """Called once the optimiser has made step number `steps`."""


class Supervised(Method):
    """Learns from the labels. It answers with the mean weights of about the last tenth of its steps."""

    def start(self) -> None:
        self._batches = batches(self.rows.labelled, self.model.batch_size)
        self._average = Average(self.student)
        self.predictor = self._average.network

    def loss(self, progress: float) -> Tensor:
        places = next(self._batches)
        return self.rows.loss(self.student(self.rows.X[places]), places)

    def after_step(self, steps: int, progress: float) -> None:
        self._average.follow(10 / (steps + 9))
