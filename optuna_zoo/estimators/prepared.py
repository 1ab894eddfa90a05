"""A model together with its preparation: the thing to deploy."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TransformerTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Table, Vector
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset, Rowset, as_target, as_weights, plainest
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.gaps import (
    ANOMALY,
    FEWEST_NORMALS,
    NORMAL,
    UNKNOWN,
    AnomalyCoder,
    PartialLabelCoder,
    labelled,
)
from optuna_zoo.data.table import copied, indexable, take
from optuna_zoo.data.target import LabelCoder, TargetScaler, as_amounts, distinct_labels, label_codes
from optuna_zoo.estimators.chunked import fit_in_chunks
from optuna_zoo.estimators.protocol import fresh, fresh_with_parts, weight_arguments
from optuna_zoo.estimators.weights import coefficients, importances

_CALIBRATION_FOLDS = 3
Fit = Callable[[Any, Prepared], None]


def _model_has(method: str) -> Callable[["PreparedModel"], bool]:
    return lambda self: hasattr(self.model, method) or (self.calibrate and method == "predict_proba")


class PreparedModel(BaseEstimator):
    """Raw rows in, the user's own labels or units out.

    Args:
        model: The estimator.
        features: Turns the user's table into the model's input.
        target: Codes the labels, or scales the target.
        calibrate: Turn the model's margins into probabilities, by Platt scaling on inner folds.
        min_class_rows: Rows of a class with fewer than this are repeated, for models that split classes.
        chunked: Train with `partial_fit` on a large memory-mapped array, rather than load it.

    Attributes:
        model_: The fitted `model`. Its fitted attributes can be read from this estimator too.
    """

    def __init__(
        self,
        model: Any,
        *,
        features: Any,
        target: Any,
        calibrate: bool = False,
        min_class_rows: int = 1,
        chunked: bool = False,
    ) -> None:
        self.model = model
        self.features = features
        self.target = target
        self.calibrate = calibrate
        self.min_class_rows = min_class_rows
        self.chunked = chunked

    @property
    def _classifies(self) -> bool:
        return isinstance(self.target, LabelCoder)

    def fit(
        self,
        X: Table,
        y: "Vector | Table | None" = None,
        sample_weight: "Vector | None" = None,
        groups: "Vector | None" = None,
        time: "Vector | str | None" = None,
        **fit_params: Any,
    ) -> Self:
        """`groups` and `time` rule any split inside the rows. `fit_params` go to the model."""
        return self.fit_rows(Dataset.read(X, y, groups, sample_weight, time, fit_params).rowset)

    def fit_rows(self, rowset: Rowset, fit: Fit | None = None) -> Self:
        """`fit(model, prepared_rows)` takes the place of the model's own."""
        X = lazily(rowset.X) if self.chunked else rowset.X
        partial = isinstance(self.target, PartialLabelCoder)
        y = as_target(rowset.y, X, allow_gaps=partial)
        y = as_amounts(y) if isinstance(self.target, TargetScaler) else y
        train = Prepared.fit(self.features, self.target, replace(rowset, X=X, y=y))
        self.fit_prepared(train, fit, copy=not isinstance(train.features, TablePreparer))
        if self._classifies and not partial:
            self.classes_ = distinct_labels(y)  # With any whose rows all have weight zero.
        return self

    def resume(self, X: Any, y: np.ndarray, weights: np.ndarray | None, until: float) -> bool:
        """Train a fitted network further under the preparation that it has. Says whether it changed.

        `until` is on the clock of `time.monotonic`.
        """
        y, steps = as_amounts(y) if isinstance(self.target, TargetScaler) else y, self.model_.n_steps_
        X, y = self.features_.transform(X), self.target_.transform(y)
        return self.model_.resume(X, y, weights, seconds=max(until - time.monotonic(), 0.05)).n_steps_ > steps

    @config_context(enable_metadata_routing=False)  # Weights always go to the model.
    def fit_prepared(self, train: Prepared, fit: Fit | None = None, *, copy: bool = True) -> "PreparedModel":
        """Fit on rows that are already prepared. `copy` guards them from a model that writes into them."""
        self.features_, self.target_ = train.features, train.target
        model = fresh(self.model)
        if self._classifies:
            self.classes_ = self.target_.classes_
            _recode_labels(model, self.target_)
            train = _with_class_rows(train, _CALIBRATION_FOLDS if self.calibrate else self.min_class_rows)
        train = replace(train, X=copied(train.X) if copy else train.X, y=train.y.copy())
        self.model_ = self.predictor_ = model
        if self._classifies and len(self.classes_) == 1:
            self.model_ = self.predictor_ = DummyClassifier().fit(train.X, train.y)
        elif fit is not None:
            fit(model, train)
        elif isinstance(train.X, Rows):
            self._fit_chunks(model, train)
        elif self.calibrate:
            folds = StratifiedKFold(_CALIBRATION_FOLDS, shuffle=True, random_state=0)
            self.predictor_ = CalibratedClassifierCV(model, cv=folds, ensemble=False)
            self.predictor_.fit(train.X, train.y, sample_weight=train.weights, **_step_weights(model, train))
            self.model_ = self.predictor_.calibrated_classifiers_[0].estimator
        else:
            model.fit(train.X, train.y, **weight_arguments(model, train.weights), **train.fit_params)
        return self

    def _fit_chunks(self, model: Any, train: Prepared) -> None:
        classes = np.unique(train.y) if self._classifies else None
        if not self.calibrate:
            fit_in_chunks(model, train, classes)
            return
        rest, held = train_test_split(
            np.arange(len(train.y)), test_size=min(train.X.chunk_rows, len(train.y) // 10), random_state=0
        )
        rest = replace(train, X=train.X.part(rest), y=train.y[rest], weights=take(train.weights, rest))
        fit_in_chunks(model, rest, classes)
        X, everything = train.features.transform(train.X[held]), [(np.arange(len(held)),) * 2]
        self.predictor_ = CalibratedClassifierCV(FrozenEstimator(model), cv=everything)
        self.predictor_.fit(X, train.y[held], sample_weight=take(train.weights, held))

    def _ask(self, part: str, method: str, X: Any) -> Any:
        check_is_fitted(self, "predictor_")
        ask = getattr(getattr(self, part), method)
        if isinstance(rows := lazily(X) if self.chunked else X, Rows):
            return np.concatenate([ask(self.features_.transform(chunk)) for chunk in rows.chunks()])
        return ask(self.features_.transform(X))

    def _widen(self, columns: np.ndarray, fill: float) -> np.ndarray:
        """Add columns for classes in `classes_` that were not in the training rows, as in a fold."""
        wide = np.full((len(columns), len(self.classes_)), fill)
        wide[:, label_codes(self.target_.classes_, self.classes_)] = columns
        return wide

    @available_if(_model_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        answers = self._ask("predictor_", "predict", X)
        return self.target_.inverse_transform(answers)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._ask("predictor_", "predict_proba", X)
        if not self._classifies:  # Several targets, each with its own classes.
            return probabilities
        if probabilities.dtype != np.float64:
            probabilities = probabilities / probabilities.sum(axis=1, keepdims=True, dtype=np.float64)
        return self._widen(probabilities, 0.0)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        if not self._classifies:
            return self._ask("model_", "decision_function", X)
        seen = len(self.target_.classes_)
        margins = self._ask("model_", "decision_function" if seen > 1 else "predict_proba", X)
        if seen == len(self.classes_):
            return margins
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        wide = self._widen(margins, margins.min() - 1)
        return wide[:, 1] - wide[:, 0] if len(self.classes_) == 2 else wide

    @available_if(_model_has("score_samples"))
    def score_samples(self, X: Any) -> np.ndarray:
        return self._ask("model_", "score_samples", X)

    @available_if(_model_has("transform"))
    def transform(self, X: Any) -> Any:
        return self._ask("model_", "transform", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression."""
        return plain_score(self, *scored_rows(self.target, X, y, sample_weight))

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Coefficients by the user's column names and in their units; a row for each class if several."""
        return coefficients(self.model_, self.features_, self.target_)[0]

    @property
    def intercept_(self) -> float | pd.Series:
        return coefficients(self.model_, self.features_, self.target_)[1]

    @property
    def feature_importances_(self) -> pd.Series:
        """The model's importances, summed for each of the user's columns."""
        return importances(self.model_, self.features_)

    def __getattr__(self, name: str) -> Any:
        # The model's input is not the user's, so what describes it is not passed on.
        own = name in ("n_features_in_", "feature_names_in_") or hasattr(type(self), name)
        if name.endswith("_") and not name.startswith("_") and not own and "model_" in vars(self):
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_clone__(self) -> "PreparedModel":
        return fresh_with_parts(self)

    def __sklearn_tags__(self) -> Tags:
        return with_task(
            super().__sklearn_tags__(),
            "regression" if isinstance(self.target, TargetScaler) else "classification",
        )


def scored_rows(target: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The rows that have a label. Only where `target` allows gaps may any lack one."""
    X = indexable(X)
    gaps = isinstance(target, PartialLabelCoder | AnomalyCoder)
    y, weights = as_target(y, X, allow_gaps=gaps), as_weights(sample_weight, X)
    if isinstance(target, AnomalyCoder):
        codes = (coder := fresh(target)).fit_transform(y)
        if UNKNOWN in codes and (codes == NORMAL).sum() < FEWEST_NORMALS:  # Unknown rows stand in for them.
            return X, coder.inverse_transform(codes == ANOMALY), weights
    if gaps and not (known := labelled(y, getattr(target, "unlabeled", None))).all():
        rows = np.flatnonzero(known)
        return take(X, rows), plainest(y[rows]), take(weights, rows)
    return X, y, weights


def plain_score(estimator: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """R² or accuracy. With several targets, a row is right if every label is."""
    predicted, weights = estimator.predict(X), sample_weight
    if not is_classifier(estimator):
        return float(r2_score(y.astype(np.float64), predicted, sample_weight=weights))
    if y.ndim == 2:
        return float(np.average((predicted == y).all(axis=1), weights=weights))
    codes = label_codes(y, estimator.classes_), label_codes(predicted, estimator.classes_)
    return float(accuracy_score(*codes, sample_weight=weights))


def with_task(tags: Tags, task: str | None) -> Tags:
    """The tags of an estimator for `task` that takes raw tables."""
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


def _step_weights(model: Any, train: Prepared) -> dict[str, np.ndarray]:
    """Weights for a pipeline's last step; the calibrator passes them to any other model itself."""
    return {k: v for k, v in weight_arguments(model, train.weights).items() if k != "sample_weight"}


def _recode_labels(model: Any, coder: LabelCoder) -> None:
    """Parameters that speak of the user's labels must speak of the codes."""
    if not coder.active_:
        return
    for name, weights in model.get_params().items():
        own = name.rpartition("__")[2]
        if own == "unlabeled" and isinstance(coder, PartialLabelCoder):
            model.set_params(**{name: None})
        if own in ("class_weight", "class_weights") and isinstance(weights, dict):
            model.set_params(**{name: {i: weights.get(label, 1.0) for i, label in enumerate(coder.classes_)}})


def _with_class_rows(train: Prepared, least: int) -> Prepared:
    if least == 1:
        return train
    _, codes, sizes = np.unique(train.y, return_inverse=True, return_counts=True)
    if sizes.min() >= least:
        return train
    repeats = -(-least // sizes[codes])
    rows = np.repeat(np.arange(len(codes)), repeats)
    weights = None if train.weights is None else (train.weights / repeats)[rows]
    return replace(train.part(rows), weights=weights)
