"""How a deployed model's columns are read, for the parts that look at them beside the estimator."""

from contextlib import suppress

from scipy import sparse

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.column import Column
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import as_table, column_names, shape_of

_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 500


def affordable_rows(X: Table, most: int) -> int:
    """Return how many rows of `X` can be read in a fraction of a second, up to `most`."""
    shape = shape_of(X)
    if len(shape) != 2 or not shape[1] or sparse.issparse(X):
        return most
    return min(most, max(_MOST_CELLS // shape[1], _FEWEST_ROWS))


def schema_of(model: Estimator, X: Table) -> Schema | None:
    """Return the model's schema, or one for its training rows `X` if it takes them as given.

    It is None unless the rows are a dense table.
    """
    from optuna_zoo.data import kinds

    while "estimators_" in vars(model):
        model = model.estimators_[0]
    if (own := getattr(model._preparer, "schema_", None)) is not None:
        return None if own.sparse else own
    # A list may hold dicts or tokens that differ from row to row.
    is_table = not isinstance(X, list) and len(shape_of(X)) == 2 and not sparse.issparse(X)
    if not is_table or isinstance(model.features, Pairwise):
        return None
    table, names, columns = as_table(X), column_names(X), []
    if sparse.issparse(table):
        return None
    for place, (name, values) in enumerate(table.items()):
        column = Column(name, place, "number" if values.dtype.kind in "biuf" else "ignore")
        if column.kind == "ignore":
            with suppress(TypeError, ValueError):  # The user's own pipeline may read what we cannot.
                column = kinds.settle(Column(name, place, "number"), values, None)
        columns.append(column)
    return Schema(tuple(names) if names else None, len(columns), tuple(columns))
