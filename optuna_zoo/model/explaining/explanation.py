"""The frame that `explain` gives.

A blend's Shapley values are the weighted mean of its members'. So its walks are dealt out among the members,
and it costs no more than one model does.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.mixing import as_columns
from optuna_zoo.data.table import as_rows, column_names, indexable, locate_columns, n_rows
from optuna_zoo.model.explaining.background import Background
from optuna_zoo.model.explaining.members import Member, Output, is_blend, members_of
from optuna_zoo.model.explaining.pool import Pool
from optuna_zoo.model.explaining.shapley import Walks, with_totals

_POOL_STEPS = 2**20  # Of all the walks of the rows that are explained together.
_SPARSE_PAIRS = 8  # Of walks.


def explain(model: Estimator, X: Table, label: Hashable) -> pd.DataFrame:
    background: Background | None = vars(model).get("background_")
    if background is None:
        raise ValueError(
            "explain needs a summary of the training rows, and this model has none. If an earlier version "
            "fitted it, fit it again. A member of a blend, a precomputed kernel and sequences have none."
        )
    output, asked = Output.of(model, label), X
    X = indexable(X if background.layout.kind == "flat" else as_rows(X))
    if background.layout.kind == "records" and isinstance(X, list):  # A record may leave out a key.
        X = pd.DataFrame(X, columns=background.layout.names)
    table = as_columns(X)
    found = locate_columns(X, background.layout.names, background.width, background.used, table.shape[1])
    totals = output.pick(output.ask(model, asked)) if n_rows(X) else np.zeros(0)
    values = np.zeros(table.shape)
    with no_warnings():  # What is odd about `X` has just been said.
        if background.table is None:
            matrix = table if sparse.issparse(table) else sparse.csr_matrix(table.to_numpy(np.float64))
            baseline, values[:, found] = _of_sparse_rows(model, output, matrix[:, found])
        else:
            table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
            explainer = _Explainer(model, background, output)
            baseline, values[:, found] = explainer.explain(table.iloc[:, found], totals)
    names = column_names(X) or background.layout.names or range(background.width)
    frame = pd.DataFrame(
        values,
        index=X.index if isinstance(X, pd.DataFrame) else None,
        columns=pd.Index(names, tupleize_cols=False),
    )
    frame.attrs.update(baseline=baseline, output=output.name, label=output.label)
    return frame


class _Explainer:
    def __init__(self, model: Estimator, background: Background, output: Output) -> None:
        assert background.table is not None
        self.model, self.background, self.output = model, background, output
        self.members = list(members_of(model))
        self.text_parts = dict(zip(self.members, background.text_parts, strict=True))
        self.size, self.width = len(background.table), len(background.used)
        edges = np.cumsum([member.share for member in self.members])[:-1]
        turns = np.random.default_rng(0).permutation(self.size)
        owners = np.searchsorted(edges, (turns + 0.5) / self.size)
        self.walks = {
            self.members[owner]: Walks.draw(np.flatnonzero(owners == owner), self.width)
            for owner in np.unique(owners)
        }
        self.n_walks = sum(len(walks.starts) for walks in self.walks.values())

    def explain(self, table: pd.DataFrame, totals: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the baseline, and values that add up to `totals` less the baseline."""
        baseline, values = self._baseline(Pool(self.background, table.iloc[:0])), np.zeros(table.shape)
        step = max(_POOL_STEPS // (self.n_walks * self.width), 1)
        for rows in (slice(first, first + step) for first in range(0, len(table), step)):
            changes = self._changes(Pool(self.background, table.iloc[rows]))
            values[rows] = with_totals(
                changes.mean(axis=1), np.abs(changes).mean(axis=1), totals[rows] - baseline
            )
        return baseline, values

    def _changes(self, pool: Pool) -> np.ndarray:
        cell_ids = pool.cell_ids()

        def of(member: Member) -> np.ndarray:
            def ask(sources: np.ndarray) -> np.ndarray:
                answers = self._answers(pool, member, sources)
                for blend in member.blends:
                    answers = blend._through_steps(answers)
                return self.output.pick(answers)

            return self.walks[member].changes(ask, cell_ids, pool.rows)

        return np.concatenate(list(map(of, self.walks)), axis=1)

    def _answers(self, pool: Pool, member: Member, sources: np.ndarray) -> np.ndarray:
        return self.output.ask(*pool.question(member, self.text_parts[member], sources))

    def _baseline(self, pool: Pool) -> float:
        """The whole model's mean answer for the background."""
        sources = np.tile(np.arange(self.size)[:, None], self.width)
        by_member = (self._answers(pool, member, sources) for member in self.members)

        def answers(model: Estimator) -> np.ndarray:
            if not is_blend(model):
                return next(by_member)
            parts = [answers(each) for each in model.estimators_]
            return model._through_steps(np.average(parts, axis=0, weights=model.weights))

        return float(self.output.pick(answers(self.model)).mean())


def _of_sparse_rows(model: Estimator, output: Output, matrix: sparse.csr_matrix) -> tuple[float, np.ndarray]:
    """Walk from a row of zeros, through only the columns that each row has."""
    width, values = matrix.shape[1], np.zeros(matrix.shape)
    for i, row in enumerate(matrix):

        def ask(sources: np.ndarray, row: sparse.csr_matrix = row) -> np.ndarray:
            rows, cells = np.nonzero(sources == _SPARSE_PAIRS)
            mixed = sparse.csr_matrix((row.data[cells], (rows, row.indices[cells])), (len(sources), width))
            return output.pick(output.ask(model, mixed))

        if row.nnz:
            cell_ids = np.zeros((_SPARSE_PAIRS + 1, row.nnz), dtype=np.uint64)
            cell_ids[-1] = np.random.default_rng(0).integers(2**64, size=row.nnz, dtype=np.uint64)
            walks = Walks.draw(np.arange(_SPARSE_PAIRS), row.nnz)
            values[i, row.indices] = walks.changes(ask, cell_ids, np.array([_SPARSE_PAIRS]))[0].mean(axis=0)
    return float(output.pick(output.ask(model, sparse.csr_matrix((1, width))))[0]), values
