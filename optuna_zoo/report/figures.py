"""The look that all plots share, and the plots that need only a study."""

import html
from datetime import timedelta

import numpy as np
import optuna
import plotly.graph_objects as go
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.objectives import records
from optuna_zoo.report.diagnosis import importances

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F3C8D", "#8C6D31", "#666666"]
_MOST_BARS = 12


def as_text(value: object) -> str:
    """Plotly reads tags in a label, and mathematics between dollar signs."""
    return html.escape(str(value), quote=False).replace("$", "&#36;")


def blank(title: str, x: object, y: object, log_x: bool = False) -> go.Figure:
    axes = {"showgrid": True, "gridcolor": "rgba(128,128,128,0.2)", "zeroline": False, "automargin": True}
    layout = {
        "title": as_text(title),
        "xaxis": {
            "title": as_text(x),
            **axes,
            **({"type": "log", "dtick": 1, "exponentformat": "power"} if log_x else {}),
        },
        "yaxis": {"title": {"text": as_text(y), "standoff": 15}, **axes},
    }
    return go.Figure(layout={**layout, "colorway": COLOURS, "template": "none"})


def score_against_time(study: optuna.Study) -> go.Figure:
    finished = [t for t in study.get_trials(deepcopy=False) if t.datetime_start and t.datetime_complete]
    seconds = _working_seconds(finished)
    complete = sorted(
        (t for t in finished if t.state == TrialState.COMPLETE), key=lambda t: seconds[t.number]
    )
    figure = blank("Score against time", "Seconds of search", (study.metric_names or ["Score"])[0])
    by_family: dict[str, list[FrozenTrial]] = {}
    for trial in complete:
        by_family.setdefault(trial.user_attrs.get(records.FAMILY, "trials"), []).append(trial)
    so_far = np.fmax if study.directions[0] == StudyDirection.MAXIMIZE else np.fmin
    for place, (family, trials) in enumerate(by_family.items()):
        x, y = [seconds[trial.number] for trial in trials], [trial.values[0] for trial in trials]
        shared = {
            "name": as_text(family),
            "legendgroup": family,
            "marker_color": COLOURS[place % len(COLOURS)],
        }
        names = [f"trial {trial.number}{', untuned' * records.is_untuned(trial)}" for trial in trials]
        shapes = list(map(_shape, trials))
        figure.add_scatter(
            x=x, y=y, mode="markers", text=names, marker_symbol=shapes, showlegend=False, **shared
        )
        feasible = [np.nan if records.broken_constraints(trial) else trial.values[0] for trial in trials]
        best = so_far.accumulate(feasible).tolist()
        figure.add_scatter(
            x=[*x, max(seconds.values())], y=[*best, best[-1]], mode="lines", line_shape="hv", **shared
        )
    key = "Lines: the best so far. ◇: untuned." + " ✕: infeasible." * ("x" in map(_shape, complete))
    figure.update_layout(showlegend=len(by_family) > 1, title_subtitle_text=key)
    if len(values := [trial.values[0] for trial in complete]) > 4:
        low, high = np.quantile(values, [0.25, 0.75])
        shown = [value for value in values if low - 6 * (high - low) <= value <= high + 6 * (high - low)]
        shown += [so_far.reduce(values), *(t.values[0] for t in complete[:1])]
        if margin := 0.05 * np.ptp(shown):  # A few disasters would flatten the rest.
            figure.update_yaxes(range=[min(shown) - margin, max(shown) + margin])
    return figure


def parameter_importances(study: optuna.Study) -> go.Figure | None:
    """For the winning family, if there are several. The dashboard's own chart mixes them all."""
    trials = study.get_trials(deepcopy=False)
    feasible = [t for t in trials if t.state == TrialState.COMPLETE and not records.broken_constraints(t)]
    if not feasible or len({trial.user_attrs.get(records.FAMILY) for trial in trials} - {None}) < 2:
        return None
    pick = max if study.directions[0] == StudyDirection.MAXIMIZE else min
    best = pick(feasible, key=lambda trial: trial.values[0])
    shares = importances(trials, best).head(_MOST_BARS)[::-1]
    figure = blank(f"What mattered for {best.user_attrs.get(records.FAMILY)}", "Share of the importance", "")
    figure.add_bar(x=shares.tolist(), y=list(map(as_text, shares.index)), orientation="h")
    key = "It had too few trials to tell." if shares.empty else "Among the trials of the winning family."
    figure.update_layout(title_subtitle_text=key, xaxis_tickformat=".0%", yaxis_type="category")
    return figure.update_xaxes(visible=not shares.empty).update_yaxes(
        visible=not shares.empty, showgrid=False
    )


def _shape(trial: FrozenTrial) -> str:
    if records.broken_constraints(trial):
        return "x"
    return "diamond-open" if records.is_untuned(trial) else "circle"


def _working_seconds(trials: list[FrozenTrial]) -> dict[int, float]:
    """When each trial ended, not counting the pauses between the runs of a resumed study."""
    seconds, origin, latest = {}, None, None
    for trial in sorted(trials, key=lambda trial: trial.datetime_start or 0):
        start, end = trial.datetime_start, trial.datetime_complete
        assert start and end
        origin, latest = origin or start, latest or start
        origin += max(start - latest - timedelta(seconds=1), timedelta(0))
        latest = max(latest, end)
        seconds[trial.number] = (end - origin).total_seconds()
    return seconds
