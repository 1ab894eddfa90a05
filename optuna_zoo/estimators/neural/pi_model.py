"""The Π-model of Laine and Aila."""

import torch
from torch import Tensor

from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


class TwoPasses(Consistency):
    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        on_labels, both = self.joint_pass(self.student, labelled, self.view(torch.cat([others, others])))
        return on_labels, distance(*both.chunk(2)).mean()


@parameters
class PiModel(SemiSupervised):
    """Two perturbed passes over a row should agree. See `SemiSupervised` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import PiModel
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = PiModel(noise=0.2, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = TwoPasses
