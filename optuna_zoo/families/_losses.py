"""Between a score's loss and a library's parameters for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.scoring.metric import Loss

QUANTILES = ("absolute", "pinball")  # Trees reach these by resetting each leaf to a quantile of its rows.
DEVIANCES = ("poisson", "gamma", "tweedie")
_POWERS = {"squared": 0.0, "poisson": 1.0, "gamma": 2.0}


@dataclass(frozen=True)
class LossNames:
    """How a library spells the losses that it has.

    Attributes:
        parameter: The one that selects the loss.
        values: For the name of each `Loss`, that parameter's values, with spaces between them.
        arguments: For "pinball" and "tweedie", the parameter of the quantile or power, and its default.
    """

    parameter: str
    values: Mapping[str, str]
    arguments: Mapping[str, tuple[str, float | None]] = field(default_factory=dict)

    def params(self, loss: Loss) -> Params:
        """What trains on `loss`. Where the library lacks a Tweedie loss, Poisson's is the nearest."""
        if loss.name == "tweedie" and not 1 < power_of(loss) < 2:
            return {}
        if loss.name == "tweedie" and "tweedie" not in self.values:
            loss = Loss("poisson")
        if loss.name not in self.values:
            return {}
        params: Params = {self.parameter: self.values[loss.name].split()[0]}
        if loss.name in self.arguments:
            params[self.arguments[loss.name][0]] = loss.parameter
        return params

    def losses(self, params: ReadOnlyParams) -> list[Loss]:
        """What a model with `params` trains on: a loss for each output, or none if it is not known."""
        value = str(params.get(self.parameter)).lower()  # LightGBM reads it in any case.
        name = next((name for name, values in self.values.items() if value in values.split()), None)
        if name is None:
            return []
        if name not in self.arguments:
            return [Loss(name)]  # type: ignore[arg-type]
        argument = params.get(*self.arguments[name])
        numbers = argument if hasattr(argument, "__len__") else [argument]
        if not all(hasattr(number, "__float__") for number in numbers):  # It is searched.
            return []
        return [tweedie(float(n)) if name == "tweedie" else Loss("pinball", float(n)) for n in numbers]


def tweedie(power: float) -> Loss:
    name = next((name for name, own in _POWERS.items() if own == power), None)
    return Loss("tweedie", power) if name is None else Loss(name)  # type: ignore[arg-type]


def power_of(loss: Loss) -> float:
    """The Tweedie power of a deviance, and 0 for any other loss."""
    return float(loss.parameter or 0) if loss.name == "tweedie" else _POWERS.get(loss.name, 0.0)


def quantile_of(loss: Loss | None) -> float:
    """The quantile that a loss aims at, or comes nearest to."""
    return loss.parameter if loss and loss.name == "pinball" and loss.parameter is not None else 0.5
