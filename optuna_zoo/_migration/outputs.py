"""Formats 1 and 2 looked for a booster's link at each call, and kept a quantile's shift in the target."""

import numpy as np

from optuna_zoo._migration import State, upgrades
from optuna_zoo.data.target import TargetScaler
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.model.output.links import probability_link


@upgrades("PreparedModel", 2)
def _prepared_model(state: State) -> None:
    if "model_" in state:
        state["link_"] = probability_link(last_step(state["model_"]))


class ShiftedTarget(AdjustedTarget):
    """The `AdjustedTarget` of format 2, in pickles and in scripts."""

    def __init__(
        self, target: TargetScaler, output: int | None = None, shift: float = 0.0, floor: float | None = None
    ) -> None:
        super().__init__(target, output, floor)
        self.shift = shift

    def inverse_transform(self, y: np.ndarray) -> np.ndarray:
        return super().inverse_transform(y) + self.shift

    @property
    def offset_(self) -> float:
        return super().offset_ + self.shift
