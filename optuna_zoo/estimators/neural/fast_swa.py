"""Stochastic weight averaging and fast-SWA, by Athiwaratkun and others."""

import math

from optuna_zoo.estimators.common.parameters import number, parameters
from optuna_zoo.estimators.neural._method import Average
from optuna_zoo.estimators.neural._semi_supervised import SemiSupervised
from optuna_zoo.estimators.neural.pi_model import TwoPasses

_CYCLES_FROM = 0.6
_ZERO_AT = 0.7  # Where the rate would reach zero, if there were no cycles.
_SLACK = 1e-9


class Cycles(TwoPasses):
    """Cycles and averages are counted back from the end, so that the fit ends with a whole cycle."""

    def start(self) -> None:
        super().start()
        self._average, self._averaged, self._progress = Average(self.student), 0, 0.0

    def rate(self, progress: float) -> float:
        if progress > _CYCLES_FROM:
            progress = _CYCLES_FROM + _SLACK - (1 - progress + _SLACK) % self.model.cycle_length
        return super().rate(progress / _ZERO_AT)

    def after_step(self, steps: int, progress: float) -> None:
        gap = self.model.cycle_length * self.model.average_interval
        before, now = (math.ceil((1 - at) / gap - _SLACK) for at in (self._progress, progress))
        self._progress = progress
        if now < before and progress >= _CYCLES_FROM:
            self._averaged += 1
            self._average.follow(1 / self._averaged)
            self.predictor = self._average.network


@parameters
class FastSWA(SemiSupervised):
    """A Π-model whose learning rate cycles in the last 40% of the fit. It predicts with the mean weights.

    See also `SemiSupervised`.

    Args:
        cycle_length: A cycle's share of the fit, at most 0.4. Each repeats the fall before the first.
        average_interval: The share of a cycle between two sets of weights in the mean. 1 is plain SWA,
            which takes one at the end of each cycle.

    Examples:
        >>> from optuna_zoo.estimators import FastSWA
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = FastSWA(cycle_length=0.2, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = Cycles

    cycle_length: float = number(0.1, "(0, 0.4]")
    average_interval: float = number(0.25, "(0, 1]")
