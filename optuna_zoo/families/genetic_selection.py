"""Genetic feature selection around a model."""

from sklearn.linear_model import LogisticRegression, Ridge

from optuna_zoo._types import Estimator, Params
from optuna_zoo.estimators.reduction.genetic_selection import GeneticFeatureSelector
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Space


class GeneticSelection(Family):
    name = "genetic_selection"
    estimators = {"classification": GeneticFeatureSelector, "regression": GeneticFeatureSelector}
    fit_growth = 1.0

    def estimator(self, task: str) -> Estimator:
        return GeneticFeatureSelector(
            LogisticRegression(max_iter=300) if task == "classification" else Ridge()
        )

    def space(self, data: DataProfile) -> Space:
        one_bit = 1 / max(data.n_columns, 8)
        return Space(
            parsimony=Float(0.01, 1.0, log=True),
            crossover_rate=Float(0.5, 1.0),
            mutation_rate=Float(one_bit / 2, 4 * one_bit, log=True),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [
            {"parsimony": cost, "crossover_rate": 0.9, **self.default_position(data)} for cost in (0.03, 0.6)
        ]

    def default_position(self, data: DataProfile) -> Params:
        return {"mutation_rate": 1 / data.n_columns}
