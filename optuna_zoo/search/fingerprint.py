"""Digests of all that decides a trial's score, so that a study never mixes two problems."""

import functools
import hashlib
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.table import is_frame
from optuna_zoo.estimators.protocol import is_estimator
from optuna_zoo.families import Composite
from optuna_zoo.objectives import Objective
from optuna_zoo.objectives.request import Request
from optuna_zoo.scoring.goals import listed
from optuna_zoo.space import Choice
from optuna_zoo.space.labels import describe, plain
from optuna_zoo.space.leaves import Quantile

_DEEPEST = 12


def fingerprint(objective: Objective) -> dict[str, str]:
    """One digest for each part, under the name that an error shows."""
    problem, options = objective.problem, objective.options
    requests, data = list(objective.lineup.requests.values()), problem.data
    steps = [
        getattr(type(objective), step) for step in ("suggest", "build", "score") if objective.overrides(step)
    ]
    goals = zip(listed(options["scoring"]), objective.exam.goals.names, strict=True)
    parts = {
        "X": data.X.array if isinstance(data.X, Rows) else data.X,
        "y": objective.exam.labels,
        "groups": data.groups,
        "sample_weight": data.weights,
        "model": ([_model(request) for request in requests], objective.exam.task, steps),
        "space": [(request.entries, request.replaces) for request in requests],
        "scoring": [goal if callable(goal) else name for goal, name in goals],
        **{name: value for name, value in options.items() if name != "scoring"},
    }
    return {name: digest(value) for name, value in parts.items()}


def _model(request: Request) -> Any:
    """What the user set. A library's defaults may change, and that is no reason to refuse a study."""
    if isinstance(request.family, Composite):
        return request.model
    return request.family.name, type(request.model).__name__, request.moved


def digest(value: Any) -> str:
    return hashlib.sha256(repr(_contents(value, _DEEPEST)).encode()).hexdigest()[:16]


def _contents(value: Any, depth: int) -> Any:
    """Plain values that are the same in every process exactly when `value` is."""
    value = plain(value)
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if depth == 0 or isinstance(value, type | types.ModuleType):
        return describe(value)
    inner = functools.partial(_contents, depth=depth - 1)
    if sparse.issparse(value):
        return value.shape, [inner(part) for part in sparse.find(value)]
    if isinstance(value, np.ndarray) and value.dtype != object:
        whole = hashlib.sha256()
        for part in np.array_split(
            np.atleast_1d(value), value.nbytes // 2**23 + 1
        ):  # It may not fit in memory.
            whole.update(part.tobytes())
        return value.shape, value.dtype.str, whole.hexdigest()
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(repr(value.tolist()).encode()).hexdigest()
    if is_frame(value):
        frame = value if isinstance(value, pd.DataFrame) else value.to_pandas()
        return [(repr(name), isinstance(c.dtype, pd.CategoricalDtype), inner(c)) for name, c in frame.items()]
    if isinstance(value, pd.Series):
        if isinstance(value.dtype, pd.CategoricalDtype | pd.StringDtype):
            return inner([np.asarray(part) for part in pd.factorize(value)])
        return inner(value.to_numpy())
    if isinstance(value, Mapping):
        return sorted(((describe(key), inner(item)) for key, item in value.items()), key=repr)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, Choice):
        return [(inner(option.leaf), inner(option.branch)) for option in value.options]
    if isinstance(value, Quantile):
        return repr(value)
    if is_estimator(value):
        return type(value).__name__, inner(value.get_params(deep=False))
    if isinstance(value, np.random.RandomState):
        return inner(value.get_state())
    if isinstance(value, functools.partial):
        return inner((value.func, value.args, value.keywords))
    if isinstance(value, types.MethodType):
        return inner((value.__func__, value.__self__))
    if isinstance(value, types.FunctionType):
        if value.__module__.startswith("sklearn."):
            return value.__name__
        # Lists and the like in a closure are mostly logs, which change from call to call.
        bound = [cell.cell_contents for cell in value.__closure__ or ()]
        kinds = int | float | str | tuple | np.ndarray | types.FunctionType
        constants = [item for item in bound if isinstance(item, kinds)]
        return inner((value.__code__, value.__defaults__, value.__kwdefaults__, constants))
    if isinstance(value, types.CodeType):
        return value.co_names, inner(value.co_consts), value.co_code
    return (type(value).__name__, inner(vars(value))) if hasattr(value, "__dict__") else describe(value)
