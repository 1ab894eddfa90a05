"""Virtual adversarial training, by Miyato and others."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from optuna_zoo.estimators.common.parameters import number, parameters, whole
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised

_PROBE = 0.01  # A shorter step would drown in the rounding of 32-bit floats.


def _unit(x: Tensor) -> Tensor:
    """Each row with a root mean square of 1. A sure network's gradient is so small that its square is 0."""
    flat = x.flatten(1)
    flat = flat / flat.abs().amax(dim=1, keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    return (F.normalize(flat) * math.sqrt(flat.shape[1])).view(x.shape)


def worst_direction(network: nn.Module, x: Tensor, targets: Tensor, iterations: int) -> Tensor:
    """For each row, the direction in which the prediction leaves `targets` fastest, by power iteration."""
    direction = _unit(torch.randn_like(x))
    for _ in range(iterations):
        direction.requires_grad_()
        divergence = F.kl_div(network(x + _PROBE * direction).log_softmax(dim=1), targets, reduction="sum")
        direction = _unit(torch.autograd.grad(divergence, direction)[0])
    return direction


class Adversary(Consistency):
    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        x = self.view(others)
        self.student.eval()  # Dropout would swamp the probe.
        with torch.no_grad():
            targets = self.student(x).softmax(dim=1)
        x = x + self.model.radius * worst_direction(self.student, x, targets, self.model.power_iterations)
        on_labels, probabilities = self.joint_pass(self.student.train(), labelled, x)
        return on_labels, F.kl_div(probabilities.clamp(min=1e-30).log(), targets, reduction="batchmean")


@parameters
class VAT(SemiSupervised):
    """A prediction should withstand the worst small change to its row. See also `SemiSupervised`.

    Args:
        radius: The size of that change: its root mean square over the row's standardised values.
        power_iterations: The passes spent on finding its direction.

    Examples:
        >>> from optuna_zoo.estimators import VAT
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = VAT(radius=0.1, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = Adversary

    radius: float = number(0.2)
    power_iterations: int = whole(1)
    consistency_weight: float = number(1.0, "[0, inf)")
