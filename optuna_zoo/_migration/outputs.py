"""Deployed models of formats 1 and 2, which had no output steps."""

import numpy as np

from optuna_zoo._migration import State, upgrades
from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.model.blend import Blend
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.output.links import margins_of, probability_link, shares_of


@upgrades("PreparedModel", 2)
def _prepared_model(state: State) -> None:
    if "model_" in state:
        state["link_"] = probability_link(last_step(state["model_"]))


@upgrades("Blend", 2)
def _blend(state: State) -> None:
    for member in state.get("estimators_", ()):
        if isinstance(member, Blend) and member.target.has_classes and not hasattr(member, "predict_proba"):
            member.output_steps = (SecondSoftmax(),)


class SecondSoftmax(OutputStep):
    """A blend of format 2 took the softmax again of a member that was itself a blend of margins."""

    def apply(self, answers: np.ndarray) -> np.ndarray:
        return shares_of(margins_of(answers))


@parameters
class ShiftedTarget(AdjustedTarget):
    """The `AdjustedTarget` of format 2, in pickles and in scripts."""

    shift: float = 0.0

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        return super().inverse_transform(y) + self.shift

    @property
    def offset_(self) -> float:
        return super().offset_ + self.shift
