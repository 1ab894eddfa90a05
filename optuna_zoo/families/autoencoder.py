"""Autoencoders, which score a row by how well they rebuild it."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.autoencoder import AutoencoderDetector
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space


class Autoencoder(Family):
    name = "autoencoder"
    estimators = {"anomaly": AutoencoderDetector}
    max_rows, fit_growth = 5000, 1.0
    cheap_work = 0  # The perceptron swallows Ctrl-C, so it always runs in a worker.

    def space(self, data: DataProfile) -> Space:
        return Space(
            hidden_units=Int(8, 128, log=True),
            **({"code_share": Float(0.05, 1.0)} if data.n_columns > 1 else {}),
            activation=Choice(["tanh", "relu"]),
            noise=Float(0.0, 1.0),
            learning_rate_init=Float(1e-3, 3e-2, log=True),
            epochs=Int(5, 60, log=True),  # With anomalies among the rows, a short training learns fewer.
            **flagged_share(data),
            **scaler(data),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        plain = {
            "hidden_units": 32,
            "code_share": 0.5,
            "noise": 0.0,
            "learning_rate_init": 5e-3,
            "epochs": 30,
        }
        denoising = {**plain, "code_share": 0.2, "noise": 0.5}
        return first(
            data,
            labelled=[{**each, "scaler": "minmax"} for each in (plain, denoising)],
            unlabelled=[denoising],
        )
