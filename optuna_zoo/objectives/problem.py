"""One model's side of a search: its preparation, its folds and its space."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Size
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.protocol import weight_arguments
from optuna_zoo.families import DataProfile
from optuna_zoo.objectives.exam import Exam
from optuna_zoo.objectives.recipe import Recipe

_INNER_FRACTION = 0.15
_SHARED_BYTES = 2**28
_PROFILE_ROWS = 50_000
_PER_COLUMN = re.compile(
    "monotone_constraints|monotonic_cst|interaction_constraints|feature_(weights|types|contri)"
)


class Problem:
    """Building one runs every check on the model.

    Attributes:
        label: The model's name in the lineup.
        plan: The exam's, within `size`. Among several models, a slow one may train on a sample of each fold.
        work: A rough count of what one pass of the final fit touches; see `Family.cheap_work`.
        schema: How the table is read; None when the model gets `X` as given.
        samples: Prepared rows for profiles, which the models of a lineup share.
    """

    def __init__(self, exam: Exam, label: str, samples: dict[Any, Prepared]) -> None:
        request = exam.lineup.requests[label]
        self.exam, self.label, self.request, self.seed = exam, label, request, exam.seed
        self.data, self.classes, self.scoring = exam.data, exam.classes, exam.scoring
        weight_arguments(request.model, self.data.weights)
        if sparse.issparse(self.data.X) and not request.family.takes_sparse:
            raise ValueError(
                f"{request.family.name} takes no sparse data. Pass X.toarray(), or choose another family."
            )
        self.features, self.target = exam.features(request), exam.target(request)
        self.schema: Schema | None = getattr(self.features, "schema", None)
        self._set_size(Size(len(exam.plan.splits)))
        if self.schema is not None:
            self._check_per_column_parameters(self.schema)
        profile = self._profile(samples)
        self.recipe = Recipe(request, profile, len(self.plan.rows), self.seed)
        self.work = len(self.plan.rows) * profile.work_a_row

    def _check_per_column_parameters(self, schema: Schema) -> None:
        """A setting for each column would land on the wrong ones if the preparation moved them."""
        for name, value in self.request.given.items():
            if value is None or not _PER_COLUMN.fullmatch(name.rpartition("__")[2]):
                continue
            prepared = self.fold(0).train
            if isinstance(value, dict) and all(isinstance(key, str) for key in value):
                intact = set(value) <= set(getattr(prepared.X, "columns", ()))
            else:
                intact = [feature.name for feature in prepared.features.features_] == schema.labels
            if not intact:
                raise ValueError(
                    f"{name} refers to columns of X, but the preparation drops, renames or expands some. "
                    "Pass only plainly named numeric columns that vary, or use preprocess=False."
                )

    def _profile(self, samples: dict[Any, Prepared]) -> DataProfile:
        exam, data = self.exam, self.data
        trains = [exam.learned_rows(train) for train, _ in self.plan.splits]
        n_rows, sizes = [len(np.unique(train)) for train in trains], []
        if exam.task == "classification":
            codes = exam.planner.strata if data.y.ndim == 1 else data.y[:, 0].astype(str)
            known = (train if data.known is None else train[data.known[train]] for train in trains)
            sizes = [np.unique(codes[train], return_counts=True)[1] for train in known]
            if self.classes is not None and max(map(len, sizes)) < 2:
                raise ValueError(
                    "Every training fold has only one class. Shuffle the rows, or use the default cv."
                )
        bound = self.request.family.max_rows
        repeats = any(n < len(train) for n, train in zip(n_rows, trains, strict=True))
        uneven = any(size.max() > 1.5 * size.min() for size in sizes)
        most = min(_PROFILE_ROWS, data.X.chunk_rows) if isinstance(data.X, Rows) else _PROFILE_ROWS

        def prepare() -> Prepared:
            if self.folds not in samples:
                samples[self.folds] = self.folds.prepare(exam.learned_rows(self.sample(most)))
            return samples[self.folds]

        return DataProfile(
            task=exam.task,
            model=self.request.model,
            given=self.request.given,
            n_rows=min(*n_rows, bound if exam.task == "anomaly" and bound else n_rows[0]),
            class_sizes=sizes,
            independent=data.groups is None and not self.plan.ordered and not repeats,
            reweigh=uneven and self.classes is not None and self.scoring.rewards_class_weights,
            prepare=prepare,
            streamed=isinstance(data.X, Rows),
            labelled=not exam.is_proxy,
            scalable=self.schema is not None and not self.schema.sparse and self.request.family.scales,
        )

    def _set_size(self, size: Size) -> None:
        exam, plan = self.exam, self.exam.resized(size)
        self.size, self.splits, most = size, plan.splits, dict(size.train_rows).get(self.label)
        if exam.lineup.is_choice and exam.task != "anomaly" and exam.options["cv"] is None:
            most = min(filter(None, (most, self.request.family.max_rows)), default=None)
        if most is not None and most < plan.train_rows:
            plan = replace(plan, splits=[(exam.planner.at_most(a, most), b) for a, b in plan.splits])
        else:
            most = None
        self.plan, self.folds = plan, exam.folds(self.features, self.target, size.max_rows, most)

    def resized(self, size: Size) -> "Problem":
        """The problem on a smaller part of the exam's plan."""
        if size == self.size:
            return self
        other = copy.copy(self)
        other._set_size(size)
        return other

    def sample(self, most: float) -> np.ndarray:
        """The search's rows, or a stratified sample of them."""
        return self.exam.planner.at_most(self.plan.rows, most)

    def fold(self, number: int) -> Fold:
        room = _SHARED_BYTES / len(self.plan.splits)
        return self.folds.get(number, self.plan.splits[number], self.exam.truth, room)

    def inner_fold(self) -> Fold | None:
        """A split of the first fold's training rows, if they allow one."""
        train, valid = self.exam.planner.hold_out(self.plan.splits[0][0], _INNER_FRACTION, self.plan.ordered)
        return self.folds.get("inner", (train, valid), self.exam.truth) if len(train) and len(valid) else None

    def wrap(self, model: Any, params: Mapping[str, Any] | None = None) -> PreparedModel:
        """`model` with the preparation around it, of which `params` may choose a part."""
        return self.exam.wrap(model, self.request, params or {}, features=self.features, target=self.target)
