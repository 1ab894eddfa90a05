"""The validation rows that a user hands to a model's own `fit`, under each library's names for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optuna_zoo._types import Params, ReadOnlyParams, Table
from optuna_zoo.data.dataset import as_target
from optuna_zoo.data.table import indexable, take

# Takes one set's X and y. Gives both anew, and the positions of the rows to keep.
Change = Callable[[Table, np.ndarray], tuple[Table, np.ndarray, np.ndarray]]

_PAIRS = {"eval_X": "eval_y", "X_val": "y_val"}
# Each is a list with an entry for each set, which has a value for each row.
_BY_SET = ("eval_sample_weight", "eval_init_score", "sample_weight_eval_set", "base_margin_eval_set")


def has_eval_set(fit_params: ReadOnlyParams) -> bool:
    return any(fit_params.get(name) is not None for name in ("eval_set", *_PAIRS))


def with_eval_sets(fit_params: ReadOnlyParams, change: Change) -> Params:
    """`fit_params`, with `change` applied to each set of validation rows."""
    params = dict(fit_params)
    for key, given in fit_params.items():
        name = key.rpartition("__")[2]
        if given is None or name not in ("eval_set", *_PAIRS):
            continue
        prefix = key.removesuffix(name)
        if name == "eval_set":
            sets = [_changed(each, change) for each in (given if isinstance(given, list) else [given])]
            params[key] = [(X, y) for X, y, _ in sets]
        elif (labels := fit_params.get(y_key := prefix + _PAIRS[name])) is None:
            raise ValueError(f"{key} needs {y_key} beside it.")
        elif isinstance(given, tuple):
            sets = [_changed(each, change) for each in zip(given, labels, strict=True)]
            params[key], params[y_key], _ = zip(*sets, strict=True)
        else:
            sets = [_changed((given, labels), change)]
            params[key], params[y_key], _ = sets[0]
        kept = [rows for _, _, rows in sets]
        for other in (prefix + each for each in _BY_SET):
            if params.get(other) is not None:
                params[other] = [
                    _cut(values, rows) for values, rows in zip(params[other], kept, strict=False)
                ]
        if params.get(other := prefix + "sample_weight_val") is not None:
            params[other] = _cut(params[other], kept[0])
    return params


def _changed(pair: Any, change: Change) -> tuple[Table, np.ndarray, np.ndarray]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(
            f"eval_set must hold pairs (X, y), so that they can be prepared, not a {type(pair).__name__}."
        )
    X = indexable(pair[0])
    X, y, rows = change(X, as_target(pair[1], X))
    if not len(rows):
        raise ValueError("No row of the eval_set has a label that is in y.")
    return (X, y, rows) if len(rows) == len(y) else (take(X, rows), y[rows], rows)


def _cut(values: Any, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else np.asarray(values)[rows]
