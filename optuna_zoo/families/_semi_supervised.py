"""What the semi-supervised families share."""

import numpy as np

from optuna_zoo._types import Params, Table
from optuna_zoo.families._network import HOME, NetworkFamily
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space
from optuna_zoo.space.tree import Node


class SemiSupervisedFamily(NetworkFamily):
    """Few labels cannot tell many settings apart, so the ranges stay near what usually works.

    Attributes:
        own: The method's own parameters. They do nothing at a consistency weight of 0.
        weights: The range of that weight.
    """

    semi_supervised = True
    own = Space()
    weights = Float(0.5, 20.0, log=True)

    def takes_as_given(self, X: Table) -> bool:
        """Images."""
        return (1 + np.ndim(X[0]) if isinstance(X, list | tuple) and X else len(np.shape(X))) > 2

    def space(self, data: DataProfile) -> Space:
        images = self.takes_as_given(data.prepared.X)
        nodes: dict[str, Node] = {
            "learning_rate": Float(2e-3, 2e-2, log=True),
            "epochs": Int(25, 75, log=True) if images else Int(8, 50, log=True),
            **data.class_weight(),
        }
        if not images:
            nodes["l2_penalty"] = Float(1e-5, 3e-2, log=True)
        if data.given.get("perturbation") is None:
            nodes["noise"] = Float(0.2, 0.45) if images else Float(0.05, 1.0, log=True)
        if data.given.get("module") is None:
            nodes["dropout"] = Float(0.0, 0.5)
        on, weight = Space(ramp_up=Float(0.1, 0.6), **self.own), data.given.get("consistency_weight")
        if weight is None:
            return Space(nodes, consistency_weight=Choice({self.weights: on, 0.0: Space()}))
        return Space(nodes) if weight == 0 else Space(nodes, **on)

    def first_trials(self, data: DataProfile) -> list[Params]:
        """The default without the unlabelled rows, and with a stronger perturbation or a longer fit."""
        default = self.estimator("classification").get_params()
        other = {"epochs": 50} if self.takes_as_given(data.prepared.X) else {"noise": 0.6, "l2_penalty": 3e-3}
        return [default | other, default | {"consistency_weight": 0.0}]


def classifier(name: str) -> dict[str, str]:
    return {"classification": f"{HOME}.{name}"}
