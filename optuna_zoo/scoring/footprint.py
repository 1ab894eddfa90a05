"""What a fitted model takes to serve: the seconds for one raw record, and the bytes of its pickle."""

import math
import pickle
from collections.abc import Collection, Mapping
from statistics import median
from time import perf_counter

import cloudpickle
import numpy as np

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.table import random_rows, take

Footprint = dict[str, float]  # By the names that `limits` has.
_RECORDS = 15
_FEWEST_RECORDS = 3
_TIMING_SECONDS = 0.05


def footprint(model: Estimator, X: Table, names: Collection[str]) -> Footprint:
    """Measure those of "latency" and "size" that are in `names`. The records are rows of `X`."""
    figures = {"latency": _latency(model, X)} if "latency" in names else {}
    return figures | ({"size": float(pickled_bytes(model))} if "size" in names else {})


def pickled_bytes(model: object) -> int:
    return len(cloudpickle.dumps(model, pickle.DEFAULT_PROTOCOL))


def _latency(model: Estimator, X: Table) -> float:
    """The median over some tables of one row. The first call is left out, since it fills caches."""
    answer = model.predict if hasattr(model, "predict") else model.transform
    times: list[float] = []
    with no_warnings():
        for row in np.resize(random_rows(X, _RECORDS), _RECORDS + 1):
            record, start = take(X, np.array([row])), perf_counter()
            answer(record)
            times.append(perf_counter() - start)
            if len(times) > _FEWEST_RECORDS and sum(times[1:]) > _TIMING_SECONDS:
                break
    return median(times[1:])


def load(figures: Mapping[str, float], limits: Mapping[str, float]) -> float:
    """The largest share of a limit that the figures take. Above 1, they break it."""
    return max(figures[name] / limit for name, limit in limits.items())


def as_constraints(figures: Mapping[str, float], limits: Mapping[str, float]) -> dict[str, float]:
    """The log of each figure over its limit, which puts seconds and bytes on one scale for a sampler."""
    return {name: math.log(max(figures[name] / limit, 1e-9)) for name, limit in limits.items()}


def in_words(figures: Mapping[str, float], limits: Mapping[str, float]) -> str:
    forms = {
        "latency": "a latency of {:.3g} s (the limit is {:.3g})",
        "size": "a size of {:,.0f} bytes (the limit is {:,.0f})",
    }
    return " and ".join(forms[name].format(figures[name], limit) for name, limit in limits.items())
