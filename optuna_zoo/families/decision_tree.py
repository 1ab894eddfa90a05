"""One decision tree."""

from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from optuna_zoo._types import Params
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families._trees import TreeFamily, criterion
from optuna_zoo.space import Choice, Int, Space


class DecisionTree(TreeFamily):
    name = "decision_tree"
    estimators = {"classification": DecisionTreeClassifier, "regression": DecisionTreeRegressor}
    cheap_work = 5e5

    def space(self, data: DataProfile) -> Space:
        return Space(
            **criterion(data),
            max_depth=Choice([None, Int(1, max(2, data.n_rows.bit_length()))]),
            min_samples_leaf=Int(1, data.rows_over(8, 2, 2000), log=True),
            **data.class_weight(),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"min_samples_leaf": round(data.n_rows**0.5)}]
