"""Polynomial features, then a linear model."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.kernels.polynomial import PolynomialClassifier, PolynomialRegressor
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Int, Space
from optuna_zoo.space.tree import Node


class Polynomial(Family):
    name = "polynomial"
    estimators = {"classification": PolynomialClassifier, "regression": PolynomialRegressor}
    target_units = ("epsilon",)
    takes_sparse = False  # Products of centred columns are dense.
    fit_growth = 1.0
    cheap_work = 1e4

    def space(self, data: DataProfile) -> Space:
        squares = Float(1e-6, 10.0, log=True)
        tube = {} if data.classification else {"epsilon": Float(1e-2 * data.y_scale, data.y_scale, log=True)}
        nodes: dict[str, Node] = {"degree": Int(2, 5)}
        if data.n_columns > 1:
            nodes["interaction_only"] = Choice([False, True])
        if data.n_columns > 4:  # Fewer columns have few products anyway.
            nodes["max_terms"] = Int(4, data.rows_over(1, 500, 1500), log=True)
        return Space(
            **nodes,
            linear_model=Choice(
                {
                    "ridge": Space(alpha=squares),
                    # Terms and target are standardised, so at 1 every weight is zero.
                    "lasso": Space(alpha=Float(1e-4, 0.3, log=True)),
                    "svm": Space(alpha=squares, **tube),
                }
            ),
            **data.class_weight(),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        dense, noise = "svm" if data.classification else "ridge", data.n_rows**-0.5
        return [
            {"degree": 3, "max_terms": 300, "linear_model": "lasso", "alpha": 0.5 * noise},
            {"degree": 2, "max_terms": 20, "linear_model": dense, "alpha": 10 / data.n_rows},
            {"degree": 3, "max_terms": data.n_rows // 10, "linear_model": dense, "alpha": 1 / data.n_rows},
        ]
