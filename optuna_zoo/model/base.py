"""What one model and a blend share: the output steps, and the methods that answer through them."""

import os
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TransformerTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._migration import Stored
from optuna_zoo._types import Estimator, Table, Target, Vector
from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.model.drift.table import Monitored
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.output.calibration import Calibration
from optuna_zoo.model.output.cut import Cut
from optuna_zoo.model.output.interval import predict_interval
from optuna_zoo.model.predict_params import asks_for_raw_output


@parameters
class Deployed(Stored, Monitored, BaseEstimator):
    """A model that takes raw rows, and answers in the user's own labels or units.

    A subclass has the `target` that tells it its task, and gives its answers from before the output steps.

    Args:
        threshold: Of two classes, `predict` gives `pos_label` where its probability, or else its margin, is
            at least this. None leaves the labels to the model.
        pos_label: Default: 1 or True beside 0, -1 or False; otherwise the rarer class.
        sharpening: `(power, floor)`. Each probability becomes `(p + floor) ** power`, scaled to a sum of 1.
            For a model that has only margins, `p` is their softmax.
        output_steps: Further fitted steps, such as a `QuantileShift`. They are applied in order.
    """

    threshold: float | None = None
    pos_label: Hashable = None
    sharpening: tuple[float, float] | None = None
    output_steps: tuple[OutputStep, ...] = ()

    if TYPE_CHECKING:  # What a subclass supplies.

        def _offers(self, method: str) -> bool:
            """Whether the estimators inside can answer that method."""

        def _ask(self, method: str, X: Table, **params: Any) -> Any:
            """Return the estimator's own output."""

        def _answers(self, X: Table, **params: Any) -> np.ndarray:
            """Return amounts in the target's unit, or a share for each class."""

        def _with_spread(self, X: Table, **params: Any) -> tuple[np.ndarray, np.ndarray]:
            """Return amounts, and their standard deviation or covariance."""

        def _predicted(self, X: Table, **params: Any) -> np.ndarray:
            """Return the labels or amounts, with no cut and no output step."""

        def margin_at(self, share: float) -> float:
            """Return the margin of a class that has this share, for a model without probabilities."""

        def share_at(self, margin: float) -> float:
            """The inverse of `margin_at`."""

    def answers(self, X: Table, **params: Any) -> np.ndarray:
        """Amounts, or a share for each class, after the output steps. This is what a blend averages."""
        return self._through_steps(self._answers(X, **params))

    def _through_steps(self, answers: Any) -> Any:
        if self.sharpening is not None:
            answers = Calibration(*self.sharpening).apply(answers)
        for step in self.output_steps:
            answers = step.apply(answers)
        return answers

    @available_if(lambda self: self._offers("predict"))
    def predict(self, X: Table, **params: Any) -> Any:
        """`params` go to the estimator. A spread comes in the target's unit, and raw output as it is."""
        check_fitted(self)
        if asks_for_raw_output(params):
            return self._ask("predict", X, **params)
        if self.threshold is not None:
            return Cut(self.threshold, self.pos_label_).labels(self, X, **params)
        if self.target.has_classes:
            return self._predicted(X, **params)
        if params.get("return_std") or params.get("return_cov"):
            amounts, spread = self._with_spread(X, **params)
            return self._through_steps(amounts), spread
        return self.answers(X, **params)

    @available_if(lambda self: self.sharpening is not None or self._offers("predict_proba"))
    def predict_proba(self, X: Table, **params: Any) -> np.ndarray:
        """A column for each of `classes_`. With several targets, the estimator's own output."""
        check_fitted(self)
        if asks_for_raw_output(params) or not self.target.has_classes:
            return self._ask("predict_proba", X, **params)
        return self.answers(X, **params)

    @available_if(lambda self: not isinstance(self, TransformerMixin))
    def explain(self, X: Table, label: Hashable = None) -> pd.DataFrame:
        """What each column adds to each row's answer, in a frame with the rows and columns of `X`.

        A row's sum plus `attrs["baseline"]` is its prediction; for classes, the probability of `label`, or
        its margin if the model has no probabilities. The cells are Shapley values against typical training
        rows. They are sampled where there are many columns, in the same way at every call.

        Args:
            label: The class. Of two, the default is `pos_label`. Of several targets, the place of one.
        """
        from optuna_zoo.model.explaining.explanation import explain

        check_fitted(self)
        return explain(self, X, label)

    def predict_interval(self, X: Table, coverage: float = 0.9) -> np.ndarray:
        """For regression: a lower and an upper bound a row, which hold the truth in that share of rows."""
        return predict_interval(self, X, coverage)

    @property
    def threshold_(self) -> float:
        """With two classes, the cut that `predict` uses."""
        if not self.target.has_classes or len(getattr(self, "classes_", ())) != 2:
            raise AttributeError("Only a classifier of two classes has a threshold_.")
        if self.threshold is not None:
            return float(self.threshold)
        return 0.5 if hasattr(self, "predict_proba") else 0.0

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one file that ONNX Runtime runs alone, from raw columns to the answer."""
        from optuna_zoo.model.export import to_onnx

        check_fitted(self)
        to_onnx(self, path)

    def score(
        self, X: Table, y: Target, sample_weight: Vector | None = None, groups: Vector | None = None
    ) -> float:
        """Accuracy, R², the concordance, or a ranker's score on the queries that `groups` names."""
        from optuna_zoo.model.scores import plain_score, scored_rows

        return plain_score(self, *scored_rows(self.target, X, y, sample_weight), groups)


def check_fitted(model: object) -> None:
    """As `check_is_fitted`, without the cost of building the tags of a model that is fitted."""
    if "target_" not in vars(model):
        check_is_fitted(model, "target_")


def answers_of(model: Estimator, X: Table) -> np.ndarray:
    """Return `model.answers(X)` through `predict` or `predict_proba`, which a fold may have wrapped."""
    if not model.target.has_classes:
        return model.predict(X)
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.answers(X)


def with_task(tags: Tags, task: str | None) -> Tags:
    """Return the tags of an estimator for `task` that takes raw tables."""
    tags.target_tags.required = task not in ("anomaly", "reduction")
    tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
    if task == "classification":
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
    elif task == "regression":
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
    elif task == "anomaly":
        tags.estimator_type, tags.classifier_tags = "outlier_detector", None
    elif task == "reduction":
        tags.estimator_type, tags.classifier_tags, tags.transformer_tags = None, None, TransformerTags()
    return tags
