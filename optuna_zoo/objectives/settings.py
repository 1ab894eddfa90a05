"""A trial's setting as a study can store it, so that it keeps its meaning when the space changes."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, check_distribution_compatibility
from optuna.trial import BaseTrial, FrozenTrial

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.problem.digest import digest
from optuna_zoo.space import Choice, Fixed, Space
from optuna_zoo.space.labels import describe, plain


class SettingCodec:
    """Numbers, text, booleans and None stand for themselves. Any other value is stored as a description,
    and can be read back only by a search that has that value too.
    """

    def __init__(self, space: Space, others: Iterable[object]) -> None:
        self._values: dict[str, object] = {}
        self._names: dict[int, str] = {}
        for _, node in space.walk():
            for leaf in [option.leaf for option in node.options] if isinstance(node, Choice) else [node]:
                if isinstance(leaf, Fixed):
                    self._encode(leaf.value)
        for value in others:
            self._encode(value)

    def __getstate__(self) -> dict[str, object]:
        return {"_values": self._values, "_names": {}}

    def encode(self, params: ReadOnlyParams) -> Params:
        return {name: self._encode(value) for name, value in params.items()}

    def _encode(self, value: object) -> object:
        value = plain(value)
        if (
            value is None
            or type(value) in (bool, int, str)
            or (type(value) is float and math.isfinite(value))
        ):
            return value
        if self._values.get(self._names.get(id(value), "")) is not value:
            name = f"{textwrap.shorten(describe(value), 80)} #{digest(value)[:6]}"
            self._names[id(value)], self._values[name] = name, value
        return {"object": self._names[id(value)]}

    def decode(self, stored: ReadOnlyParams) -> Params:
        """Raises KeyError for a value that this search does not have."""
        return {name: self._values[v["object"]] if isinstance(v, dict) else v for name, v in stored.items()}


def own_name(name: str) -> str:
    """A study's parameter without the branches that lead to it."""
    return re.sub(r"(\.value\d*)?(\.quantile)?( #\d+)?$", "", name, count=1).rpartition(".")[2]


def free_names(space: Space, trials: Sequence[FrozenTrial]) -> dict[str, str]:
    """Optuna refuses other choices or another scale under a name that is in use, so those get a number."""
    used = {name: own for trial in trials for name, own in trial.distributions.items()}
    names = {}
    for name, distribution in space.distributions().items():
        free, number = name, 1
        while free in used and not _compatible(used[free], distribution):
            number += 1
            free = f"{name} #{number}"
        if free != name:
            names[name] = free
    return names


def _compatible(old: BaseDistribution, new: BaseDistribution) -> bool:
    try:
        check_distribution_compatibility(old, new)
    except ValueError:
        return False
    return True


class Renaming:
    """A trial whose `suggest_` methods take the space's names, and draw under those of `free_names`."""

    def __init__(self, trial: BaseTrial, names: ReadOnlyParams) -> None:
        self._trial, self._names = trial, names

    def __getattr__(self, method: str) -> Any:
        own = getattr(self._trial, method)
        if not method.startswith("suggest_"):
            return own
        return lambda name, *args, **options: own(self._names.get(name, name), *args, **options)
