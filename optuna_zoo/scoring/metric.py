"""What a scorer from `make_scorer` measures, told by its function itself and never by a name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sklearn.metrics import make_scorer

from optuna_zoo._types import Params, Scorer
from optuna_zoo.data.target import TaskName


@dataclass(frozen=True)
class Loss:
    """The training loss whose optimum is a regression score's optimum.

    Attributes:
        parameter: The quantile of "pinball", or the power of "tweedie"; otherwise None. A Tweedie score
            of power 0, 1 or 2 goes by the name of "squared", "poisson" or "gamma".
    """

    name: Literal["squared", "absolute", "pinball", "poisson", "gamma", "tweedie"]
    parameter: float | None = None


_LOSSES = {
    "r2_score": Loss("squared"),
    "explained_variance_score": Loss("squared"),
    "mean_squared_error": Loss("squared"),
    "root_mean_squared_error": Loss("squared"),
    "mean_absolute_error": Loss("absolute"),
    "median_absolute_error": Loss("absolute"),
    "d2_absolute_error_score": Loss("absolute"),
    "mean_poisson_deviance": Loss("poisson"),
    "mean_gamma_deviance": Loss("gamma"),
}
_POWERS = {0: Loss("squared"), 1: Loss("poisson"), 2: Loss("gamma")}


@dataclass(frozen=True)
class Metric:
    """The arguments that `make_scorer` was given.

    Attributes:
        methods: The estimator's methods whose answer `function` takes, the preferred one first.
    """

    function: Callable[..., float]
    options: Params
    methods: tuple[str, ...]
    greater_is_better: bool

    @classmethod
    def of(cls, scorer: Any) -> "Metric | None":
        """None for a plain function of `(estimator, X, y)`. scikit-learn has no public getters for these."""
        if not hasattr(scorer, "_score_func"):
            return None
        function, options, methods = scorer._score_func, dict(scorer._kwargs), scorer._response_method
        if isinstance(function, partial) and not function.args:
            options = function.keywords | options
            function = function.func
        return cls(
            function, options, (methods,) if isinstance(methods, str) else tuple(methods), scorer._sign > 0
        )

    @property
    def stock_name(self) -> str | None:
        """The function's name, if it is one of scikit-learn's own."""
        home = getattr(self.function, "__module__", None) or ""
        return (
            self.function.__name__ if home.startswith("sklearn.metrics.") and ".tests." not in home else None
        )

    @property
    def task(self) -> TaskName | None:
        if self.stock_name is None:
            return None
        return "regression" if self.function.__module__.endswith("regression") else "classification"

    @property
    def loss(self) -> Loss | None:
        if self.stock_name in ("mean_pinball_loss", "d2_pinball_score"):
            return Loss("pinball", float(self.options.get("alpha", 0.5)))
        if self.stock_name in ("mean_tweedie_deviance", "d2_tweedie_score"):
            power = self.options.get("power", 0)
            return _POWERS.get(power, Loss("tweedie", float(power)))
        return _LOSSES.get(self.stock_name or "")

    def scorer(self, **options: object) -> Scorer:
        """The scorer, with further `options` for its function."""
        return make_scorer(
            self.function,
            response_method=self.methods,
            greater_is_better=self.greater_is_better,
            **self.options | options,
        )
