"""Plots that need no refit."""

import numpy as np
import optuna
import pandas as pd
import plotly.graph_objects as go
from sklearn.base import clone

from optuna_zoo._text import numbered
from optuna_zoo._types import Table, Vector
from optuna_zoo.data.dataset import as_vector
from optuna_zoo.data.gaps import ANOMALY, NORMAL, UNKNOWN
from optuna_zoo.data.table import as_table, indexable, take
from optuna_zoo.model.anomaly.detector import DeployedDetector
from optuna_zoo.report import figures
from optuna_zoo.search import ZooSearchCV

_BINS = 60
_CELL_CHARACTERS = 12
_ROW_PIXELS, _FRAME_PIXELS = 26, 220


def score_against_time(search: ZooSearchCV | optuna.Study) -> go.Figure:
    """Each complete trial's score when it ended, and the best so far, for each family."""
    return figures.score_against_time(search if isinstance(search, optuna.Study) else search.study_)


def detector_scores(search: ZooSearchCV, X: Table, y: "Vector | None" = None) -> go.Figure:
    """A histogram of `score_samples` on any rows, by label if there is a `y`, with the threshold."""
    detector = _detector(search)
    scores, cut = detector.score_samples(X), detector.offset_
    groups = {"rows": scores}
    if y is not None:
        codes = clone(detector.target_).fit_transform(as_vector(y, "y", indexable(X), allow_gaps=True))
        names = {NORMAL: "normal", ANOMALY: "anomaly", UNKNOWN: "unknown"}
        groups = {name: scores[codes == code] for code, name in names.items() if (codes == code).any()}
    # A few rows can lie orders of magnitude out, and would squeeze the rest into one bar.
    middle = np.median(scores)
    low = max(
        scores.min(),
        min(cut, np.quantile(scores, 0.1))
        - 3 * max(abs(middle - cut), np.ptp(np.quantile(scores, [0.1, 0.9]))),
    )
    edges = np.linspace(min(low, cut), max(scores.max(), cut) + 1e-9, _BINS + 1)
    figure = figures.blank("Detector scores", "score_samples (higher is more normal)", "Rows")
    for name, own in groups.items():
        counts = np.histogram(np.clip(own, edges[0], edges[-1]), edges)[0]
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, opacity=0.65)
    figure.add_vline(cut, line={"dash": "dash", "color": "grey"}, name="threshold", showlegend=True)
    subtitle = f"{np.mean(scores < cut):.1%} of these rows lie below the threshold, and are flagged."
    if scores.min() < edges[0]:
        subtitle += " The first bar holds all lower scores."
    figure.update_layout(barmode="overlay", bargap=0, title_subtitle_text=subtitle)
    return figure.update_yaxes(type="log", dtick=1, rangemode="tozero")


def explanation(search: ZooSearchCV, X: Table, rows: int = 20, columns: int = 10) -> go.Figure:
    """A heat map of `explain` for the oddest `rows` of `X`, in the `columns` that add most to them.

    Each cell shows the row's own value, and its colour is the column's share of that row's reasons.
    """
    if min(rows, columns) < 1:
        raise ValueError(f"rows and columns must be 1 or more, not {rows} and {columns}.")
    detector, X = _detector(search), indexable(X)
    scores = detector.score_samples(X)
    oddest = np.argsort(scores, kind="stable")[:rows]
    alerts = take(X, oddest)
    reasons = detector.explain(alerts)
    gains = reasons.to_numpy()
    shares = gains / np.maximum(gains.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    # The main reason for an alert comes before a column that adds a little to many.
    shown = np.argsort(-np.square(shares).sum(axis=0), kind="stable")[:columns]
    table = as_table(alerts)
    cells = (
        table.iloc[:, shown] if isinstance(table, pd.DataFrame) else pd.DataFrame(table[:, shown].toarray())
    )
    labels = X.index[oddest] if isinstance(X, pd.DataFrame) else oddest
    figure = figures.blank("Why these rows are odd", "Column", "Row, the oddest first")
    figure.add_heatmap(
        z=shares[:, shown],
        x=[figures.as_text(name) for name in numbered([str(name) for name in reasons.columns[shown]])],
        y=[figures.as_text(label) for label in numbered([str(label) for label in labels])],
        text=cells.astype(object).map(_cell_text).to_numpy(),
        customdata=gains[:, shown],
        texttemplate="%{text}",
        hovertemplate="Row %{y}: %{x} is %{text}, which adds %{customdata:.3g}<extra></extra>",
        colorscale=["#FFFFFF", figures.COLOURS[1]],
        colorbar={"title": "Share", "tickformat": ".0%"},
        zmin=0,
        zmax=1,
        xgap=1,
        ygap=1,
    )
    flagged = int((scores[oddest] < detector.offset_).sum())
    subtitle = f"{flagged} of these {len(oddest)} rows are flagged. The cells show their values."
    figure.update_layout(title_subtitle_text=subtitle, height=_FRAME_PIXELS + _ROW_PIXELS * len(oddest))
    figure.update_xaxes(type="category", showgrid=False)
    return figure.update_yaxes(type="category", showgrid=False, autorange="reversed")


def _cell_text(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return figures.as_text(text if len(text) <= _CELL_CHARACTERS else f"{text[: _CELL_CHARACTERS - 1]}…")


def _detector(search: ZooSearchCV) -> DeployedDetector:
    detector = search._fitted()
    if not isinstance(detector, DeployedDetector):
        raise ValueError("This plot is for a search with task='anomaly'.")
    return detector
