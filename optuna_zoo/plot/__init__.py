"""The plots that Optuna lacks. Each takes a fitted search and returns a Plotly figure."""

from optuna_zoo.plot.bias_variance import bias_variance
from optuna_zoo.plot.columns import column_importances, explanation
from optuna_zoo.plot.curves import coefficient_path, learning_curve, validation_curve
from optuna_zoo.plot.scores import detector_scores, score_against_time

__all__ = [
    "bias_variance",
    "coefficient_path",
    "column_importances",
    "detector_scores",
    "explanation",
    "learning_curve",
    "score_against_time",
    "validation_curve",
]
