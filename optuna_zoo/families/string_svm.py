"""Support vector machines on strings."""

import numpy as np

from optuna_zoo._types import Params, Table
from optuna_zoo.estimators.kernels.string_svm import StringSVC, StringSVR, as_strings
from optuna_zoo.estimators.kernels.subsequences import subsequence_seconds
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space

_KERNEL_SECONDS = 3.0


def _longest_subsequence(data: DataProfile) -> int:
    """Up to 6 letters: no more than a typical string has, nor than a fold's kernel can afford."""
    strings = as_strings(data.prepared.X)
    rows = np.linspace(0, len(strings) - 1, data.n_rows).astype(int)
    strings = [strings[row][: data.model.max_chars] for row in rows]
    typical = np.median([len(string) for string in strings])
    suitable = (
        k for k in range(6, 2, -1) if k <= typical and subsequence_seconds(strings, k) < _KERNEL_SECONDS
    )
    return next(suitable, 2)


class StringSVM(Family):
    name = "string_svm"
    estimators = {"classification": StringSVC, "regression": StringSVR}
    max_rows, fit_growth = 3000, 2.0
    target_units = ("C", "epsilon", "tol")

    def takes_as_given(self, X: Table) -> bool:
        return True

    def space(self, data: DataProfile) -> Space:
        y = data.y_scale
        amounts = {"epsilon": Float(1e-3 * y, y, log=True), "tol": Fixed(1e-3 * y)}
        return Space(
            C=Float(1e-1 * y / data.row_weight, 1e3 * y / data.row_weight, log=True),
            **(data.class_weight() if data.classification else amounts),
            kernel=Choice(
                {
                    "levenshtein": Space(gamma=Float(0.1, 20.0, log=True), anchoring=Float(0.0, 1.0)),
                    "subsequence": Space(length=Int(2, _longest_subsequence(data)), decay=Float(0.05, 1.0)),
                }
            ),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        shared = {"C": 10 * data.y_scale / data.row_weight, "epsilon": 0.1 * data.y_scale}
        return [
            {**shared, "kernel": "subsequence", "length": 3, "decay": 0.5},
            {**shared, "kernel": "levenshtein", "gamma": 2.0, "anchoring": 0.8},
            {**shared, "kernel": "subsequence", "length": 5, "decay": 0.3},
            {**shared, "kernel": "levenshtein", "gamma": 4.0, "anchoring": 0.0},
        ]

    def settings(self, data: DataProfile) -> Params:
        return {"max_iter": max(100_000, 30 * data.n_rows)}  # libsvm may otherwise never return.
