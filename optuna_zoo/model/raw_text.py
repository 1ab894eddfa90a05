"""A preparation for a model that reads some text columns itself, as CatBoost does its `text_features`."""

import numpy as np
import pandas as pd

from optuna_zoo._types import Table
from optuna_zoo.data.choices import Choices
from optuna_zoo.data.features import Cache, Preparation, TablePreparer, model_names
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.schema import Feature, Schema
from optuna_zoo.data.table import as_rows, as_table, locate_columns
from optuna_zoo.data.target import TaskName


class RawTextPreparer(TablePreparer):
    """The prepared frame, followed by the user's columns at the places `raw`, as strings.

    Examples:
        >>> X = pd.DataFrame({"price": [3.0, 1.0], "note": ["fine", None]})
        >>> preparer = RawTextPreparer(Preparation("native_filled"), "regression", raw=(1,))
        >>> preparer.fit_transform(X, np.array([3.0, 1.0])).iloc[:, -1].tolist()
        ['fine', '']
    """

    def __init__(
        self,
        preparation: Preparation,
        task: TaskName | None,
        schema: Schema | None = None,
        choices: Choices | None = None,
        raw: tuple[int, ...] = (),
    ) -> None:
        super().__init__(preparation, task, schema, choices)
        self.raw = raw

    def fit_transform(
        self, X: Table, y: np.ndarray, inner: InnerSplitter | None = None, cache: Cache | None = None
    ) -> Table:
        prepared = super().fit_transform(X, y, inner, cache)
        self.features_ += [Feature(f"{self.schema_.labels[place]} as text", place) for place in self.raw]
        self.offset_ = np.pad(self.offset_, (0, len(self.raw)))
        self.scale_ = np.pad(self.scale_, (0, len(self.raw)), constant_values=1)
        self.raw_names_ = model_names(self.features_)[len(self.model_names_) :]
        return self._with_text(prepared, X)

    def transform(self, X: Table, cache: Cache | None = None) -> Table:
        return self._with_text(super().transform(X, cache), X)

    def _with_text(self, prepared: pd.DataFrame, X: Table) -> pd.DataFrame:
        rows = as_rows(X)
        table = as_table(rows)
        found = locate_columns(rows, self.schema_.names, self.schema_.width, self.raw, table.shape[1])
        texts = (table.iloc[:, place].astype("string").fillna("").to_numpy(object) for place in found)
        return prepared.assign(**dict(zip(map(str, self.raw_names_), texts, strict=True)))
