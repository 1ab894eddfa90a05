"""The leaves of a space: each gives one parameter one value."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, TypeGuard, cast

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import BaseTrial

from optuna_zoo._types import Params
from optuna_zoo.space.labels import describe, plain, same


class Leaf(ABC):
    """`name` is the parameter's name in the study. A point maps such names to stored values."""

    @abstractmethod
    def suggest(self, trial: BaseTrial, name: str) -> Any: ...

    @abstractmethod
    def contains(self, value: object) -> bool: ...

    @abstractmethod
    def nearest(self, value: object, name: str) -> Params:
        """The point closest to `value`: the middle of the range when it is no number."""

    @abstractmethod
    def points(self, k: int, name: str) -> list[Params]:
        """Up to `k` distinct, evenly spread points."""

    @property
    @abstractmethod
    def size(self) -> float:
        """How many values the leaf can take."""


@dataclass(frozen=True, repr=False, eq=False)
class Fixed(Leaf):
    """One value that is not searched. Wrap a list in it to pass the list itself.

    Examples:
        >>> import optuna_zoo as oz
        >>> list(oz.Space(layers=oz.Fixed([64, 32]), activation=["relu", "tanh"]).grid(1))
        [{'layers': [64, 32], 'activation': 'relu'}, {'layers': [64, 32], 'activation': 'tanh'}]
    """

    value: Any

    def suggest(self, trial: BaseTrial, name: str) -> Any:
        return plain(self.value)

    def contains(self, value: object) -> bool:
        return same(value, self.value)

    def nearest(self, value: object, name: str) -> Params:
        return {}

    def points(self, k: int, name: str) -> list[Params]:
        return [{}]

    @property
    def size(self) -> float:
        return 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and same(self.value, other.value)

    def __repr__(self) -> str:
        return f"Fixed({describe(self.value)})"


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


@dataclass(frozen=True, repr=False)
class _Range(Leaf):
    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None

    def _settle(self, kind: type, distribution: type) -> None:
        if not all(_is_number(bound) and math.isfinite(bound) for bound in (self.low, self.high)):
            raise ValueError(f"{type(self).__name__}({self.low!r}, {self.high!r}) needs finite numbers.")
        for field in ("low", "high", "step"):
            value = getattr(self, field)
            if value is not None:
                if kind is int and value != int(value):
                    raise ValueError(f"Int needs whole numbers, not {field}={value}. Use oz.Float.")
                object.__setattr__(self, field, kind(value))
        if self.step is not None and self.step > 0 and self.low <= self.high:
            object.__setattr__(self, "high", self._at(self.size - 1))
        distribution(self.low, self.high, log=self.log, step=self.step)  # Optuna checks the rest.

    def _at(self, steps: float) -> float:
        value = self.low + int(steps) * cast(float, self.step)
        return value if isinstance(value, int) else float(f"{value:.15g}")

    def _along(self, fraction: float) -> float:
        if self.log:
            return float(self.low ** (1 - fraction) * self.high**fraction)
        return float(self.low * (1 - fraction) + self.high * fraction)

    def _snap(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return float(value) if self.step is None else self._at(round((value - self.low) / self.step))

    @property
    def size(self) -> float:
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    def contains(self, value: object) -> bool:
        return _is_number(value) and math.isclose(self._snap(value), value, rel_tol=1e-12)

    def nearest(self, value: object, name: str) -> Params:
        return {name: self._snap(value if _is_number(value) else self._along(0.5))}

    def points(self, k: int, name: str) -> list[Params]:
        k = int(min(k, self.size))
        values = [self._snap(self._along(i / (k - 1) if k > 1 else 0.5)) for i in range(k)]
        if self.step is not None:
            # On a log scale the low points round to one value; push them apart.
            for i in range(1, k):
                values[i] = max(values[i], self._snap(values[i - 1] + self.step))
        return [{name: value} for value in values]

    def __repr__(self) -> str:
        low, high = (f"{v:.4g}" if isinstance(v, float) else str(v) for v in (self.low, self.high))
        step = f", step={self.step}" if self.step != type(self).step else ""
        return f"{type(self).__name__}({low}, {high}{', log=True' if self.log else ''}{step})"


@dataclass(frozen=True, repr=False)
class Float(_Range):
    """A real number from `low` to `high`, both included.

    Examples:
        >>> import optuna_zoo as oz
        >>> space = oz.Space(C=oz.Float(1, 100, log=True))
        >>> [round(setting["C"], 6) for setting in space.grid(3)]
        [1.0, 10.0, 100.0]
    """

    def __post_init__(self) -> None:
        self._settle(float, FloatDistribution)

    def suggest(self, trial: BaseTrial, name: str) -> float:
        return float(trial.suggest_float(name, self.low, self.high, log=self.log, step=self.step))

    def contains(self, value: object) -> bool:
        # To scikit-learn, 1 is one row or column and 1.0 is all of them.
        return not isinstance(value, Integral) and super().contains(value)


@dataclass(frozen=True, repr=False)
class Int(_Range):
    """A whole number from `low` to `high`, both included.

    Examples:
        >>> import optuna_zoo as oz
        >>> space = oz.Space(n_neighbors=oz.Int(1, 7, step=2))
        >>> [setting["n_neighbors"] for setting in space.grid(10)]
        [1, 3, 5, 7]
    """

    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        self._settle(int, IntDistribution)

    def suggest(self, trial: BaseTrial, name: str) -> int:
        return trial.suggest_int(name, int(self.low), int(self.high), log=self.log, step=self.step)

    def contains(self, value: object) -> bool:
        return isinstance(value, Integral) and super().contains(value)


_QUANTILES = Float(0.001, 0.999)


@dataclass(frozen=True, repr=False)
class Quantile(Leaf):
    """A frozen `scipy.stats` distribution, searched through its quantiles so that its shape counts."""

    distribution: Any

    def _value(self, quantile: float) -> float:
        value = self.distribution.ppf(quantile)
        return int(value) if hasattr(self.distribution, "pmf") else float(value)

    def suggest(self, trial: BaseTrial, name: str) -> float:
        return self._value(_QUANTILES.suggest(trial, f"{name}.quantile"))

    def contains(self, value: object) -> bool:
        low, high = self._value(_QUANTILES.low), self._value(_QUANTILES.high)
        return (Int if isinstance(low, int) else Float)(low, high).contains(value)

    def nearest(self, value: object, name: str) -> Params:
        quantile = self.distribution.cdf(value) if _is_number(value) else 0.5
        return _QUANTILES.nearest(quantile, f"{name}.quantile")

    def points(self, k: int, name: str) -> list[Params]:
        quantiles = np.clip((np.arange(k) + 0.5) / k, _QUANTILES.low, _QUANTILES.high).tolist()
        return [{f"{name}.quantile": q} for q in {self._value(q): q for q in quantiles}.values()]

    @property
    def size(self) -> float:
        return math.inf

    def __repr__(self) -> str:
        frozen = self.distribution
        arguments = [*map(describe, frozen.args), *(f"{k}={describe(v)}" for k, v in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(arguments)})"
