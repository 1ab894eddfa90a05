"""A `y` of several columns, which go to the model together, or each to a copy of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from optuna_zoo._types import Estimator, ScorerLike, Table
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.target import as_amounts
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.estimators.per_label import PerLabelClassifier
from optuna_zoo.families import ModelSpec
from optuna_zoo.model.scores import plain_score
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.space import Space
from optuna_zoo.space.edit import renamed
from optuna_zoo.tasks.base import Task, checked_scoring
from optuna_zoo.tasks.regression import Regression


class SeveralAmounts(Regression):
    def _read_target(self) -> Planner:
        _check_models(self, "MultiOutputRegressor")
        self.data = replace(self.data, y=as_amounts(self.data.y))
        return self._planner()


class SeveralLabels(Task):
    name = "classification"
    can_blend = False

    def _read_target(self) -> Planner:
        _check_models(self, "MultiOutputClassifier")
        if len({isinstance(label, str) for label in self.data.y[0]}) > 1:
            raise ValueError("Some columns of y hold text and some numbers. Pass y.astype(str).")
        self.class_codes = self.data.y[:, 0].astype(str)
        return self._planner()

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        if scoring is None and not set(self.data.y.ravel()) <= {0, 1}:
            return Scoring.own("accuracy", plain_score)  # scikit-learn's takes only 0 and 1 here.
        return checked_scoring(self, scoring, "accuracy")

    def _check_splits(self) -> None:
        """The check makes up answers, which it cannot do for several columns of labels."""

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray | None:
        return estimator.predict(X)


def takes_several_targets(model: object) -> bool:
    if not hasattr(model, "__sklearn_tags__"):
        return False
    tags = get_tags(model)
    return bool(tags.target_tags.multi_output or (tags.classifier_tags and tags.classifier_tags.multi_label))


def one_model_a_target(spec: ModelSpec, space: Mapping[str, Any], preprocess: bool) -> ModelSpec:
    """The family of `spec`, fitted once for each target. `space` is in the family's own parameter names."""
    wrapper = PerLabelClassifier if spec.task == "classification" else MultiOutputRegressor
    one = ModelSpec.read(spec.family, spec.task, None, space, preprocess)
    entries = renamed(one.entries, {name: f"estimator__{name}" for name, _ in one.entries.walk()})
    inner = entries if isinstance(space, Space) else dict(entries)
    whole = ModelSpec.read(wrapper(spec.model), spec.task, spec.task_reason, inner, preprocess)
    family = whole.family  # Made for this model alone.
    family.name = one.family.name
    # One setting serves every target, so they need one unit.
    family.preparation = replace(family.preparation, scale_target=spec.task == "regression")
    return replace(whole, wrapped=one)


def _check_models(task: Task, wrapper: str) -> None:
    """Refuses a model that takes one target, naming the `wrapper` that would mend it."""
    for spec in task.specs:
        if not takes_several_targets(last_step(spec.untuned)):
            raise ValueError(
                f"y must be one column for {type(last_step(spec.model)).__name__}, but its shape is "
                f"{task.data.y.shape}. Pass one column, or wrap the model in scikit-learn's {wrapper}."
            )
