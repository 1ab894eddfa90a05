"""The bias-variance decomposition, by the bootstrap."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from optuna_zoo._types import Estimator, Table, Vector
from optuna_zoo.data.table import take
from optuna_zoo.plot._bench import Bench, along_axis, are_numbers, mark_best
from optuna_zoo.report.figures import blank
from optuna_zoo.search import ZooSearchCV


def bias_variance(
    search: ZooSearchCV,
    X: Table,
    y: Vector,
    param: str | None = None,
    *,
    values: Sequence[object] | None = None,
    n_resamples: int = 12,
    sample_weight: Vector | None = None,
) -> go.Figure:
    """Squared error on the first fold's validation rows, split into variance and the rest, as `param` moves.

    The models are fitted on `n_resamples` bootstrap samples of that fold's training rows. The target's noise
    cannot be told from bias, so the two are one curve. For classes, the error is the Brier score.
    """
    bench = Bench(search, X, y, sample_weight)
    if bench.findings.task not in ("classification", "regression") or n_resamples < 2:
        raise ValueError("Bias and variance need a classifier or a regressor, and n_resamples of 2 or more.")
    name, values, log = bench.sweep(param, values, 7)
    (train, valid), rng = bench.search.splits_[0], np.random.default_rng(0)
    resamples = [np.sort(rng.choice(train, len(train))) for _ in range(n_resamples)]
    classes, weights = getattr(bench.findings.single, "classes_", None), take(bench.data.weights, valid)
    truth = bench.data.y[valid] if classes is None else bench.data.y[valid][:, None] == classes
    truth, new = truth.astype(np.float64).reshape(len(valid), -1), take(bench.data.X, valid)

    errors, variances = [], []
    for value in values:
        answers = np.array([_answers(bench.fit(rows, name, value), new, classes) for rows in resamples])
        errors.append(np.average(((answers - truth) ** 2).mean(axis=0).sum(axis=1), weights=weights))
        variances.append(np.average(answers.var(axis=0).sum(axis=1), weights=weights))
    unit = "Mean squared error" if classes is None else "Brier score"
    figure = blank(f"Bias and variance along {name}", name, unit, log)
    curves = {"total": errors, "bias² and noise": np.subtract(errors, variances), "variance": variances}
    for label, curve in curves.items():
        figure.add_scatter(
            x=along_axis(values), y=curve, name=label, mode="lines+" * are_numbers(values) + "markers"
        )
    mark_best(figure, bench, name, values)
    return figure


def _answers(estimator: Estimator, X: Table, classes: np.ndarray | None) -> np.ndarray:
    """A column for each target or class, also for a class that the resample lacked."""
    if classes is not None and hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X) @ (estimator.classes_[:, None] == classes)
    predicted = estimator.predict(X)
    return predicted.reshape(len(predicted), -1) if classes is None else 1.0 * (predicted[:, None] == classes)
