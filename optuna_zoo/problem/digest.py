"""A digest of any value that is the same in every process exactly when the value is."""

import dis
import functools
import hashlib
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo.data.frames import to_pandas
from optuna_zoo.data.table import is_frame
from optuna_zoo.estimators.common.protocol import is_estimator
from optuna_zoo.space import Choice
from optuna_zoo.space.labels import describe, plain
from optuna_zoo.space.leaves import Quantile

_DEEPEST = 12
_HASHED_BYTES = 2**23  # At a time, since a mapped array may not fit in memory.
_DATA = (
    bool,
    int,
    float,
    str,
    bytes,
    tuple,
    list,
    set,
    frozenset,
    dict,
    np.ndarray,
    np.generic,
    pd.Series,
    pd.DataFrame,
)


def digest(value: object) -> str:
    return hashlib.sha256(repr(_contents(value, ())).encode()).hexdigest()[:16]


def _contents(value: Any, path: tuple[int, ...]) -> object:
    """`value` as plain values. `path` holds the ids of the objects that lead to it."""
    value = plain(value)
    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if len(path) == _DEEPEST or id(value) in path or isinstance(value, type | types.ModuleType):
        return describe(value)
    inner = functools.partial(_contents, path=(*path, id(value)))
    if sparse.issparse(value):
        return value.shape, [inner(part) for part in sparse.find(value)]
    if isinstance(value, np.ndarray) and value.dtype != object:
        whole = hashlib.sha256()
        for part in np.array_split(np.atleast_1d(value), value.nbytes // _HASHED_BYTES + 1):
            whole.update(part.tobytes())
        return value.shape, value.dtype.str, whole.hexdigest()
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(repr(value.tolist()).encode()).hexdigest()
    if is_frame(value):
        frame = to_pandas(value)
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
        return inner((value.__code__, value.__defaults__, value.__kwdefaults__, list(_read_by(value))))
    if isinstance(value, types.CodeType):
        return value.co_names, inner(value.co_consts), value.co_code
    return (type(value).__name__, inner(vars(value))) if hasattr(value, "__dict__") else describe(value)


def _read_by(function: types.FunctionType) -> Iterator[object]:
    """What a function closes over, and the globals that it names: data, and its author's own objects."""
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    if "-packages" in (getattr(sys.modules.get(function.__module__), "__file__", None) or ""):
        return  # A library's globals are its own business.
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        own = getattr(value, "__module__", None) == function.__module__ and not isinstance(value, type)
        if own or isinstance(value, _DATA) or is_estimator(value):
            yield value


def _names(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
