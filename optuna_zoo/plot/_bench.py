"""Refits of a search's winner on the user's rows, with one parameter moved."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from optuna.trial import FixedTrial
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import did_you_mean
from optuna_zoo._types import Estimator, Table, Target, Vector
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.estimators.common.protocol import fresh, is_estimator
from optuna_zoo.model.scores import scored_rows
from optuna_zoo.report.figures import as_text
from optuna_zoo.search import ZooSearchCV
from optuna_zoo.space import Choice
from optuna_zoo.space.labels import describe
from optuna_zoo.tasks import TASKS


class Bench:
    """`X` and `y` must be the search's, since its folds are positions in them."""

    def __init__(self, search: ZooSearchCV, X: Table, y: Target | None, sample_weight: Vector | None) -> None:
        check_is_fitted(search, "best_estimator_")
        self.search = search
        self.findings, self.data = search._findings, Dataset.check(X, y, None, sample_weight)
        if n_rows(self.data.X) != self.findings.n_rows:
            raise ValueError(
                f"The search had {self.findings.n_rows:,} rows, and X has {n_rows(self.data.X):,}. "
                "Pass the same X and y as to tune."
            )
        if self.findings.task == "ranking":
            raise ValueError("This plot samples single rows, and a ranker needs whole queries.")
        if self.findings.is_proxy or (y is None and TASKS[self.findings.task].scores_use_y):
            raise ValueError("This plot needs labels: pass y, for a search that had them.")

    def fit(self, rows: np.ndarray, name: str | None = None, value: object = None) -> Estimator:
        estimator, data = clone(self.findings.single), self.data
        if name is not None:
            on_model = name != "scaler" or name not in estimator.get_params(deep=False)
            (estimator.model if on_model else estimator).set_params(
                **{name: fresh(value) if is_estimator(value) else value}
            )
        with no_warnings():
            return estimator.fit(take(data.X, rows), take(data.y, rows), take(data.weights, rows))

    def score(self, estimator: Estimator, rows: np.ndarray) -> float:
        """NaN where it is undefined on these rows."""
        asked = take(self.data.X, rows), take(self.data.y, rows), take(self.data.weights, rows)
        asked = asked if asked[1] is None else scored_rows(estimator.target, *asked)
        try:
            with no_warnings():
                return self.findings.scoring.score_new_rows(estimator, *asked)
        except ValueError:
            return np.nan

    def sweep(
        self, name: str | None, values: Sequence[Any] | None, points: int
    ) -> tuple[str, list[Any], bool]:
        """The parameter, its values, and whether they lie on a log scale. By default, its searched range."""
        ranges = self.findings.ranges
        if name is None and len(ranges) != 1:
            raise ValueError(f"Name a parameter, such as one of: {', '.join(ranges)}.")
        name = name or next(iter(ranges))
        if name not in (known := {*ranges, *self.findings.single.model.get_params()}):
            raise ValueError(f"The best model has no parameter {name!r}. {did_you_mean(name, known)}")
        if values is None:
            if (node := ranges.get(name)) is None:
                raise ValueError(f"{name!r} was not searched, so it has no range. Pass values=[...].")
            leaves = [option.leaf for option in node.options] if isinstance(node, Choice) else [node]
            values = [leaf.suggest(FixedTrial(p), name) for leaf in leaves for p in leaf.points(points, name)]
        values = list(values)
        return name, values, are_numbers(values) and min(values) > 0 and max(values) >= 30 * min(values)


def are_numbers(values: Sequence[object]) -> bool:
    return all(isinstance(v, int | float | np.number) and not isinstance(v, bool) for v in values)


def along_axis(values: Sequence[object]) -> list[object]:
    return list(values) if are_numbers(values) else [as_text(describe(value)) for value in values]


def mark_best(figure: go.Figure, bench: Bench, name: str, values: Sequence[object]) -> None:
    best = bench.search.best_params_.get(name)
    if not are_numbers(values):
        figure.update_xaxes(type="category")
    elif are_numbers([best]):
        line = {"dash": "dot", "color": "grey", "width": 1.5}
        figure.add_vline(best, line=line, name="best found", showlegend=True)
