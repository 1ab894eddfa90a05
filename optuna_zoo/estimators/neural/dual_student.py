"""Dual student, by Ke and others."""

import copy

import torch
from torch import Tensor

from optuna_zoo.estimators.common.parameters import number, parameters
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


def stabilization(views: Tensor, threshold: float) -> Tensor:
    """What the students owe each other. `views` holds probabilities by student, view, row and class."""
    confidence, label = views.max(dim=3)
    stable = (label[:, 0] == label[:, 1]) & (confidence > threshold).any(dim=1)
    wobble = distance(views[:, 0], views[:, 1])
    # A student learns a row that is stable for the other, unless it is at least as stable itself.
    learns = stable.flip(0) & (~stable | (wobble > wobble.flip(0)))
    return (distance(views[:, 0], views[:, 0].flip(0).detach()) * learns).mean(dim=1).sum()


class TwoStudents(Consistency):
    def start(self) -> None:
        super().start()
        self.students.append(partner := copy.deepcopy(self.student))
        for layer in [] if self.resumed else partner.modules():
            if hasattr(layer, "reset_parameters") and all(w.requires_grad for w in layer.parameters()):
                layer.reset_parameters()  # type: ignore[operator]

    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        x = self.view(torch.cat([others, others]))
        (first, a), (second, b) = (self.joint_pass(student, labelled, x) for student in self.students)
        views = torch.stack([a, b]).unflatten(1, (2, -1))
        own = distance(views[:, 0], views[:, 1]).mean(dim=1).sum()
        mutual = stabilization(views, self.model.stability_threshold)
        return first + second, own + self.model.stability_weight * mutual


@parameters
class DualStudent(SemiSupervised):
    """Two Π-models with different starts teach each other on stable rows. The first one predicts.

    See also `SemiSupervised`.

    Args:
        stability_threshold: A row is stable for a student if two perturbed passes give it one class,
            and either gives that class more than this probability.
        stability_weight: The weight of their teaching, as a multiple of `consistency_weight`.

    Examples:
        >>> from optuna_zoo.estimators import DualStudent
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = DualStudent(stability_threshold=0.9, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = TwoStudents

    stability_threshold: float = number(0.8, "[0, 1)")
    stability_weight: float = number(1.0, "[0, inf)")
