"""Makes a predicted quantile cover its share of new rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.model.output.base import OutOfFold, OutputStep

_LEAST_ERRORS = 1.5  # In standard errors. A smaller gap in coverage is as likely to be noise.


@dataclass(frozen=True)
class QuantileShift(OutputStep):
    """Adds `amount` to every prediction, so that the share `quantile` of the true values lies below it.

    Fitted quantiles are biased towards the median, and a model without the pinball loss aims at the mean.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import QuantileShift
        >>> QuantileShift(quantile=0.9, amount=2.0).apply(np.array([1.0, 5.0])).tolist()
        [3.0, 7.0]
    """

    quantile: float
    amount: float = 0.0

    def apply(self, answers: np.ndarray) -> np.ndarray:
        return answers + self.amount

    def fit(self, model: Estimator, oof: OutOfFold) -> Self | None:
        if not oof.folds:
            return None
        answers, y, weights = oof.joined()
        residuals, wanted = y - answers, self.quantile
        below, covered = (np.average(side, weights=weights) for side in (residuals < 0, residuals <= 0))
        noise = _LEAST_ERRORS * np.sqrt(wanted * (1 - wanted) * np.sum(weights**2)) / weights.sum()
        if below - noise <= wanted <= covered + noise:
            return None
        order = np.argsort(residuals)
        place = np.searchsorted(np.cumsum(weights[order]), wanted * weights.sum())
        return replace(self, amount=oof.lasting * float(residuals[order][place]))

    def note(self, model: Estimator, oof: OutOfFold) -> str:
        answers, y, weights = oof.joined()
        covered = np.average(y <= answers, weights=weights)
        return (
            f"The final fit differs from the trial: its predictions are shifted by {self.amount:+.3g}, since "
            f"they covered {covered:.0%} of the out-of-fold rows rather than {self.quantile:.0%}."
        )
