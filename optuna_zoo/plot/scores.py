"""Plots that need no refit."""

import numpy as np
import optuna
import plotly.graph_objects as go
from sklearn.base import clone

from optuna_zoo._types import Table, Vector
from optuna_zoo.data.dataset import as_vector
from optuna_zoo.data.gaps import ANOMALY, NORMAL, UNKNOWN
from optuna_zoo.data.table import indexable
from optuna_zoo.model.anomaly.detector import DeployedDetector
from optuna_zoo.report import figures
from optuna_zoo.search import ZooSearchCV

_BINS = 60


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


def _detector(search: ZooSearchCV) -> DeployedDetector:
    detector = search._fitted()
    if not isinstance(detector, DeployedDetector):
        raise ValueError("This plot is for a search with task='anomaly'.")
    return detector
