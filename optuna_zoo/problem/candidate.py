"""One model's side of a search: its preparation, its space, and how it is built and trained."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.schema import Schema
from optuna_zoo.estimators.common.requests import requested_weights
from optuna_zoo.families import PREPARATION, SCALER, DataProfile, ModelSpec, declared_in
from optuna_zoo.model.fitting.column_settings import follow_columns
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.problem.builder import Builder
from optuna_zoo.problem.model_space import ModelSpace
from optuna_zoo.problem.preparation import PreparationSpace
from optuna_zoo.tasks.base import Parts, Task, labelled_rows

_PROFILE_ROWS = 50_000
_PROFILE_TEXTS = 2000  # Preparing text takes seconds, and the profile needs only the shape of the result.
_UNEVEN = 1.5  # From this ratio of the largest class to the smallest, weighting them may help.


class Candidate:
    """Building one runs every check on the model. The candidates of a search share `schemas` and `samples`.

    Attributes:
        label: The family's name, numbered if it comes again.
        training_bound: Among several models, a slow one trains on a sample of this many rows of each fold.
        learned_bound: The most rows that the model learns from, however many it is given.
        work: A rough count of what one pass of the final fit touches; see `Family.cheap_work`.
        untuned: The first trial: the model as given, with the space's fixed values.
    """

    def __init__(
        self,
        label: str,
        spec: ModelSpec,
        task: Task,
        schemas: dict[object, Schema],
        samples: dict[object, Prepared],
    ) -> None:
        declared = [*spec.declared_categories, *declared_in(task.data.fit_params)]
        spec = replace(spec, declared_categories=declared, fit_params=task.data.fit_params)
        spec = task.suited(spec)
        self.label = label
        self.spec = spec
        self.family = spec.family
        self._task = task
        most = spec.family.max_rows or math.inf
        is_sampled = task.models_differ and task.options.cv is None and not task.samples_rows
        self.training_bound = most if is_sampled else math.inf
        self.learned_bound = most if task.samples_rows else math.inf
        requested_weights(spec.model, task.data.weights)
        if sparse.issparse(task.data.X) and not spec.family.takes_sparse:
            raise ValueError(
                f"{spec.family.name} takes no sparse data. Pass X.toarray(), or choose another family."
            )
        self.preparation = PreparationSpace(task, spec, schemas)
        profile = self._profile(samples)
        if self.preparation.schema is not None and spec.given:
            follow_columns(spec.untuned, profile.prepared)  # A setting that cannot follow fails here.
        self.trainer = spec.family.trainer(profile)
        self.builder = Builder(spec, profile, len(task.plan.rows), task.seed, self.trainer.takes_over)
        self.model_space = ModelSpace(spec, profile, self.preparation, self.builder.taken_over)
        self.width = profile.width
        self.work = len(task.plan.rows) * profile.work_a_row
        untuned = self.model_space.setting({})
        self.untuned = replace(untuned, params=untuned.params | self.trainer.untuned)

    def _profile(self, samples: dict[object, Prepared]) -> DataProfile:
        task, spec, schema = self._task, self.spec, self.preparation.schema
        data, plan = task.data, task.plan
        trains = [_learned_rows(task, train) for train, _ in plan.splits]
        n_rows = [int(np.count_nonzero(np.bincount(train))) for train in trains]
        sizes = _class_sizes(task, trains)
        repeats = any(n < len(train) for n, train in zip(n_rows, trains, strict=True))
        uneven = any(size.max() > _UNEVEN * size.min() for size in sizes)

        def prepare() -> Prepared:
            features, target = self.preparation.features({}), self.preparation.target({})
            if (key := (repr(features), id(schema), repr(target))) not in samples:
                most = min(_PROFILE_ROWS, data.X.chunk_rows) if isinstance(data.X, Rows) else _PROFILE_ROWS
                if schema is not None and schema.texts:
                    most = min(most, _PROFILE_TEXTS)
                rows = _learned_rows(task, task.planner.at_most(plan.rows, most))
                samples[key] = Prepared.fit(features, target, task.training(rows))
            return samples[key]

        return DataProfile(
            task=task.name,
            model=spec.model,
            given=spec.given,
            arguments=spec.arguments,
            n_rows=int(min(*n_rows, self.training_bound, self.learned_bound)),
            class_sizes=sizes,
            independent=data.inner.independent and not plan.ordered and not repeats,
            reweigh=uneven and task.classes is not None and task.scoring.rewards_class_weights,
            prepare=prepare,
            own_space=spec.replaces,
            spelling=spec.spelling,
            streamed=isinstance(data.X, Rows),
            labelled=not task.is_proxy,
            by_agreement=task.is_proxy and task.options.scoring is None,
            scalable=schema is not None and not schema.sparse and spec.family.scales,
        )

    @property
    def is_instant(self) -> bool:
        """One parameter is searched, and a trial costs less than choosing it well would."""
        return (
            len(self.model_space.searched) == 1
            and self.trainer.is_instant
            and self.family.owns(self.builder.model)
        )

    @property
    def parameter_names(self) -> set[str]:
        """Every name that a setting may hold."""
        return self.family.settable(self.spec.model) | dict(self.model_space.space.walk()).keys()

    def prepares(self, name: str) -> bool:
        """Whether a parameter of the space is the preparation's."""
        return name.startswith(PREPARATION) or (name == SCALER and self.family.scales)

    def wrap(self, model: Estimator, params: ReadOnlyParams, only_scored: bool = False) -> PreparedModel:
        """`model` with the preparation that `params` choose."""
        features, target = self.preparation.features(params), self.preparation.target(params)
        return self._task.wrap(Parts(model, self.spec, params, features, target, only_scored))

    def rescaled(self, params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
        """As `Trainer.rescaled`, unless that would touch what the user set."""
        changes, times = self.trainer.rescaled(params, times, further)
        if self.spec.replaces or changes.keys() & self.spec.spelled(self.spec.given):
            return {}, 1.0
        return changes, times


def _learned_rows(task: Task, rows: np.ndarray) -> np.ndarray:
    return rows if task.unlearned is None else rows[~task.unlearned[rows]]


def _class_sizes(task: Task, trains: list[np.ndarray]) -> list[np.ndarray]:
    """For each fold, the training rows of each class in it."""
    if (codes := task.class_codes) is None:
        return []
    sizes = [np.unique(codes[labelled_rows(task, train)], return_counts=True)[1] for train in trains]
    if task.classes is not None and max(map(len, sizes)) < 2:
        raise ValueError("Every training fold has only one class. Shuffle the rows, or use the default cv.")
    return sizes
