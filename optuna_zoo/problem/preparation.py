"""How the table and the target are prepared for one model, and what a search may choose about that."""

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.schema import Schema
from optuna_zoo.problem.spec import ModelSpec
from optuna_zoo.problem.task import Task
from optuna_zoo.space import Space


class PreparationSpace:
    """A *setting* holds values for the parameters of `space`. The empty one is the plain preparation.

    Args:
        schemas: The models of a search share these, by the columns that they declare as categories.

    Attributes:
        schema: How the table is read. None when the model gets `X` as given.
        space: The preparation's part of the search space. Its names start with `PREPARATION`.
        plain: The point of `space` that means the same as the empty setting.
        first_settings: They go with the family's first trials, one each.
    """

    def __init__(self, task: Task, spec: ModelSpec, schemas: dict[object, Schema]) -> None:
        self._task, self._spec = task, spec
        self.schema: Schema | None = None
        self.space = Space()
        self.plain: Params = {}
        self.first_settings: list[Params] = []
        X, y = task.data.X, task.data.y if task.name in ("classification", "regression") else None
        if task.options.preprocess and spec.is_prepared(X):
            declared = tuple(spec.declared_categories)
            if declared not in schemas:
                schemas[declared] = Schema.infer(
                    X, declared, columns=task.options.columns, y=y, task=task.name
                )
            self.schema = schemas[declared]

    def features(self, setting: ReadOnlyParams) -> Estimator:
        """The unfitted preparation of `X`."""
        if self.schema is None:
            return AsGiven()
        return TablePreparer(self._spec.family.preparation, self._task.name_for_features, self.schema)

    def target(self, setting: ReadOnlyParams) -> Estimator:
        """The unfitted preparation of `y`."""
        return self._task.target(self._spec)
