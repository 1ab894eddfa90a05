"""Temporal ensembling, by Laine and Aila."""

import torch
from torch import Tensor

from optuna_zoo.estimators.common.parameters import number, parameters
from optuna_zoo.estimators.neural._method import outputs
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


class PastPredictions(Consistency):
    def start(self) -> None:
        super().start()
        self.sums = torch.zeros(len(self.rows.y), len(self.model.classes_), device=self.rows.y.device)
        if self.resumed:
            self.remember(self.rows.every, outputs(self.student, self.rows.X[self.rows.every]).softmax(dim=1))

    def remember(self, places: Tensor, probabilities: Tensor) -> None:
        self.sums[places] = probabilities.lerp(self.sums[places], self.model.ensemble_decay)

    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        on_labels, probabilities = self.joint_pass(self.student, labelled, self.view(others))
        # After t predictions a row's average sums to 1 - decay^t, which is the correction for its start at 0.
        sums = self.sums[others]
        mass = sums.sum(dim=1)
        distances = distance(probabilities, sums / mass.clamp(min=1e-12)[:, None]) * (mass > 0)
        self.remember(others, probabilities.detach())
        return on_labels, distances.mean()


@parameters
class TemporalEnsembling(SemiSupervised):
    """A row's target is a moving average of its past predictions. See also `SemiSupervised`.

    Args:
        ensemble_decay: The share of that average that each new prediction leaves in place.

    Examples:
        >>> from optuna_zoo.estimators import TemporalEnsembling
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = TemporalEnsembling(ensemble_decay=0.5, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = PastPredictions

    ensemble_decay: float = number(0.6, "[0, 1)")
