"""One module a task. A new task is a subclass of `Task`, listed in `TASKS`."""

from collections.abc import Iterable

from optuna_zoo.data.dataset import Dataset
from optuna_zoo.families import ModelSpec
from optuna_zoo.tasks.anomaly import AnomalyDetection
from optuna_zoo.tasks.base import Task
from optuna_zoo.tasks.classification import Classification
from optuna_zoo.tasks.ranking import Ranking
from optuna_zoo.tasks.reduction import Reduction
from optuna_zoo.tasks.regression import Regression
from optuna_zoo.tasks.semi_supervised import SemiSupervised
from optuna_zoo.tasks.several_targets import SeveralAmounts, SeveralLabels
from optuna_zoo.tasks.survival import Survival

# By the name that `task=` takes. Where two claim an estimator, the later one gets it.
TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classification, Regression, AnomalyDetection, Reduction, Ranking, Survival)
}
SEVERAL_TARGETS: dict[str, type[Task]] = {task.name: task for task in (SeveralLabels, SeveralAmounts)}
_EVERY: list[type[Task]] = [*TASKS.values(), SemiSupervised]
OWN_OPTIONS = {name: use for task in _EVERY for name, use in task.own_options.items()}


def task_for(name: str, specs: Iterable[ModelSpec], data: Dataset) -> type[Task]:
    """The task of that name, or its variant for several targets or for missing labels."""
    if name in SEVERAL_TARGETS and data.y.ndim == 2:
        return SEVERAL_TARGETS[name]
    if name == SemiSupervised.name and all(spec.family.semi_supervised for spec in specs):
        return SemiSupervised
    return TASKS[name]
