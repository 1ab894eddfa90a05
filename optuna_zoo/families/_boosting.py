"""Families whose library reports a validation loss each round, so that rounds need no search."""

from collections.abc import Callable, Mapping
from typing import Any

from optuna_zoo.data.folds import Prepared
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile

Watch = Callable[[float], bool]


class BoostingFamily(Family):
    """The objective chooses the rounds, unless the user or the space sets them.

    Attributes:
        rounds: The parameter that counts rounds.
        patience: The library's own early-stopping parameter, which needs validation rows at `fit`.
    """

    rounds: str
    default_rounds, max_rounds = 100, 2000
    cheap_work = 3e7  # A fit can be stopped between rounds, so only one round has to be brief.
    patience: str | None = None

    def stops_early(self, data: DataProfile) -> bool:
        """Whether a model's first k rounds are the model that k rounds would have given."""
        return True

    def rescaled(self, params: Mapping[str, Any], times: float) -> tuple[dict[str, Any], float]:
        """More and smaller steps, or fewer and larger. Rates outside 0.01 to 0.3 gain nothing."""
        rate = params.get("learning_rate")
        if rate is None or self.rounds not in params:
            return {}, 1.0
        times = min(times, 5, max(1, rate / 0.01)) if times > 1 else min(1, max(times, rate / 0.3))
        if 0.9 < times < 1.2:
            return {}, 1.0
        return {"learning_rate": rate / times, self.rounds: max(1, round(params[self.rounds] * times))}, times

    def boost(self, model: Any, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        """Fit `model`. After each round pass its loss on `valid` to `watch`, and stop when that is true.

        With no `valid`, pass NaN, and leave the model as a plain `fit` would.
        """
        raise NotImplementedError

    def truncated(self, model: Any, rounds: int) -> Any:
        """Something that predicts with the first `rounds` of `model`, which must keep the rest."""
        raise NotImplementedError
