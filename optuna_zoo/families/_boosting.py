"""Families whose library reports a validation loss each round, so that rounds need no search."""

from collections.abc import Callable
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
    max_rounds = 2000
    patience: str | None = None

    def stops_early(self, data: DataProfile) -> bool:
        """Whether a model's first k rounds are the model that k rounds would have given."""
        return True

    def boost(self, model: Any, train: Prepared, valid: Prepared, watch: Watch) -> None:
        """Fit `model`. After each round pass its loss on `valid` to `watch`, and stop when that is true."""
        raise NotImplementedError

    def truncated(self, model: Any, rounds: int) -> Any:
        """Something that predicts with the first `rounds` of `model`, which must keep the rest."""
        raise NotImplementedError
