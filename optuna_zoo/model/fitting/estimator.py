"""Fits the estimator of a `PreparedModel` on rows that are prepared already."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from optuna_zoo._types import Estimator, TargetCoder
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.table import copied, take
from optuna_zoo.estimators.common.protocol import fresh, last_step
from optuna_zoo.model.fitting.chunked import fit_in_chunks
from optuna_zoo.model.fitting.column_settings import follow_columns
from optuna_zoo.model.fitting.inner_splits import CALIBRATION_FOLDS, fit_calibrated, fit_plainly
from optuna_zoo.model.fitting.orderings import fit_ordering, is_ordering, target_for
from optuna_zoo.model.output.links import probability_link

if TYPE_CHECKING:
    from optuna_zoo.model.prepared import Fit, PreparedModel


@config_context(enable_metadata_routing=False)  # Weights always go to the model.
def fit_estimator(chain: "PreparedModel", train: Prepared, fit: "Fit | None", copy: bool) -> None:
    """Set `model_`, `predictor_` and `link_`, and suit `target_` to the model's output."""
    model = chain.model_ = chain.predictor_ = fresh(chain.model)
    train, has_classes = follow_columns(model, train), train.target.has_classes
    if has_classes:
        _recode_labels(model, train.target)
        train = _with_class_rows(train, CALIBRATION_FOLDS if chain.calibrate else chain.min_class_rows)
    train = replace(train, X=copied(train.X) if copy else train.X, y=train.y.copy())
    if has_classes and len(train.target.classes_) == 1:
        chain.model_ = chain.predictor_ = DummyClassifier().fit(train.X, train.y)
    elif fit is not None:
        fit(model, train)
    elif isinstance(train.X, Rows) and chain.calibrate:
        chain.predictor_ = _fit_calibrated_in_chunks(model, train)
    elif isinstance(train.X, Rows):
        fit_in_chunks(model, train, np.unique(train.y) if has_classes else None)
    elif chain.calibrate:
        chain.predictor_ = fit_calibrated(model, train)
        chain.model_ = chain.predictor_.calibrated_classifiers_[0].estimator
    elif is_ordering(train):
        fit_ordering(model, train)
    else:
        fit_plainly(model, train)
    chain.target_ = target_for(model, train.target)
    chain.link_ = probability_link(last_step(chain.model_))


def _fit_calibrated_in_chunks(model: Estimator, train: Prepared) -> CalibratedClassifierCV:
    size, most = len(train.y), cast(Rows, train.X).chunk_rows
    held = train.inner.hold_out(size, min(most / size, 0.1))[:most]
    fit_in_chunks(model, train.part(train.inner.rest(size, held)), np.unique(train.y))
    X, everything = train.features.transform(train.X[held]), [(np.arange(len(held)),) * 2]
    calibrated = CalibratedClassifierCV(FrozenEstimator(model), cv=everything)
    return calibrated.fit(X, train.y[held], sample_weight=take(train.weights, held))


def _recode_labels(model: Estimator, coder: TargetCoder) -> None:
    """Restate the parameters that name the user's labels, so that they name the labels' codes."""
    if not coder.active_:
        return
    for name, weights in model.get_params().items():
        own = name.rpartition("__")[2]
        if own == "unlabeled" and coder.allows_gaps:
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
