"""The mean teacher of Tarvainen and Valpola."""

import torch
from torch import Tensor

from optuna_zoo.estimators.common.parameters import number, parameters
from optuna_zoo.estimators.neural._method import Average
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


class Teacher(Consistency):
    def start(self) -> None:
        super().start()
        self._teacher = Average(self.student)
        self.predictor = self._teacher.network

    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            targets = self.predictor(self.view(others)).softmax(dim=1)
        on_labels, probabilities = self.joint_pass(self.student, labelled, self.view(others))
        return on_labels, distance(probabilities, targets).mean()

    def after_step(self, steps: int, progress: float) -> None:
        # A plain mean at first, so that the random start is forgotten at once.
        self._teacher.follow(max(1 - self.model.teacher_decay, 1 / steps))


@parameters
class MeanTeacher(SemiSupervised):
    """The student should agree with a teacher, a moving average of its own weights, which also predicts.

    See also `SemiSupervised`.

    Args:
        teacher_decay: The share of the teacher's weights that each step leaves in place.

    Examples:
        >>> from optuna_zoo.estimators import MeanTeacher
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = MeanTeacher(teacher_decay=0.9, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = Teacher

    teacher_decay: float = number(0.97, "[0, 1)")
