"""A model together with its preparation: the thing to deploy."""

import functools
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TransformerTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Estimator, Preparer, Table, Target, TargetCoder, Vector
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Rowset, as_target, as_weights, plainest
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.folds import Prepared, Remembering
from optuna_zoo.data.gaps import (
    ANOMALY,
    FEWEST_NORMALS,
    NORMAL,
    UNKNOWN,
    AnomalyCoder,
    PartialLabelCoder,
    labelled,
)
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.refitting import read_anew
from optuna_zoo.data.table import copied, indexable, take
from optuna_zoo.data.target import (
    LabelCoder,
    TargetScaler,
    as_amounts,
    as_numbers,
    distinct_labels,
    label_codes,
    matched,
    positive_class,
)
from optuna_zoo.estimators.common.protocol import fresh, fresh_with_parts, leaning
from optuna_zoo.model.calibration import Sharpening, shares_of, sharpened
from optuna_zoo.model.few_rows import FEW_ROWS, booster_answers, is_plain_lightgbm
from optuna_zoo.model.fitting.chunked import fit_in_chunks
from optuna_zoo.model.fitting.column_settings import follow_columns
from optuna_zoo.model.fitting.inner_splits import CALIBRATION_FOLDS, fit_calibrated, fit_plainly
from optuna_zoo.model.links import answering
from optuna_zoo.model.predict_params import asks_for_raw_output, spread_in_units, with_params
from optuna_zoo.model.weights import coefficients, importances

Fit = Callable[[Estimator, Prepared], None]


def _model_has(method: str) -> Callable[["PreparedModel"], bool]:
    return lambda self: hasattr(self.model, method)


def _has_own_probabilities(estimator: "PreparedModel") -> bool:
    return estimator.calibrate or hasattr(estimator.model, "predict_proba")


class PreparedModel(BaseEstimator):
    """Raw rows in, the user's own labels or units out.

    Args:
        model: The estimator.
        features: Turns the user's table into the model's input.
        target: Codes the labels, or scales the target.
        calibrate: Turn the model's margins into probabilities, by Platt scaling on inner folds.
        min_class_rows: Rows of a class with fewer than this are repeated, for models that split classes.
        chunked: Train with `partial_fit` on a large memory-mapped array, rather than load it.
        threshold: Of two classes, `predict` gives `pos_label` where its probability, or else its margin, is
            at least this. None leaves the labels to the model.
        pos_label: Default: 1 or True beside 0, -1 or False; otherwise the rarer class.
        weight_unit: The model gets `sample_weight` divided by this.
        sharpening: `(power, floor)`. Each probability becomes `(p + floor) ** power`, scaled to a sum of 1.
            For a model that has only margins, `p` is their softmax.

    Attributes:
        model_: The fitted `model`. Its parameters and fitted attributes can be read from this estimator too.
        threshold_: The cut that `predict` uses, if there are two classes.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> model = oz.tune("logistic", X, y, n_trials=2, n_jobs=1, verbose=0, random_state=0).best_estimator_
        >>> usual = model.predict(X)
        >>> eager = model.set_params(threshold=0.1).predict(X)  # Another cut needs no new fit.
        >>> bool(eager.sum() > usual.sum())
        True
    """

    features_: Any  # A `Preparer`, or in a fold what stands in for it with rows that are prepared already.
    # For subclasses that do not take these.
    threshold: float | None = None
    pos_label: Hashable = None
    weight_unit = 1.0
    sharpening: Sharpening | None = None

    def __init__(
        self,
        model: Estimator,
        *,
        features: Preparer,
        target: TargetCoder,
        calibrate: bool = False,
        min_class_rows: int = 1,
        chunked: bool = False,
        threshold: float | None = None,
        pos_label: Hashable = None,
        weight_unit: float = 1.0,
        sharpening: Sharpening | None = None,
    ) -> None:
        self.model = model
        self.features = features
        self.target = target
        self.calibrate = calibrate
        self.min_class_rows = min_class_rows
        self.chunked = chunked
        self.threshold = threshold
        self.pos_label = pos_label
        self.weight_unit = weight_unit
        self.sharpening = sharpening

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
        """The columns' kinds are settled anew. `groups` and `time` rule any split inside the rows.

        `fit_params` go to the model.
        """
        data = read_anew(self.features, X, y, sample_weight, groups, time, **fit_params)
        return self.fit_rows(replace(data, weight_unit=self.weight_unit).rowset)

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
        if self._classifies and len(self.classes_) == 2:
            self._usual_positive = positive_class(y[np.isin(y, self.classes_)] if partial else y)
        return self

    def resume(self, X: Table, y: np.ndarray, weights: np.ndarray | None, until: float) -> bool:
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
        train = follow_columns(model, train)
        if self._classifies:
            self.classes_ = self.target_.classes_
            _recode_labels(model, self.target_)
            train = _with_class_rows(train, CALIBRATION_FOLDS if self.calibrate else self.min_class_rows)
        train = replace(train, X=copied(train.X) if copy else train.X, y=train.y.copy())
        self.model_ = self.predictor_ = model
        if self._classifies and len(self.classes_) == 1:
            self.model_ = self.predictor_ = DummyClassifier().fit(train.X, train.y)
        elif fit is not None:
            fit(model, train)
        elif isinstance(train.X, Rows):
            self._fit_chunks(model, train)
        elif self.calibrate:
            self.predictor_ = fit_calibrated(model, train)
            self.model_ = self.predictor_.calibrated_classifiers_[0].estimator
        else:
            fit_plainly(model, train)
        return self

    def _fit_chunks(self, model: Estimator, train: Prepared) -> None:
        classes = np.unique(train.y) if self._classifies else None
        if not self.calibrate:
            fit_in_chunks(model, train, classes)
            return
        size, most = len(train.y), cast(Rows, train.X).chunk_rows
        held = train.inner.hold_out(size, min(most / size, 0.1))[:most]
        fit_in_chunks(model, train.part(np.setdiff1d(np.arange(size), held)), classes)
        X, everything = train.features.transform(train.X[held]), [(np.arange(len(held)),) * 2]
        self.predictor_ = CalibratedClassifierCV(FrozenEstimator(model), cv=everything)
        self.predictor_.fit(X, train.y[held], sample_weight=take(train.weights, held))

    def _ask(self, part: str, method: str, X: Table, **params: Any) -> Any:
        check_is_fitted(self, "predictor_")
        model, features = getattr(self, part), self.features_
        own = getattr(model, method) if asks_for_raw_output(params) else answering(model, method, self.model_)
        ask = functools.partial(own, **params)
        if isinstance(rows := lazily(X) if self.chunked else X, Rows):
            return np.concatenate([ask(features.transform(chunk)) for chunk in rows.chunks()])
        reads_tables = isinstance(features, TablePreparer) and not features.schema_.sparse
        if params or not (
            reads_tables and method in ("predict", "predict_proba") and is_plain_lightgbm(model)
        ):
            return ask(features.transform(X))
        blocks = features.blocks(X)
        if 0 < len(blocks[0]) <= FEW_ROWS:
            return booster_answers(model, method, features.matrix(blocks))
        return ask(features.joined(blocks))

    def _widen(self, columns: np.ndarray, fill: float) -> np.ndarray:
        """Add columns for classes in `classes_` that were not in the training rows, as in a fold."""
        wide = np.full((len(columns), len(self.classes_)), fill)
        wide[:, label_codes(self.target_.classes_, self.classes_)] = columns
        return wide

    def prepare(self, X: Table) -> Table:
        """What `model_` takes for the rows `X`: a frame with readable names, unless it is sparse."""
        check_is_fitted(self, "features_")
        return self._preparer.readable(X)

    @property
    def _preparer(self) -> Any:
        return _without_rows(self.features_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the table that it was fitted on, if all had strings as names."""
        features = self._preparer
        names = features.schema_.names if isinstance(features, TablePreparer) else features.names_
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError("The model was not fitted on columns with strings as names.")
        return np.array(names, dtype=object)

    @property
    def n_features_in_(self) -> int:
        if isinstance(features := self._preparer, TablePreparer):
            return features.schema_.width
        if isinstance(features, Pairwise):
            return features.width_
        return len(features.names_) if features.names_ else self.model_.n_features_in_

    @property
    def pos_label_(self) -> Hashable:
        if self.pos_label is not None:
            return self.pos_label
        return vars(self).get("_usual_positive", positive_class(self.classes_))

    @property
    def threshold_(self) -> float:
        return cut_of(self)

    @available_if(_model_has("predict"))
    def predict(self, X: Table, **params: Any) -> Any:
        """`params` go to the model. A spread comes in the target's unit, and raw output as it is."""
        if asks_for_raw_output(params):
            return self._ask("model_", "predict", X, **params)
        if self.threshold is not None:
            check_is_fitted(self, "predictor_")
            return labels_at(with_params(self, params), X, self.threshold, self.pos_label_)
        answers = self._ask("predictor_", "predict", X, **params)
        inverse = self.target_.inverse_transform
        if params.get("return_std") or params.get("return_cov"):
            return inverse(answers[0]), spread_in_units(inverse, *answers)
        return inverse(answers)

    @available_if(lambda self: _has_own_probabilities(self) or self.sharpening is not None)
    def predict_proba(self, X: Table, **params: Any) -> np.ndarray:
        if not _has_own_probabilities(self):
            return sharpened(shares_of(self.decision_function(X, **params)), self.sharpening)
        if asks_for_raw_output(params):
            return self._ask("model_", "predict_proba", X, **params)
        probabilities = self._ask("predictor_", "predict_proba", X, **params)
        if not self._classifies:  # Several targets, each with its own classes.
            return probabilities
        if probabilities.dtype != np.float64:
            probabilities = probabilities / probabilities.sum(axis=1, keepdims=True, dtype=np.float64)
        return sharpened(self._widen(probabilities, 0.0), self.sharpening)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Table, **params: Any) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        if not self._classifies:
            return self._ask("model_", "decision_function", X, **params)
        seen = len(self.target_.classes_)
        margins = self._ask("model_", "decision_function" if seen > 1 else "predict_proba", X, **params)
        if seen == len(self.classes_):
            return margins
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        wide = self._widen(margins, margins.min() - 1)
        return wide[:, 1] - wide[:, 0] if len(self.classes_) == 2 else wide

    @available_if(_model_has("score_samples"))
    def score_samples(self, X: Table) -> np.ndarray:
        return self._ask("model_", "score_samples", X)

    @available_if(_model_has("transform"))
    def transform(self, X: Table) -> Table:
        return self._ask("model_", "transform", X)

    @available_if(
        lambda self: hasattr(self.model, "inverse_transform") and isinstance(self.features, AsGiven)
    )
    def inverse_transform(self, X: Table) -> Table:
        """Only with no preparation, which could not be undone."""
        check_is_fitted(self, "model_")
        return self.model_.inverse_transform(X)

    def score(self, X: Table, y: Target, sample_weight: Vector | None = None) -> float:
        """Accuracy, or R² for regression."""
        return plain_score(self, *scored_rows(self.target, X, y, sample_weight))

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Coefficients by the user's column names and in their units; a row for each class if several."""
        return coefficients(self.model_, self._preparer, self.target_)[0]

    @property
    def intercept_(self) -> float | pd.Series:
        return coefficients(self.model_, self._preparer, self.target_)[1]

    @property
    def feature_importances_(self) -> pd.Series:
        """The model's importances, a booster's by gain, summed for each of the user's columns."""
        return importances(self.model_, self._preparer)

    def __getattr__(self, name: str) -> Any:
        passed_on = not name.startswith("_") and not hasattr(type(self), name) and "model_" in vars(self)
        if passed_on and (name.endswith("_") or name in ("named_steps", *self.model_.get_params(deep=False))):
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        return storable(super().__getstate__())

    def __sklearn_clone__(self) -> "PreparedModel":
        return fresh_with_parts(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.features, Pairwise)
        return with_task(tags, "regression" if isinstance(self.target, TargetScaler) else "classification")


def storable(state: dict[str, Any]) -> dict[str, Any]:
    """A model's attributes, less the validation rows and answers that it holds while a fold is scored."""
    methods = ("predict", "predict_proba", "score_samples")
    return {name: _without_rows(value) for name, value in state.items() if name not in methods}


def _without_rows(features: Any) -> Any:
    return features.features if isinstance(features, Remembering) else features


def cut_of(model: Estimator) -> float:
    """The `threshold` of a two-class model, or the usual one if it has none."""
    if len(getattr(model, "classes_", ())) != 2 or not isinstance(model.target_, LabelCoder):
        raise AttributeError("Only a classifier of two classes has a threshold_.")
    if model.threshold is not None:
        return float(model.threshold)
    return 0.5 if hasattr(model, "predict_proba") else 0.0


def labels_at(model: Estimator, X: Table, threshold: float, pos_label: Hashable) -> np.ndarray:
    """The labels of a two-class model that is cut at `threshold`."""
    if len(model.classes_) != 2:
        raise ValueError(f"threshold is for two classes, but there are {len(model.classes_)}.")
    positive = positive_class(model.classes_, pos_label)
    output = leaning(model, X, positive)
    if output is None:
        raise ValueError("threshold needs a model that has predict_proba or decision_function.")
    place = list(model.classes_).index(positive)
    return model.classes_[np.where(output >= threshold, place, 1 - place)]


def scored_rows(
    target: TargetCoder, X: Table, y: Target, sample_weight: Vector | None
) -> tuple[Table, np.ndarray, np.ndarray | None]:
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


def plain_score(
    estimator: Estimator, X: Table, y: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """R² or accuracy. With several targets, a row is right if every label is."""
    predicted, weights = estimator.predict(X), sample_weight
    if not is_classifier(estimator):
        return float(r2_score(as_numbers(y), predicted, sample_weight=weights))
    if y.ndim == 2:
        return float(np.average((predicted == y).all(axis=1), weights=weights))
    classes = estimator.classes_
    codes = label_codes(matched(y, classes), classes), label_codes(predicted, classes)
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


def _recode_labels(model: Estimator, coder: TargetCoder) -> None:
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
    if least == 1 or isinstance(train.features, Pairwise):
        return train
    _, codes, sizes = np.unique(train.y, return_inverse=True, return_counts=True)
    if sizes.min() >= least:
        return train
    repeats = -(-least // sizes[codes])
    rows = np.repeat(np.arange(len(codes)), repeats)
    weights = None if train.weights is None else (train.weights / repeats)[rows]
    part = train.part(rows)
    return replace(part, weights=weights, inner=train.inner if train.inner.independent else part.inner)
