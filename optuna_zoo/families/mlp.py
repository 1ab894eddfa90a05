"""scikit-learn's multi-layer perceptron."""

from sklearn.neural_network import MLPClassifier, MLPRegressor

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family, for_each
from optuna_zoo.families._losses import LossNames
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Space
from optuna_zoo.space.tree import Node


class MLP(Family):
    name = "mlp"
    portfolio = learned("mlp")
    estimators = {"classification": MLPClassifier, "regression": MLPRegressor}
    preparation = Preparation(scale_target=True, min_class_rows=2)
    target_units = ("loss",)
    loss_names = LossNames("loss", {"poisson": "poisson"})
    needs = {
        **for_each("momentum nesterovs_momentum learning_rate", {"solver": "sgd"}),
        "validation_fraction": {"early_stopping": True},
    }
    cheap_work = 0  # Its `fit` swallows Ctrl-C, so it always runs in a worker.

    def space(self, data: DataProfile) -> Space:
        nodes: dict[str, Node] = {
            "hidden_layer_sizes": Choice([(100,), (32,), (256,), (64, 64), (128, 128), (128, 64, 32)]),
            "activation": Choice(["relu", "tanh"]),
            "alpha": Float(1e-6 * data.row_weight, 10 * data.row_weight, log=True),
        }
        if data.given.get("solver") != "lbfgs":
            nodes["learning_rate_init"] = Float(3e-4, 2e-2, log=True)
            if data.can_validate_inside(0.1):
                nodes["early_stopping"] = Choice([False, True])
        return Space(nodes)

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        shared = {"learning_rate_init": 3e-3, "hidden_layer_sizes": tuple(setting["hidden_layer_sizes"])}
        return times(setting, alpha=data.row_weight) | shared
