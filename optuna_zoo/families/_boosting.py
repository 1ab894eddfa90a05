"""What the families of XGBoost, LightGBM and CatBoost share."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import cycle

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.eval_sets import has_eval_set
from optuna_zoo.families._base import Family
from optuna_zoo.families._known import KnownSettings
from optuna_zoo.families._losses import DEVIANCES, QUANTILES
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice, Int, Space
from optuna_zoo.space.tree import Node
from optuna_zoo.training import Trainer
from optuna_zoo.training.boosting import BoostingTrainer

_LEARNED_ROWS = 12_000
_MOST_GROWTH = 4.0  # Trials on a larger table see a sample, on which larger trees are slow and mislead.
_FEWEST_COLUMNS = 3


class BoostingFamily(Family):
    """Early stopping chooses the rounds, unless the user sets them or has a setting that is not known.

    Attributes:
        rounds: The parameter that counts rounds.
        patience: The library's own parameters that ask for early stopping, which needs validation rows.
        safe_in_our_loop: Under these settings a model's first k rounds are the model that k rounds would have
            given, and the loss that its library reports is the one that it trains on.
        loss: The parameter that selects the loss.
        task_losses: For ranking and survival, the losses to search, each with its own parameters. The first
            trials take them in turn.
    """

    booster: type[BoostingTrainer]
    rounds: str
    default_rounds, max_rounds = 100, 2000
    fit_growth = 1.0
    cheap_work = 3e7  # A fit can be stopped between rounds, so only one round has to be brief.
    patience: tuple[str, ...] = ()
    safe_in_our_loop: KnownSettings
    loss = "objective"
    task_losses: Mapping[str, Mapping[str, Space]] = {}

    def losses_for(self, data: DataProfile) -> Mapping[str, Space]:
        """The `task_losses` that suit this data and model."""
        return self.task_losses.get(data.task, {})

    def searched_loss(self, data: DataProfile) -> dict[str, Node]:
        """The space's entry for the loss, where the score does not settle it."""
        return {self.loss: Choice(dict(losses))} if (losses := self.losses_for(data)) else {}

    def first_trials(self, data: DataProfile) -> list[Params]:
        trials, losses = super().first_trials(data), cycle(self.losses_for(data))
        return [trial | {self.loss: loss} for trial, loss in zip(trials, losses, strict=False)] or trials

    def first_rate(self, data: DataProfile) -> float:
        """High, to search quickly, and higher on large tables, which bear more rounds."""
        return 0.1 if data.n_rows < 4000 else 0.15

    def tree_growth(self, data: DataProfile) -> float:
        """On more rows than the first trials were learned on, this many times the leaves learn sooner."""
        return min(max(1.0, math.sqrt(data.n_rows / _LEARNED_ROWS)), _MOST_GROWTH)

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
        return data.path is not None and self._is_known(data)

    def searched_rounds(self, data: DataProfile, low: int, high: int) -> dict[str, Node]:
        """The space's entry for the rounds, where early stopping does not choose them."""
        if self.stops_early(data):
            return {}
        high = self._cap(data) or high
        return {self.rounds: Int(max(1, min(low, high // 2)), high, log=True)}

    def has_librarys_fit(self, model: Estimator) -> bool:
        """Whether it is a booster whose `fit` no subclass has changed."""
        return self.owns(model) or model.fit.__module__.partition(".")[0] in self.libraries

    def validates_itself(self, data: DataProfile) -> bool:
        """Whether the library has validation rows of its own to stop on."""
        return has_eval_set(data.arguments)

    def trainer(self, data: DataProfile) -> Trainer:
        """A user who asked for early stopping gets it on our folds, with their rounds as its cap."""
        is_known = partial(self._has_known_settings, self._is_known(data), data.task)
        names = data.spelled(self.rounds), data.spelled("learning_rate")
        trainer = self.booster(self.owns, is_known, *names, self.default_rounds)
        if patience := self._patience(data):
            trainer.patience, trainer.cap = data.spelled(patience), self._cap(data)
        given = data.given.get(self.rounds)
        if not self.stops_early(data) or isinstance(given, Node):
            return trainer
        if trainer.patience:
            trainer.max_rounds = given or self.max_rounds
        elif given is None and not data.own_space:
            trainer.max_rounds, trainer.untuned_rounds = self.max_rounds, self.default_rounds
        return trainer

    def _safe_for(self, task: str) -> KnownSettings:
        """Rankers stop on a score of ours, and survival has only known losses, so any named loss will do."""
        safe = self.safe_in_our_loop
        if task not in self.task_losses:
            return safe
        own = " ".join(name for branch in self.task_losses[task].values() for name in branch)
        return KnownSettings(
            f"{safe.names} {own}", {**safe.checks, self.loss: lambda loss: isinstance(loss, str)}
        )

    def _is_known(self, data: DataProfile) -> bool:
        return self._safe_for(data.task).cover(data.arguments) and self.has_librarys_fit(data.model)

    def _has_known_settings(self, search_is_known: bool, task: str, model: Estimator) -> bool:
        """A first trial or an overridden `build` can bring settings that the search as a whole lacks."""
        if not (search_is_known and self.has_librarys_fit(model)):
            return False
        return self._safe_for(task).cover({self.aliases.get(k, k): v for k, v in self.moved(model).items()})

    def _patience(self, data: DataProfile) -> str | None:
        """The parameter by which the user asked for early stopping, if the library has no rows for it."""
        asked = (name for name in self.patience if data.given.get(name) not in (None, False))
        return None if self.validates_itself(data) else next(asked, None)

    def _cap(self, data: DataProfile) -> int | None:
        rounds = data.given.get(self.rounds)
        return rounds if self._patience(data) and isinstance(rounds, int) else None
