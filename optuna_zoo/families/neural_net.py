"""Multi-layer perceptrons in PyTorch."""

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.families._network import NetworkFamily, supervised, training
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space


class NeuralNet(NetworkFamily):
    name = "neural_net"
    portfolio = learned("neural_net")
    estimators = supervised("neural_net.NeuralNet")
    cheap_work = 3e7  # A fit keeps to its time, so only one step has to be brief.

    def space(self, data: DataProfile) -> Space:
        width = Int(16, data.rows_over(4, 256, 512), log=True)
        depths = {n: Space({f"width_{i}": width for i in range(1, n + 1)}) for n in range(1, 5)}
        adaptive = Float(3e-4, 3e-2, log=True)
        return Space(
            n_layers=Choice(depths),
            activation=Choice(["relu", "leaky_relu", "sigmoid", "tanh"]),
            bins=Int(1, 32, log=True),
            dropout=Float(0.0, 0.5),
            batch_norm=Choice([False, True]),
            l2_penalty=Float(1e-7, min(0.1, 30 / data.n_rows), log=True),
            init_scale=Float(0.3, 3.0, log=True),
            optimizer=Choice(
                {
                    "adam": Space(learning_rate=adaptive, beta_1=Float(0.8, 0.95), beta_2=Float(0.9, 0.999)),
                    "sgd": Space(
                        learning_rate=Float(1e-2, 0.3, log=True),
                        momentum=Float(0.5, 0.95),
                        nesterov=Choice([True, False]),
                        max_grad_norm=Fixed(1.0),  # Without it, high rates diverge.
                    ),
                    "rmsprop": Space(learning_rate=adaptive, smoothing=Float(0.9, 0.999)),
                }
            ),
            **training(data, (32, 512)),
        )

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        shared = {"beta_1": 0.9, "beta_2": 0.99, "init_scale": 1.0, "activation": "relu"}
        widths = {f"width_{i}": setting["width_1"] for i in range(2, 5)}
        return shared | widths | times(setting, l2_penalty=1 / data.n_rows)
