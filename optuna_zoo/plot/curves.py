"""Curves from refits of the winner."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from optuna_zoo._types import Estimator, Table, Target, Vector
from optuna_zoo.data.table import random_rows
from optuna_zoo.plot._bench import Bench, along_axis, are_numbers, mark_best
from optuna_zoo.report.figures import as_text, blank
from optuna_zoo.search import ZooSearchCV

_SCORED_ROWS = 5000  # Of the training rows.
_NAMED_PATHS = 9


def validation_curve(
    search: ZooSearchCV,
    X: Table,
    y: Target | None = None,
    param: str | None = None,
    *,
    values: Sequence[object] | None = None,
    sample_weight: Vector | None = None,
) -> go.Figure:
    """The winner's training and validation scores on the search's folds, as `param` moves."""
    bench = Bench(search, X, y, sample_weight)
    name, values, log = bench.sweep(param, values, 7)
    scores = [
        [_both(bench, bench.fit(a, name, value), a, b) for a, b in bench.search.splits_] for value in values
    ]
    figure = blank(f"Validation curve of {name}", name, bench.findings.scoring.name, log)
    _draw(figure, along_axis(values), np.array(scores), joined=are_numbers(values))
    mark_best(figure, bench, name, values)
    return figure


def learning_curve(
    search: ZooSearchCV,
    X: Table,
    y: Target | None = None,
    *,
    shares: Sequence[float] = (0.1, 0.25, 0.5, 0.75, 1.0),
    sample_weight: Vector | None = None,
) -> go.Figure:
    """The winner's scores when it is fitted on these `shares` of each fold's training rows."""
    if not all(0 < share <= 1 for share in shares):
        raise ValueError(f"shares must lie above 0 and up to 1, not {list(shares)}.")
    bench = Bench(search, X, y, sample_weight)
    orders = [(np.random.default_rng(0).permutation(train), valid) for train, valid in bench.search.splits_]
    scores, sizes = [], []
    for share in shares:
        parts = [(np.sort(train[: max(2, round(share * len(train)))]), valid) for train, valid in orders]
        try:
            scores.append([_both(bench, bench.fit(a), a, b) for a, b in parts])
        except ValueError:  # Too few rows for the winner's settings, as with more neighbours than rows.
            if share == max(shares):
                raise
        else:
            sizes.append(round(np.mean([len(train) for train, _ in parts])))
    figure = blank("Learning curve", "Training rows", bench.findings.scoring.name)
    _draw(figure, sizes, np.array(scores), joined=True)
    return figure


def _both(bench: Bench, estimator: Estimator, train: np.ndarray, valid: np.ndarray) -> tuple[float, float]:
    sample = train[random_rows(train, _SCORED_ROWS)]
    return bench.score(estimator, np.sort(sample)), bench.score(estimator, valid)


def _draw(figure: go.Figure, x: Sequence[object], scores: np.ndarray, joined: bool) -> None:
    """`scores` is by point, fold, then training or validation."""
    for name, folds in (("validation", scores[..., 1]), ("training", scores[..., 0])):
        table = pd.DataFrame(folds)  # It skips the folds with no score.
        errors = {"array": table.std(axis=1, ddof=0), "thickness": 1}
        figure.add_scatter(
            x=x, y=table.mean(axis=1), error_y=errors, name=name, mode="lines+" * joined + "markers"
        )
    figure.update_layout(title_subtitle_text="Bars: the standard deviation over folds.")


def coefficient_path(
    search: ZooSearchCV,
    X: Table,
    y: Target,
    param: str | None = None,
    *,
    values: Sequence[float] | None = None,
    sample_weight: Vector | None = None,
) -> go.Figure:
    """The coefficients of lasso, ridge or another linear winner along its penalty, as the model sees them.

    Prepared columns are standardised, so their coefficients can be compared.
    """
    bench = Bench(search, X, y, sample_weight)
    if not isinstance(getattr(bench.findings.single, "coef_", None), pd.Series | pd.DataFrame):
        raise ValueError(f"{type(bench.search.best_model_).__name__} has no coefficients to draw.")
    penalty = param or next((name for name in ("alpha", "C") if name in bench.findings.ranges), "alpha")
    name, values, log = bench.sweep(penalty, values, 25)
    paths = pd.concat([_coefficients(bench.fit(bench.search.final_rows_, name, v)) for v in values], axis=1)
    unit = "Coefficient" + ", for one standard deviation" * hasattr(bench.findings.single.features_, "scale_")
    figure = blank("Coefficient path", name, unit, log)
    for place, row in enumerate(np.argsort(-paths.abs().mean(axis=1).to_numpy(), kind="stable")[:200]):
        faint = {"line": {"color": "rgba(128,128,128,0.35)", "width": 1}, "showlegend": False}
        style = {} if place < _NAMED_PATHS else faint
        figure.add_scatter(x=values, y=paths.iloc[row], name=as_text(paths.index[row]), mode="lines", **style)
    mark_best(figure, bench, name, values)
    return figure


def _coefficients(estimator: Estimator) -> pd.Series:
    coef, features = np.atleast_2d(estimator.model_.coef_), estimator.features_
    names = [f.name for f in features.features_] if hasattr(features, "features_") else features.names_
    rows = [""] if len(coef) == 1 else [f" ({label})" for label in estimator.coef_.index]
    return pd.Series(coef.ravel(), [f"{name}{row}" for row in rows for name in names or range(coef.shape[1])])
