"""Plots of what the user's columns do: to some rows' answers, and to the score."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from optuna_zoo._text import count, numbered
from optuna_zoo._types import Estimator, Table, Target
from optuna_zoo.data.mixing import as_columns
from optuna_zoo.data.table import as_rows, indexable, n_rows, take
from optuna_zoo.model.anomaly.detector import DeployedDetector
from optuna_zoo.report.figures import COLOURS, as_text, blank
from optuna_zoo.search import ZooSearchCV

_CELL_CHARACTERS, _LABEL_CHARACTERS = 12, 24
_ROW_PIXELS, _FRAME_PIXELS = 26, 220
_LOWERS, _RAISES = COLOURS[:2]


def explanation(
    search: "ZooSearchCV | Estimator", X: Table, rows: int = 20, columns: int = 10, *, label: Hashable = None
) -> go.Figure:
    """Draws `explain`, for a search or its `best_estimator_`, in the `columns` that count most.

    One row gives a waterfall from the baseline to its answer. Several give a heat map of the first `rows`,
    whose cells show the rows' own values. A detector always gives a heat map, of the oddest `rows`, coloured
    by each column's share of a row's reasons.
    """
    if min(rows, columns) < 1:
        raise ValueError(f"rows and columns must be 1 or more, not {rows} and {columns}.")
    model, X = search._fitted() if isinstance(search, ZooSearchCV) else search, indexable(as_rows(X))
    if isinstance(model, DeployedDetector):
        return _odd_rows(model, X, rows, columns)
    X = take(X, np.arange(min(rows, n_rows(X))))
    reasons = model.explain(X, label)
    return (_waterfall if len(reasons) == 1 else _answers_map)(reasons, X, columns)


def column_importances(
    search: ZooSearchCV, X: Table, y: Target, columns: int = 20, **params: object
) -> go.Figure:
    """Bars of `search.column_importances` for the largest `columns`, each with its standard error."""
    if columns < 1:
        raise ValueError(f"columns must be 1 or more, not {columns}.")
    found = search.column_importances(X, y, **params)
    shown, rows = found.head(columns), "test rows" if found.attrs["on"] == "test" else "validation rows"
    figure = blank("Which columns matter", f"{found.attrs['score']} lost when the column is shuffled", "")
    figure.add_bar(
        x=shown["importance"].tolist(),
        y=_labels(shown.index),
        orientation="h",
        error_x={"array": shown["error"].tolist(), "color": "#333333", "thickness": 1.2},
        hovertemplate="%{y}: %{x:.3g}<extra></extra>",
    )
    subtitle = f"On {found.attrs['rows']:,} {rows}. The lines are standard errors."
    subtitle += f" {count(len(found) - columns, 'column')} not shown." * (len(found) > columns)
    return _with_rows(figure, len(shown), subtitle).update_xaxes(zeroline=True)


def _waterfall(reasons: pd.DataFrame, X: Table, columns: int) -> go.Figure:
    values, baseline, output = reasons.to_numpy()[0], reasons.attrs["baseline"], _output(reasons)
    order = np.argsort(-np.abs(values), kind="stable")[: max(np.count_nonzero(values), 1)]
    shown, others = order[:columns], order[columns:]
    cells = _cells(X, shown).iloc[0]
    names = [
        f"{name} = {_short(cell, _LABEL_CHARACTERS)}"
        for name, cell in zip(reasons.columns[shown], cells, strict=True)
    ]
    steps = values[shown].tolist()
    if len(others):
        names.append(count(len(others), "other column"))
        steps.append(float(values[others].sum()))
    answer = baseline + values.sum()
    figure = blank("Why this answer", output, "")
    figure.add_waterfall(
        x=steps,
        y=_labels(names),
        base=baseline,
        orientation="h",
        text=["+" * (step > 0) + _number(step) for step in steps],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="y+text",
        increasing_marker_color=_RAISES,
        decreasing_marker_color=_LOWERS,
        connector_line={"color": "grey", "width": 1},
    )
    for name, at, dash in (("baseline", baseline, "dot"), ("this row", answer, "solid")):
        line = {"dash": dash, "color": "grey", "width": 1.5}
        figure.add_vline(at, line=line, layer="below", name=name, showlegend=True)
    stops = baseline + np.cumsum([0, *steps])
    margin = 0.15 * (np.ptp(stops) or 1.0)  # For the numbers beside the bars.
    figure.update_traces(showlegend=False).update_xaxes(range=[stops.min() - margin, stops.max() + margin])
    subtitle = f"From the baseline, {_number(baseline)}, to this row's {_number(answer)}."
    return _with_rows(figure, len(steps), subtitle)


def _answers_map(reasons: pd.DataFrame, X: Table, columns: int) -> go.Figure:
    values, baseline = reasons.to_numpy(), reasons.attrs["baseline"]
    shown = np.argsort(-np.abs(values).sum(axis=0), kind="stable")[:columns]
    answers = baseline + values.sum(axis=1)
    labels = [f"{row}: {_number(answer)}" for row, answer in zip(reasons.index, answers, strict=True)]
    figure = blank("Why these answers", "Column", f"Row: {_output(reasons)}")
    _add_heat_map(figure, reasons, X, shown, labels)
    colours = ["#56B4E9", "#FFFFFF", _RAISES]
    figure.update_traces(z=values[:, shown], zmid=0, colorscale=colours, colorbar_title="Adds")
    subtitle = f"The colours show what a column adds to the baseline, {_number(baseline)}."
    return _with_rows(figure, len(labels), subtitle)


def _odd_rows(detector: Estimator, X: Table, rows: int, columns: int) -> go.Figure:
    scores = detector.score_samples(X)
    oddest = np.argsort(scores, kind="stable")[:rows]
    alerts = take(X, oddest)
    reasons = detector.explain(alerts)
    gains = reasons.to_numpy()
    shares = gains / np.maximum(gains.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    # The main reason for an alert comes before a column that adds a little to many.
    shown = np.argsort(-np.square(shares).sum(axis=0), kind="stable")[:columns]
    figure = blank("Why these rows are odd", "Column", "Row, the oddest first")
    _add_heat_map(figure, reasons, alerts, shown, X.index[oddest] if isinstance(X, pd.DataFrame) else oddest)
    bar = {"title": "Share", "tickformat": ".0%"}
    figure.update_traces(z=shares[:, shown], zmin=0, zmax=1, colorscale=["#FFFFFF", _RAISES], colorbar=bar)
    flagged = int((scores[oddest] < detector.offset_).sum())
    subtitle = f"{flagged} of these {len(oddest)} rows are flagged. The cells show their values."
    return _with_rows(figure, len(oddest), subtitle)


def _add_heat_map(
    figure: go.Figure, reasons: pd.DataFrame, X: Table, shown: np.ndarray, labels: Iterable[object]
) -> None:
    """Add all of a heat map but its colours."""
    figure.add_heatmap(
        x=_labels(reasons.columns[shown]),
        y=_labels(labels),
        text=_cells(X, shown).map(lambda cell: as_text(_short(cell, _CELL_CHARACTERS))).to_numpy(),
        customdata=reasons.to_numpy()[:, shown],
        texttemplate="%{text}",
        hovertemplate="Row %{y}<br>%{x} is %{text}, which adds %{customdata:.3g}<extra></extra>",
        xgap=1,
        ygap=1,
    )
    figure.update_xaxes(type="category", showgrid=False)


def _with_rows(figure: go.Figure, size: int, subtitle: str) -> go.Figure:
    figure.update_layout(title_subtitle_text=subtitle, height=_FRAME_PIXELS + _ROW_PIXELS * size)
    return figure.update_yaxes(type="category", showgrid=False, autorange="reversed")


def _output(reasons: pd.DataFrame) -> str:
    output, label = reasons.attrs["output"], reasons.attrs["label"]
    return output if label is None else f"{output} of {label!r}"


def _cells(X: Table, places: np.ndarray) -> pd.DataFrame:
    table = as_columns(X)
    cells = (
        table.iloc[:, places] if isinstance(table, pd.DataFrame) else pd.DataFrame(table[:, places].toarray())
    )
    return cells.astype(object)


def _labels(names: Iterable[object]) -> list[str]:
    return [as_text(name) for name in numbered([str(name) for name in names])]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _short(value: object, characters: int) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= characters else f"{text[: characters - 1]}…"
