"""The training loop that every network shares."""

import copy
import math
from collections.abc import Callable

from torch import Tensor, nn

from optuna_zoo.estimators.neural._method import Method, Rows
from optuna_zoo.estimators.neural._optimizer import Optimizer
from optuna_zoo.estimators.neural._pace import Pace

_REPORTS = 4


class EarlyStopping:
    """Scores held-out rows a few times an epoch, and remembers the best weights.

    Attributes:
        position: How far into the plan, in steps, the best weights were reached.
        stopped: Whether its patience ran out.
    """

    def __init__(self, rows: Rows, held: Tensor, epoch_steps: int, patience: int) -> None:
        self._rows, self._held = rows, held
        self._interval, self._patience = max(epoch_steps // 4, 10), patience * epoch_steps
        self._loss, self._step = math.inf, 0
        self._weights: dict[str, Tensor] | None = None
        self.position, self.stopped = 0.0, False

    def watch(self, network: nn.Module, pace: Pace) -> None:
        if pace.steps % self._interval and pace.progress < 1:
            return
        if (loss := self._rows.loss_of(network, self._held)) < self._loss:
            self._loss, self._step, self.position = loss, pace.steps, pace.position
            self._weights = copy.deepcopy(network.state_dict())
        self.stopped = pace.steps - self._step >= self._patience

    def restore(self, network: nn.Module) -> None:
        if self._weights is not None:
            network.load_state_dict(self._weights)


def train(
    method: Method,
    pace: Pace,
    peak_rate: float,
    stopping: EarlyStopping | None = None,
    report: Callable[[int], bool] | None = None,
) -> None:
    """Run until the plan or the time is used up, or until `stopping` or `report` says so."""
    model, reported = method.model, 0
    weights = [w for student in method.students for w in student.parameters() if w.requires_grad]
    optimizers = [  # The L2 penalty spares biases and the scales of batch normalisation.
        Optimizer(model, [w for w in weights if w.ndim > 1], model.l2_penalty),
        Optimizer(model, [w for w in weights if w.ndim <= 1], 0.0),
    ]
    while pace.progress < 1:
        progress = pace.advance()
        loss = method.loss(progress)
        if not math.isfinite(loss.item()):
            raise ValueError(
                f"{type(model).__name__} diverged at step {pace.steps}. "
                "Lower learning_rate, or set max_grad_norm."
            )
        loss.backward()
        if model.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(weights, model.max_grad_norm)
        for optimizer in optimizers:
            optimizer.step(peak_rate * method.rate(progress))
        method.after_step(pace.steps, progress)
        if stopping:
            stopping.watch(method.predictor, pace)
            if stopping.stopped:
                break
        if report and reported < (passed := int(progress * (_REPORTS + 1))) <= _REPORTS:
            reported = passed
            if report(passed - 1):
                break
    if stopping:
        stopping.restore(method.predictor)
