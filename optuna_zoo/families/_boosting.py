"""What the families of XGBoost, LightGBM and CatBoost share."""

import math

from optuna_zoo.families._base import Family
from optuna_zoo.families._losses import DEVIANCES, QUANTILES
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space.tree import Node
from optuna_zoo.training import Trainer
from optuna_zoo.training.boosting import BoostingTrainer

_LEARNED_ROWS = 12_000
_FEWEST_COLUMNS = 3


class BoostingFamily(Family):
    """Early stopping chooses the rounds, unless the user or the space sets them.

    Attributes:
        rounds: The parameter that counts rounds.
        patience: The library's own early-stopping parameter, which needs validation rows at `fit`.
    """

    booster: type[BoostingTrainer]
    rounds: str
    default_rounds, max_rounds = 100, 2000
    fit_growth = 1.0
    cheap_work = 3e7  # A fit can be stopped between rounds, so only one round has to be brief.
    patience: str | None = None

    def first_rate(self, data: DataProfile) -> float:
        """High, to search quickly, and higher on large tables, which bear more rounds."""
        return 0.1 if data.n_rows < 4000 else 0.15

    def tree_growth(self, data: DataProfile) -> float:
        """On more rows than the first trials were learned on, this many times the leaves learn sooner."""
        return max(1.0, math.sqrt(data.n_rows / _LEARNED_ROWS))

    def extra_depth(self, data: DataProfile) -> int:
        """The levels that give a tree its `tree_growth`."""
        return round(math.log2(self.tree_growth(data)))

    def column_share(self, share: float, data: DataProfile) -> float:
        """A tree that gets one column of a narrow table mostly fits noise."""
        return max(share, _FEWEST_COLUMNS / data.n_columns)

    def leaf_units(self, data: DataProfile) -> tuple[float, float]:
        """About a row's gradient and hessian: the units of the L1 and L2 penalties on a leaf."""
        loss, *_ = self.losses_of(data.model, data.given) or [Loss("squared")]
        hessian = data.row_weight * data.curvature(loss)
        if loss.name in DEVIANCES:
            return hessian * data.y_scale / data.curvature(Loss("poisson")), hessian
        return hessian * (1.0 if loss.name in QUANTILES else data.y_scale), hessian

    def stops_early(self, data: DataProfile) -> bool:
        """Inside another estimator than a pipeline, a booster cannot be handed validation rows."""
        return data.path is not None and self.can_be_cut(data)

    def can_be_cut(self, data: DataProfile) -> bool:
        """Whether a model's first k rounds are the model that k rounds would have given."""
        return True

    def trainer(self, data: DataProfile) -> Trainer:
        """A user who asked for early stopping gets it on our folds, with their rounds as its cap."""
        trainer = self.booster(
            self.owns, data.spelled(self.rounds), data.spelled("learning_rate"), self.default_rounds
        )
        given = data.given.get(self.rounds)
        if self.patience and data.given.get(self.patience) is not None:
            trainer.patience = data.spelled(self.patience)
        if not self.stops_early(data) or isinstance(given, Node):
            return trainer
        if trainer.patience:
            trainer.max_rounds = given or self.max_rounds
        elif given is None and not data.own_space:
            trainer.max_rounds, trainer.untuned_rounds = self.max_rounds, self.default_rounds
        return trainer
