"""What the PyTorch families share. Their estimators go by name, so that nothing here imports PyTorch."""

from scipy import sparse

from optuna_zoo._types import Params, Table
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space
from optuna_zoo.space.tree import Node
from optuna_zoo.training import Trainer
from optuna_zoo.training.network import NetworkTrainer

HOME = "optuna_zoo.estimators.neural"


class NetworkFamily(Family):
    fit_growth = 1.0
    takes_sparse = False
    threads = "n_threads"

    def trainer(self, data: DataProfile) -> Trainer:
        return NetworkTrainer(self.owns)


def supervised(prefix: str) -> dict[str, str]:
    return {"classification": f"{HOME}.{prefix}Classifier", "regression": f"{HOME}.{prefix}Regressor"}


def training(data: DataProfile, batch_sizes: tuple[int, int]) -> Params:
    """The length and the batches of a supervised fit."""
    least, most = batch_sizes
    nodes: dict[str, Node] = {"epochs": Int(8, 120, log=True), **data.class_weight()}
    if data.n_rows >= 4 * least:
        nodes["batch_size"] = Int(least, data.rows_over(2, 2 * least, most), log=True)
    if data.n_rows >= 80:  # With fewer, the estimator holds none out.
        nodes["early_stopping"] = Choice([True, False])
    return nodes


class RecurrentFamily(NetworkFamily):
    highest_rate: float

    def takes_as_given(self, X: Table) -> bool:
        return not sparse.issparse(X)

    def space(self, data: DataProfile) -> Space:
        between = Space(dropout=Float(0.0, 0.5))
        return Space(
            hidden_size=Int(8, 128, log=True),
            n_layers=Choice({1: Space(), 2: between, 3: between}),
            bidirectional=Choice([False, True]),
            max_grad_norm=Float(0.1, 10.0, log=True),
            learning_rate=Float(self.highest_rate / 30, self.highest_rate, log=True),
            l2_penalty=Float(1e-7, 1e-2, log=True),
            **training(data, (16, 128)),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        shared = {"bidirectional": True, "max_grad_norm": 1.0, "batch_size": 32, "epochs": 25, "dropout": 0.1}
        rate = self.highest_rate / 3
        return [
            shared
            | {"hidden_size": 32, "n_layers": 1, "learning_rate": rate, "l2_penalty": 0.3 / data.n_rows},
            shared | {"hidden_size": 48, "n_layers": 2, "learning_rate": rate / 2, "l2_penalty": 1e-5},
        ]
