"""One class for each row."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_zoo._types import ScorerLike, Table, TargetCoder
from optuna_zoo.data.dataset import Rowset, as_vector, plainest
from optuna_zoo.data.eval_sets import with_eval_sets
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.target import (
    LabelCoder,
    check_classes,
    distinct_labels,
    label_codes,
    matched,
    ordinary_labels,
)
from optuna_zoo.families import ModelSpec
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.output.calibration import Calibration
from optuna_zoo.model.output.cut import Cut
from optuna_zoo.model.output.links import margins_of
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.metric import Metric
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import Curve, Task, checked_scoring, labelled_rows


class Classification(Task):
    """`data.y` numbers the classes where scikit-learn would refuse the user's labels."""

    name = "classification"
    estimator_type = "classifier"
    has_cut = True
    classes: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = labelled_rows(self, self.plan.rows)
        self.decision.tune_for(self.goals, rows)
        self.deploys_fold_models = ordinary_labels(distinct_labels(plainest(self.data.labels[rows])))

    def _read_target(self) -> Planner:
        self.feature_task = self.name
        self.class_codes = self._read_labels(as_vector(self.data.y, "y", self.data.X))
        return self._planner(self.class_codes)

    def _read_labels(self, y: np.ndarray) -> np.ndarray:
        """Set `data.y` and the classes, and return each row's place among them."""
        check_classes(y)
        self.classes = self._own_classes = distinct_labels(y)
        codes = label_codes(y, self.classes)
        if not ordinary_labels(self.classes):
            y, self.classes = codes, np.arange(len(self.classes))
        self.data = replace(self.data, y=y)
        return codes

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        has_probabilities = self.models_differ or hasattr(self.specs[0].untuned, "predict_proba")
        made = checked_scoring(self, scoring, "neg_log_loss" if has_probabilities else "accuracy")
        if self.data.ranked_labels and (metric := Metric.of(made.scorer)) and _needs_order(metric):
            made.scorer = _in_order(metric, self.data.ranked_labels, self._own_classes)
        return made

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        return LabelCoder(spec.family.preparation.encode_labels)

    def training(self, rows: np.ndarray) -> Rowset:
        """Where `data.y` numbers the classes, an `eval_set` must too."""
        part, own = super().training(rows), self._own_classes
        if not part.fit_params or self.deploys_fold_models:
            return part
        coded = with_eval_sets(part.fit_params, lambda X, y: (X, label_codes(y, own), np.arange(len(y))))
        return replace(part, fit_params=coded)

    def replay(self, answers: np.ndarray, X: Table) -> Replay:
        outputs = {"predict_proba": answers, "decision_function": margins_of(answers)}
        return Replay(outputs | {"predict": self.decision.labels(answers)}, self.classes, X)

    def output_steps(self) -> list[OutputStep]:
        decision, scoring, steps = self.decision, self.scoring, list[OutputStep]()
        if not decision.is_fixed:
            # The model's own probabilities lack the offsets. Its methods must not depend on which model wins.
            improves = scoring.judges_probabilities and self.offsets is None
            steps.append(Calibration(improves=improves, completes=self.models_differ))
        if decision.label is not None:
            steps.append(Cut(pos_label=decision.label, tune=scoring.tune_cut if scoring.cut else None))
        return steps


def _needs_order(metric: Metric) -> bool:
    """Whether it is kappa or the user's own metric of labels, and takes `labels` but was given none."""
    return (
        metric.stock_name in (None, "cohen_kappa_score")
        and metric.methods == ("predict",)
        and "labels" in inspect.signature(metric.function).parameters
        and metric.options.get("labels") is None
    )


def _in_order(metric: Metric, ranked: tuple[Any, ...], classes: np.ndarray) -> Callable[..., float]:
    """The scorer, with an ordered categorical's categories as its `labels`. Unused ones keep their place."""
    labels = list(dict.fromkeys(matched(np.fromiter(ranked, object), classes).tolist()))
    if ordinary_labels(classes):
        return metric.scorer(labels=labels)
    codes = label_codes(np.fromiter(labels, object), classes)
    codes[codes < 0] = len(classes) + np.arange((codes < 0).sum())
    if metric.stock_name is None:  # On new rows it gets the user's labels, where a stock metric gets codes.
        return replace(metric, function=_CodesOrLabels(metric.function, codes.tolist())).scorer(labels=labels)
    return metric.scorer(labels=codes.tolist())


class _CodesOrLabels:
    """A metric that gets `codes` in place of its `labels` when the classes come numbered, as in a fold."""

    def __init__(self, function: Callable[..., float], codes: list[int]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._codes = function, codes

    def __call__(self, y_true: np.ndarray, y_pred: np.ndarray, **options: Any) -> float:
        numbered = {"labels": self._codes} if np.asarray(y_pred).dtype.kind == "i" else {}
        return self._function(y_true, y_pred, **options | numbered)
