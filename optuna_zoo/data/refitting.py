"""The rows of a fit outside a search, such as that of a deployed model's clone on next month's table."""

from dataclasses import replace
from typing import Any

from optuna_zoo._types import Preparer, Table, Vector
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.order import Gap
from optuna_zoo.data.schema import Schema


def read_anew(
    features: Preparer,
    X: Table,
    y: "Vector | Table | None",
    sample_weight: "Vector | None",
    groups: "Vector | None" = None,
    time: "Vector | str | None" = None,
    gap: Gap | None = None,
    **fit_params: Any,
) -> Dataset:
    """The arguments of a `fit`, with the columns' kinds and the copies found on these rows."""
    if not isinstance(features, TablePreparer):
        return Dataset.read(X, y, groups, sample_weight, time, fit_params, gap=gap).with_copies(None)
    earlier, task = features.schema, features.task
    data = Dataset.read(
        X, y, groups, sample_weight, time, fit_params, earlier.entries if earlier else None, gap
    )
    if isinstance(lazily(data.X), Rows):
        return data.with_copies(None)
    if earlier is None:
        schema = Schema.infer(data.X, y=data.labels, task=task, roles=data.roles)
    else:
        schema = earlier.anew(data.X, data.labels, task, data.roles)
    return replace(data, schema=schema).with_copies(schema)
