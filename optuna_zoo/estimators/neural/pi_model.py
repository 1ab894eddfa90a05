"""The Π-model of Laine and Aila."""

import torch
from torch import Tensor

from optuna_zoo.estimators.neural._parameters import parameters
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


class TwoPasses(Consistency):
    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        on_labels, both = self.joint_pass(self.student, labelled, self.view(torch.cat([others, others])))
        return on_labels, distance(*both.chunk(2)).mean()


@parameters
class PiModel(SemiSupervised):
    """Two perturbed passes over a row should agree. See `SemiSupervised` for its parameters."""

    _consistency = TwoPasses
