"""The rows, splits and scorers that every model of a search is judged by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset, as_vector, plainest
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.folds import Folds
from optuna_zoo.data.gaps import PartialLabelCoder, labelled, refuse_unclear_marker
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Plan, Planner, Size, Split
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.data.target import (
    LabelCoder,
    NoTarget,
    TargetScaler,
    as_amounts,
    check_classes,
    distinct_labels,
    label_codes,
    ordinary_labels,
)
from optuna_zoo.estimators.prepared import PreparedModel, plain_score
from optuna_zoo.estimators.prepared_reducer import PreparedReducer
from optuna_zoo.estimators.protocol import last_step
from optuna_zoo.objectives.lineup import Lineup, takes_several_targets
from optuna_zoo.objectives.request import Request
from optuna_zoo.scoring.goals import Goals
from optuna_zoo.scoring.scorer import Scoring


class Exam:
    """For classification and regression with one target. Building one runs the checks on `y` and `cv`.

    Attributes:
        labels: `y` as the user gave it. `data.y` numbers the classes where scikit-learn would refuse them.
        classes: Those of `data.y`, if it has any.
        own_options: The options that mean something for this kind of problem only.
        is_proxy: The score stands in for one that would need labels.
    """

    own_options: tuple[str, ...] = ()
    is_proxy = False

    def __init__(self, lineup: Lineup, data: Dataset, options: Mapping[str, Any], seed: int) -> None:
        self.lineup, self.options, self.seed, self.task = lineup, options, seed, lineup.lead.task
        for name, task in _SPECIAL_OPTIONS.items():
            if options[name] is not None and name not in self.own_options:
                raise ValueError(f"{name} is only for {task}, and this search is not that. Leave it out.")
        self.labels, self.data = data.y, data
        self.classes: np.ndarray | None = None
        self.planner = self._read_target()
        if not lineup.is_choice and lineup.lead.family.streams and hasattr(lineup.lead.model, "partial_fit"):
            self.data = replace(self.data, X=lazily(data.X) if self.data.y.ndim == 1 else data.X)
        self._schemas: dict[Any, Schema] = {}
        self._folds: dict[Any, Folds] = {}
        self.features(lineup.lead)  # What is wrong with the table is said before what is wrong with cv.

        data = self.data
        self.plan = self.planner.plan(options["cv"], options["test_size"], data.X, data.y, self._max_rows())
        self._resized = Size(len(self.plan.splits)), self.plan
        self.goals = Goals(options["scoring"], self._scoring)
        for scoring in self.goals.scorings:
            self._rehearse(scoring)

    def _read_target(self) -> Planner:
        """Set `data` and `classes`."""
        return self._plan_for(as_vector(self.data.y, "y", self.data.X))

    def _plan_for(self, y: np.ndarray) -> Planner:
        strata = np.zeros(len(y), dtype=int)
        if self.task == "classification":
            check_classes(y)
            self.classes = distinct_labels(y)
            strata = label_codes(y, self.classes)
            if not ordinary_labels(self.classes):
                y, self.classes = strata, np.arange(len(self.classes))
        else:
            y = as_amounts(y)
        self.data = replace(self.data, y=y)
        return Planner(strata, self.data.groups, self.seed)

    def _max_rows(self) -> int | None:
        bounds = [request.family.max_rows for request in self.lineup.requests.values()]
        return None if None in bounds else max(filter(None, bounds))

    def _scoring(self, scoring: Any) -> Scoring:
        if scoring is None:
            probabilities = self.lineup.is_choice or hasattr(self.lineup.lead.untuned, "predict_proba")
            scoring = "neg_log_loss" if probabilities and self.classes is not None else "accuracy"
            scoring = "neg_root_mean_squared_error" if self.task == "regression" else scoring
        return Scoring(scoring, self.task, self.classes)

    def _rehearse(self, scoring: Scoring) -> None:
        scoring.rehearse(self.data.y, self.data.weights, [valid for _, valid in self.plan.splits])

    @property
    def scoring(self) -> Scoring:
        return self.goals.scorings[0]

    def resized(self, size: Size) -> Plan:
        """A smaller part of the plan. Every process draws the same part."""
        if size[:2] != self._resized[0][:2]:
            self._resized = size, self.planner.resized(self.plan, size)
        return self._resized[1]

    def features(self, request: Request) -> Any:
        """The preparation of `X` for one model."""
        if not (self.options["preprocess"] and request.is_prepared(self.data.X)):
            return AsGiven()
        if (key := tuple(request.declared_categories)) not in self._schemas:
            X = self.data.X
            self._schemas[key] = Schema.infer(X.extremes() if isinstance(X, Rows) else X, key)
        one_whole_target = self.data.y.ndim == 1 and self.data.known is None
        task = self.task if one_whole_target or self.task == "anomaly" else None
        return TablePreparer(request.family.preparation, task, self._schemas[key])

    def target(self, request: Request) -> Any:
        """The preparation of `y` for one model."""
        if self.task == "classification":
            return LabelCoder(request.family.preparation.encode_labels)
        if not (self.options["preprocess"] and request.allows_target_scaling):
            return TargetScaler("never")
        return TargetScaler("always" if request.family.preparation.scale_target else "extreme")

    def folds(self, features: Any, target: Any, max_rows: int | None, train_rows: int | None) -> Folds:
        """Models with the same preparation and rows share their folds."""
        key = (max_rows, train_rows, repr(target), *features.get_params().values())
        self._folds = {other: folds for other, folds in self._folds.items() if other[0] == max_rows}
        return self._folds.setdefault(key, Folds(self.data, features, target))

    def wrap(self, model: Any, request: Request, params: Mapping[str, Any], **parts: Any) -> PreparedModel:
        """`model` with its preparation. `parts` are `features` and `target`."""
        needs_probabilities = any(scoring.needs_probabilities for scoring in self.goals.scorings)
        return PreparedModel(
            model,
            **parts,
            calibrate=needs_probabilities
            and self.classes is not None
            and not hasattr(model, "predict_proba"),
            min_class_rows=request.family.preparation.min_class_rows,
            chunked=isinstance(self.data.X, Rows),
        )

    def learned_rows(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that a model is fitted on."""
        return rows

    def truth(self, split: Split) -> np.ndarray:
        """What a model's answers for the validation rows are held against."""
        return self.data.y[split[1]]

    def rows(self, rows: np.ndarray) -> tuple[Any, Any, np.ndarray | None]:
        """`X`, `y` and weights as the user gave them."""
        if len(rows) == n_rows(self.data.X):
            return self.data.X, self.labels, self.data.weights
        return take(self.data.X, rows), take(self.labels, rows), take(self.data.weights, rows)

    def test_rows(self) -> tuple[Any, np.ndarray, np.ndarray | None]:
        if self.plan.test_rows is None:
            raise ValueError("No rows were set aside. Pass test_size.")
        X, y, weights = self.rows(self.plan.test_rows)
        return X, self.truth((self.plan.rows, self.plan.test_rows)) if y is None else plainest(y), weights

    def notes(self, estimator: Any) -> Sequence[str]:
        return ()


_SPECIAL_OPTIONS = {
    "anomaly_label": "anomaly detection",
    "contamination": "anomaly detection",
    "unlabeled": "semi-supervised learning",
}


class SemiSupervisedExam(Exam):
    """Rows with no label train in every fold, and are never scored."""

    own_options = ("unlabeled",)

    def _read_target(self) -> Planner:
        stated = [
            last_step(request.model).get_params().get("unlabeled")
            for request in self.lineup.requests.values()
        ]
        self.unlabeled = next((m for m in (self.options["unlabeled"], *stated) if m is not None), None)
        refuse_unclear_marker(self.labels, self.unlabeled)
        known = labelled(self.labels, self.unlabeled)
        if not known.any():
            raise ValueError("No row has a label. A semi-supervised model needs a few of each class.")
        self._plan_for(plainest(self.labels[known]))
        places = np.maximum(np.cumsum(known) - 1, 0)  # An unlabelled row borrows a label that is never read.
        self.data = replace(self.data, y=self.data.y[places], known=known)
        assert self.classes is not None
        strata = np.where(known, label_codes(self.data.y, self.classes), len(self.classes))
        return Planner(strata, self.data.groups, self.seed, unscored=~known, scarce=known)

    def target(self, request: Request) -> Any:
        return PartialLabelCoder(None if pd.isna(self.unlabeled) else self.unlabeled)

    def notes(self, estimator: Any) -> Sequence[str]:
        assert self.data.known is not None
        known = self.data.known
        return [f"{known.sum():,} rows have a label. The other {(~known).sum():,} are never scored."]


class MultiOutputExam(Exam):
    """`y` has several columns, which go to the model together."""

    def _read_target(self) -> Planner:
        for request in self.lineup.requests.values():
            if not takes_several_targets(last_step(request.untuned)):
                wrapper = "MultiOutputRegressor" if self.task == "regression" else "MultiOutputClassifier"
                raise ValueError(
                    f"y must be one column for {type(last_step(request.model)).__name__}, but its shape is "
                    f"{self.labels.shape}. Pass one column, or wrap the model in scikit-learn's {wrapper}."
                )
        if self.task == "regression":
            self.data = replace(self.data, y=as_amounts(self.labels))
        elif len({isinstance(label, str) for label in self.labels[0]}) > 1:
            raise ValueError("Some columns of y hold text and some numbers. Pass y.astype(str).")
        return Planner(np.zeros(len(self.labels), dtype=int), self.data.groups, self.seed)

    def _scoring(self, scoring: Any) -> Scoring:
        if scoring is None and self.task == "classification" and not set(self.labels.ravel()) <= {0, 1}:
            return Scoring.own("accuracy", plain_score)  # scikit-learn's takes only 0 and 1 here.
        return super()._scoring(scoring)

    def _rehearse(self, scoring: Scoring) -> None:
        if self.task == "regression":
            super()._rehearse(scoring)

    def target(self, request: Request) -> Any:
        return NoTarget() if self.task == "classification" else super().target(request)


class ReductionExam(Exam):
    """The family says how well a reducer suits held-out rows."""

    def _read_target(self) -> Planner:
        if len({request.family.score_name for request in self.lineup.requests.values()}) > 1:
            raise ValueError("These reducers have scores of different kinds. Tune each on its own.")
        nothing = np.zeros(n_rows(self.data.X), dtype=int)
        self.data = replace(self.data, y=nothing if self.labels is None else self.labels)
        return Planner(nothing, self.data.groups, self.seed)

    def _scoring(self, scoring: Any) -> Scoring:
        family = self.lineup.lead.family
        return (
            Scoring.own(family.score_name, _HeldOut(family)) if scoring is None else super()._scoring(scoring)
        )

    def target(self, request: Request) -> Any:
        return NoTarget()

    def wrap(self, model: Any, request: Request, params: Mapping[str, Any], **parts: Any) -> PreparedModel:
        return PreparedReducer(model, **parts)


class _HeldOut:
    def __init__(self, family: Any) -> None:
        self._family = family

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._family.held_out_score(estimator.model_, estimator.features_.transform(X))
