"""Fits a model on prepared rows, so that any split inside it keeps groups and copies together."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.splits import Split
from optuna_zoo.estimators.common.protocol import fresh, is_estimator, parts_of
from optuna_zoo.estimators.common.requests import needs_routing, requested_weights, splits_by_groups
from optuna_zoo.model.fitting.booster_settings import restate_for_boosters

CALIBRATION_FOLDS = 3
_USUAL_FOLDS = 5  # What scikit-learn makes of `cv=None`.


def fit_arguments(model: Estimator, train: Prepared) -> Params:
    """The keywords of `model.fit`: weights, the user's fit parameters, and the rows' groups, time and gap."""
    arguments: Params = {**requested_weights(model, train.weights), **train.fit_params}
    if train.inner.groups is not None and any(map(splits_by_groups, parts_of(model))):
        arguments["groups"] = train.inner.groups
    ties: Params = {"groups": train.inner.groups, "time": train.inner.order}
    if train.inner.clock is not None:
        ties |= {"time": train.inner.clock, "gap": 1}
    for prefix, part in _parts(model):
        if getattr(type(part), "splits_inside", False) and has_fit_parameter(part, "time"):
            arguments |= {prefix + name: codes for name, codes in ties.items() if codes is not None}
    return arguments


def fit_plainly(model: Estimator, train: Prepared) -> None:
    """Fit `model`. A part that draws its own folds, as a stack does, gets folds that keep groups whole."""
    parts = () if train.inner.independent else _parts(model)
    counts = [(part, part.cv) for _, part in parts if _draws_folds(part)]
    for part, count in counts:
        folds = train.inner.partition(len(train.y), count or _USUAL_FOLDS)
        if len(folds) > 1 and (not is_classifier(model) or _keep_every_class(folds, train.y)):
            part.set_params(cv=folds)
    restate_for_boosters(model, train)
    arguments = fit_arguments(model, train)
    with config_context(enable_metadata_routing=bool(arguments) and needs_routing(model)):
        model.fit(train.X, train.y, **arguments)
    for part, count in counts:
        part.set_params(cv=count)


def fit_calibrated(model: Estimator, train: Prepared) -> CalibratedClassifierCV:
    """Return `model` with Platt scaling. The result holds one copy of it, fitted on all rows."""
    folds = train.inner.folds(len(train.y), CALIBRATION_FOLDS)
    forward = train.inner.order is not None
    if forward:
        folds = folds[-1:]
    held_classes = len(np.unique(train.y[folds[0][1]])) if folds else 0
    if train.inner.independent or not _keep_every_class(folds, train.y) or (forward and held_classes < 2):
        folds, forward = StratifiedKFold(CALIBRATION_FOLDS, shuffle=True, random_state=0), False
    calibrated = CalibratedClassifierCV(model, cv=folds, ensemble=forward)
    arguments = fit_arguments(model, train)
    is_routed = bool(arguments) and needs_routing(model)
    with config_context(enable_metadata_routing=is_routed):
        calibrated.fit(
            train.X, train.y, **({} if is_routed else {"sample_weight": train.weights}) | arguments
        )
    if forward:  # The scale came from a model that had not seen the latest rows.
        fit_plainly(whole := fresh(model), train)
        calibrated.calibrated_classifiers_[0].estimator = whole
    return calibrated.set_params(cv=CALIBRATION_FOLDS)


def _keep_every_class(folds: list[Split], y: np.ndarray) -> bool:
    return bool(folds) and all(len(np.unique(y[train])) == len(np.unique(y)) for train, _ in folds)


def _draws_folds(part: Estimator) -> bool:
    own = getattr(type(part), "splits_inside", False)
    # Before scikit-learn 1.9, a TargetEncoder takes only a number.
    return (
        isinstance(part.get_params(deep=False).get("cv", ""), Integral | None)
        and not own
        and not isinstance(part, TargetEncoder)
    )


def _parts(model: Estimator, prefix: str = "") -> Iterator[tuple[str, Estimator]]:
    """The model, or a pipeline's steps for as long as they get the same rows, with their prefixes."""
    if not isinstance(model, Pipeline):
        yield prefix, model
        return
    for name, step in model.steps:
        if hasattr(step, "fit_resample"):
            return
        if is_estimator(step):
            yield from _parts(step, f"{prefix}{name}__")
