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
    fit_growth = 1.0
    cheap_work = 3e7  # A fit can be stopped between rounds, so only one round has to be brief.
    patience: str | None = None

    def first_rate(self, data: DataProfile) -> float:
        """High, to search quickly, and higher on large tables, which bear more rounds."""
        return 0.1 if data.n_rows < 4000 else 0.15

    def stops_early(self, data: DataProfile) -> bool:
        """Inside another estimator, a booster cannot be handed validation rows."""
        return not data.nested and self.can_be_cut(data)

    def can_be_cut(self, data: DataProfile) -> bool:
        """Whether a model's first k rounds are the model that k rounds would have given."""
        return True

    def rescaled(
        self, params: Mapping[str, Any], times: float, further: float
    ) -> tuple[dict[str, Any], float]:
        """Rounds times rate is the distance. Steps outside 0.01 to 0.2 gain nothing."""
        rate = params.get("learning_rate")
        if rate is None or self.rounds not in params:
            return {}, 1.0
        highest = max(rate, 0.2)
        times = max(min(times, 5 * further, further * max(1, rate / 0.01)), rate / highest)
        rounds = max(1, round(params[self.rounds] * times))
        return {"learning_rate": min(rate * further / times, highest), self.rounds: rounds}, times

    def score_of_loss(self, model: Any, scoring: str) -> Callable[[float], float] | None:
        """Turns the loss that `boost` reports into the score of that name, where that can be done."""
        return None

    def boost(self, model: Any, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        """Fit `model`. After each round pass its loss on `valid` to `watch`, and stop when that is true.

        With no `valid`, pass NaN, and leave the model as a plain `fit` would.
        """
        raise NotImplementedError

    def truncated(self, model: Any, rounds: int) -> Any:
        """Something that predicts with the first `rounds` of `model`, which must keep the rest."""
        raise NotImplementedError
