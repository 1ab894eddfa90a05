"""An estimator as the Python that builds it."""

import math
import re
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import optuna_zoo.estimators
from optuna_zoo._types import Estimator
from optuna_zoo.data.features import AsGiven
from optuna_zoo.data.schema import Schema
from optuna_zoo.estimators.common.protocol import is_estimator
from optuna_zoo.families._base import declared_defaults
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.space.labels import describe, plain, same

_WIDTH = 92


class Script(str):
    """A notebook does not show it again after it was printed."""

    def _ipython_display_(self) -> None:
        pass


def script(estimator: Estimator, arguments: str, remarks: list[str]) -> Script:
    """Builds `estimator` anew, and fits it with `arguments`."""
    writer = _Writer()
    bare = (
        type(estimator) is PreparedModel
        and isinstance(estimator.features, AsGiven)
        and not (estimator.calibrate or getattr(estimator.target_, "active_", False))
        and (estimator.threshold, estimator.sharpening, estimator.weight_unit) == (None, None, 1)
        and not estimator.output_steps
    )
    built = writer.write(estimator.model if bare else clone(estimator))
    remarks = remarks + [f"Define or import {name} first: it is your own." for name in sorted(writer.own)]
    imports = [
        f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(writer.imports.items())
    ]
    comments = [f"# {remark}" for remark in remarks]
    return Script("\n".join([*imports, "", *comments, f"model = {built}", f"model.fit({arguments})", ""]))


def _call(head: str, items: list[str], brackets: str) -> str:
    line = f"{head}{brackets[0]}{', '.join(items)}{brackets[1]}"
    if len(line) <= _WIDTH - 12 and "\n" not in line:
        return line
    return (
        f"{head}{brackets[0]}\n"
        + "".join(textwrap.indent(f"{item},\n", "    ") for item in items)
        + brackets[1]
    )


class _Writer:
    def __init__(self) -> None:
        self.imports: dict[str, set[str]] = {}
        self.own: set[str] = set()

    def write(self, value: object) -> str:
        value = plain(value)
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or isinstance(value, bool | int | float | str | bytes | slice | range):
            return repr(value)
        if isinstance(value, Schema):
            arguments = [f"{name}={self.write(item)}" for name, item in value.arguments().items()]
            return _call(f"{self.name(Schema)}.infer", ["X", *arguments], "()")
        if isinstance(value, Mapping):
            return _call("", [f"{self.write(key)}: {self.write(item)}" for key, item in value.items()], "{}")
        if isinstance(value, tuple):
            items = list(map(self.write, value))
            return f"({items[0]},)" if len(items) == 1 else _call("", items, "()")
        if isinstance(value, list | np.ndarray | pd.Index | pd.Series):
            listed = _call(
                "", list(map(self.write, value if isinstance(value, list) else value.tolist())), "[]"
            )
            return f"{self.name(np.array)}({listed})" if isinstance(value, np.ndarray) else listed
        if callable(value) and hasattr(value, "__name__"):
            return self.name(value)
        return self._built(value)

    def _built(self, value: Any) -> str:
        opaque = isinstance(value, FrozenEstimator) or type(value).__name__.startswith("_")
        if opaque or not (is_estimator(value) or hasattr(value, "__dict__")):
            self.own.add(name := f"my_{type(value).__name__.lower().strip('_')}")
            return name
        defaults = declared_defaults(type(value))
        given = value.get_params(deep=False) if is_estimator(value) else vars(value)
        params = {
            name: item
            for name, item in given.items()
            if (is_estimator(value) or name in defaults) and not same(item, defaults.get(name))
        }
        call = _call(self.name(type(value)), [f"{k}={self.write(v)}" for k, v in params.items()], "()")
        output = getattr(value, "_sklearn_output_config", {}).get("transform")  # `set_output` has no getter.
        return f"{call}.set_output(transform={output!r})" if output else call

    def name(self, thing: Any) -> str:
        """Imports it from the shortest path that has it."""
        name, path = describe(thing), (getattr(thing, "__module__", None) or "numpy").split(".")
        if path == ["builtins"]:
            return name
        modules = [".".join(path[:end]) for end in range(1, len(path) + 1)]
        if path[0] == "optuna_zoo" and name in dir(optuna_zoo.estimators):
            modules.insert(0, "optuna_zoo.estimators")
        home = next((m for m in modules if getattr(sys.modules.get(m), name, None) is thing), "__main__")
        if home == "__main__":
            self.own.add(name := re.sub(r"\W", "", name.replace("<lambda>", "my_function")))
        else:
            self.imports.setdefault(home, set()).add(name)
        return name
