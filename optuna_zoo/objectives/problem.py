"""The data, its folds and its scorer: all that stays the same from trial to trial."""

import copy
import functools
import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.folds import Fold, Folds
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner, Size
from optuna_zoo.data.table import take
from optuna_zoo.data.target import (
    LabelCoder,
    TargetScaler,
    as_amounts,
    check_classes,
    distinct_labels,
    label_codes,
    ordinary_labels,
)
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.protocol import fresh, weight_arguments
from optuna_zoo.families import DataProfile
from optuna_zoo.objectives.recipe import Recipe
from optuna_zoo.objectives.request import Request, Unlisted
from optuna_zoo.objectives.scoring import Scoring
from optuna_zoo.space.edit import fixed_values

_INNER_FRACTION = 0.15
_SHARED_BYTES = 2**28
_PROFILE_ROWS = 50_000
_PER_COLUMN = re.compile(
    "monotone_constraints|monotonic_cst|interaction_constraints|feature_(weights|types|contri)"
)


class Problem:
    """Building one runs every check on the input.

    Attributes:
        labels: `y` as the user gave it. `data.y` numbers the classes where scikit-learn would refuse them.
        work: A rough count of what one pass of the final fit touches; see `Family.cheap_work`.
        schema: How the table is read; None when the model gets `X` as given.
    """

    def __init__(
        self,
        request: Request,
        data: Dataset,
        *,
        scoring: Any,
        cv: Any,
        test_size: Any,
        preprocess: bool,
        seed: int,
    ) -> None:
        self.request, self.seed, self.labels = request, seed, data.y
        family, classification = request.family, request.task == "classification"
        classes, strata = None, np.zeros(len(data.y), dtype=int)
        if classification:
            check_classes(data.y)
            classes = distinct_labels(data.y)
            strata = label_codes(data.y, classes)
            if not ordinary_labels(classes):
                data, classes = replace(data, y=strata), np.arange(len(classes))
        else:
            data = replace(data, y=as_amounts(data.y))
        if family.streams and hasattr(request.model, "partial_fit"):
            data = replace(data, X=lazily(data.X))
        self.data, self.classes = data, classes

        weight_arguments(request.model, data.weights)
        preprocess = preprocess and not isinstance(request.model, Pipeline)
        table = data.X.extremes() if isinstance(data.X, Rows) else data.X
        self.schema = Schema.infer(table, request.declared_categories) if preprocess else None
        if sparse.issparse(data.X) and not family.takes_sparse:
            raise ValueError(
                f"{family.name} takes no sparse data. Pass X.toarray(), or choose another family."
            )
        self.features: Any = AsGiven()
        if self.schema is not None:
            self.features = TablePreparer(self.schema, family.preparation, classification)
        self.target: Any = LabelCoder(family.preparation.encode_labels)
        if not classification:
            rescale = (
                preprocess
                and not isinstance(family, Unlisted)
                and not set(family.target_units) & set(request.given)
            )
            self.target = TargetScaler(
                "never" if not rescale else "always" if family.preparation.scale_target else "extreme"
            )

        self._planner = Planner(strata, data.groups, seed)
        self.plan = self._whole_plan = self._planner.plan(cv, test_size, data.X, data.y, family.max_rows)
        self.size = Size(len(self.plan.splits))
        self.folds = Folds(data, self.features, self.target)
        if self.schema is not None:
            self._check_per_column_parameters(self.schema)

        untuned = fresh(request.model).set_params(**request.spelled(fixed_values(request.entries)))
        self.scoring = Scoring(scoring, request.task, hasattr(untuned, "predict_proba"), classes)
        self.scoring.rehearse(data.y, data.weights, [valid for _, valid in self.plan.splits])
        profile = self._profile(strata)
        self.recipe = Recipe(request, profile, len(self.plan.rows), seed)
        self.work = len(self.plan.rows) * profile.work_a_row

    def _check_per_column_parameters(self, schema: Schema) -> None:
        """A setting for each column would land on the wrong ones if the preparation moved them."""
        for name, value in self.request.given.items():
            if value is None or not _PER_COLUMN.fullmatch(name):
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

    def _profile(self, strata: np.ndarray) -> DataProfile:
        trains = [train for train, _ in self.plan.splits]
        n_rows = [len(np.unique(train)) for train in trains]
        sizes = [
            np.unique(strata[train], return_counts=True)[1] for train in trains if self.classes is not None
        ]
        if self.classes is not None and max(map(len, sizes)) < 2:
            raise ValueError(
                "Every training fold has only one class. Shuffle the rows, or use the default cv."
            )
        repeats = any(n < len(train) for n, train in zip(n_rows, trains, strict=True))
        uneven = any(size.max() > 1.5 * size.min() for size in sizes)
        most = min(_PROFILE_ROWS, self.data.X.chunk_rows) if isinstance(self.data.X, Rows) else _PROFILE_ROWS
        return DataProfile(
            task=self.request.task,
            model=self.request.model,
            given=self.request.given,
            n_rows=min(n_rows),
            class_sizes=sizes,
            independent=self.data.groups is None and not self.plan.ordered and not repeats,
            reweigh=uneven and self.scoring.rewards_class_weights,
            prepare=functools.cache(lambda: self.folds.prepare(self.sample(most))),
            streamed=isinstance(self.data.X, Rows),
        )

    def resized(self, size: Size) -> "Problem":
        """The problem on a smaller part of its plan. Every process draws the same part."""
        if size == self.size:
            return self
        other = copy.copy(self)
        other.size, other.plan = size, self._planner.resized(self._whole_plan, size)
        if size.max_rows != self.size.max_rows:
            other.folds = Folds(self.data, self.features, self.target)
        return other

    def sample(self, most: float) -> np.ndarray:
        """The search's rows, or a stratified sample of them."""
        return self._planner.at_most(self.plan.rows, most)

    def fold(self, number: int) -> Fold:
        return self.folds.get(number, self.plan.splits[number], _SHARED_BYTES / len(self.plan.splits))

    def inner_fold(self) -> Fold | None:
        """A split of the first fold's training rows, if they allow one."""
        train, valid = self._planner.hold_out(self.plan.splits[0][0], _INNER_FRACTION, self.plan.ordered)
        return self.folds.get("inner", (train, valid)) if len(train) and len(valid) else None

    def wrap(self, model: Any) -> PreparedModel:
        """`model` with the preparation around it."""
        return PreparedModel(
            model,
            features=self.features,
            target=self.target,
            calibrate=self.scoring.needs_probabilities and not hasattr(model, "predict_proba"),
            min_class_rows=self.request.family.preparation.min_class_rows,
            chunked=isinstance(self.data.X, Rows),
        )

    def rows(self, rows: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """`X`, `y` and weights as the user gave them."""
        if len(rows) == len(self.labels):
            return self.data.X, self.labels, self.data.weights
        return take(self.data.X, rows), self.labels[rows], take(self.data.weights, rows)
