"""What the families built on scikit-learn's trees share."""

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space
from optuna_zoo.training import Trainer
from optuna_zoo.training.forest import ForestTrainer


class TreeFamily(Family):
    preparation = Preparation(scale=False)
    target_units = ("criterion", "loss", "ccp_alpha", "min_impurity_decrease", "tol", "init")
    loss_names = LossNames("criterion", {"absolute": "absolute_error", "poisson": "poisson"})


def criterion(data: DataProfile) -> dict[str, Choice]:
    return {"criterion": Choice(["gini", "entropy"])} if data.classification else {}


def row_share(data: DataProfile, low: float) -> dict[str, Float]:
    """With weights, scikit-learn reads `max_samples` as a share of their sum, so it is left alone."""
    return {} if data.weighted else {"max_samples": Float(low, 1.0)}


class ForestFamily(TreeFamily):
    """More trees only help, so their number is not searched: the final fit gets more, as time allows."""

    cheap_work, fit_growth = 2.5e4, 1.1
    needs = {"max_samples": {"bootstrap": True}}

    def space(self, data: DataProfile) -> Space:
        return Space(
            **criterion(data),
            max_features=Float(0.5 * data.n_columns**-0.5, self._most_features(data), log=True),
            min_samples_leaf=Int(1, data.rows_over(20, 2, 100), log=True),
            bootstrap=Choice({True: Space(**row_share(data, 0.3)), False: Space()}),
            **data.class_weight(),
        )

    def _most_features(self, data: DataProfile) -> float:
        # On very wide data, trying every column at each split costs hours and seldom helps a classifier.
        return min(1.0, 30 * data.n_columns**-0.5) if data.classification else 1.0

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return {"criterion": "entropy", "max_samples": 1.0, **setting}

    def trainer(self, data: DataProfile) -> Trainer:
        return ForestTrainer(self.owns)

    def default_position(self, data: DataProfile) -> Params:
        return {"max_features": data.n_columns**-0.5, "max_samples": 1.0}

    def allows(self, params: ReadOnlyParams) -> bool:
        return params.get("bootstrap", True) or not (params.get("oob_score") or params.get("max_samples"))
