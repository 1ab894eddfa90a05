"""A deployed model in a graph: one chain or a blend, then the output steps, the cut and the labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.data.column import Column
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.skew import SkewedTarget
from optuna_zoo.data.survival import SurvivalTarget
from optuna_zoo.data.target import NoTarget, TargetScaler, label_codes, positive_class
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.model.blend import Blend
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.answers import Answers
from optuna_zoo.model.export.estimators import written
from optuna_zoo.model.export.graph import Value, side_by_side
from optuna_zoo.model.export.inputs import Inputs
from optuna_zoo.model.export.preparation import prepared
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.output.calibration import Calibration
from optuna_zoo.model.output.shift import QuantileShift
from optuna_zoo.model.prepared import PreparedModel

_USE_A_PICKLE = "Ship it as a pickle."


def check_kind(model: Estimator) -> None:
    """Refuse a model that gives neither amounts nor one label a row."""
    if not isinstance(model, PreparedModel | Blend) or model.target.task in ("anomaly", "reduction"):
        raise CannotExport(f"a {type(model).__name__}, only classifiers and regressors", _USE_A_PICKLE)
    if isinstance(model.target, NoTarget):
        raise CannotExport("a classifier of several labels a row", "Fit one model for each label.")


def outputs(inputs: Inputs, model: Estimator) -> dict[str, Value]:
    """Return the prediction, as a matrix for amounts, and the probabilities if the model has them."""
    check_kind(model)
    before, answers = _answers(inputs, model)
    if not model.target.has_classes:
        return {"prediction": answers}
    has_shares, best = hasattr(model, "predict_proba"), before.best
    if model.threshold is not None:
        place = list(model.classes_).index(positive_class(model.classes_, model.pos_label_))
        scores = answers if has_shares else before.margins
        assert scores is not None
        best = best.like(place).where(scores.columns(place) >= model.threshold, 1 - place)
    return {"prediction": best.pick(labels(model.classes_))} | (
        {"probabilities": answers} if has_shares else {}
    )


def chains(model: Estimator) -> Iterator[Estimator]:
    """Yield the model, or each single model within a blend."""
    if isinstance(model, Blend):
        for member in model.estimators_:
            yield from chains(member)
    else:
        yield model


def labels(classes: np.ndarray) -> np.ndarray:
    """Return the classes as booleans, 64-bit numbers or strings."""
    kinds = {np.asarray(label).dtype.kind for label in classes}
    for allowed, dtype in (("b", bool), ("iu", np.int64), ("iuf", np.float64)):
        if kinds <= set(allowed):
            return classes.astype(dtype)
    return np.array([str(label) for label in classes], object)


def _answers(inputs: Inputs, model: Estimator) -> tuple[Answers, Value]:
    """Return what the model gives before its output steps, and what `model.answers` gives."""
    before = _blend(inputs, model) if isinstance(model, Blend) else _single(inputs, model)
    answers = before.amounts or before.shares
    assert answers is not None
    calibration = () if model.sharpening is None else (Calibration(*model.sharpening),)
    for step in (*calibration, *model.output_steps):
        if isinstance(step, Calibration):
            answers = ((answers + step.floor) ** step.power).shares()
        elif isinstance(step, QuantileShift):
            answers = answers + step.amount
        elif type(step).apply is not OutputStep.apply:
            raise CannotExport(f"the output step {type(step).__name__}", "Apply it to the file's answers.")
    return before, answers


def _blend(inputs: Inputs, model: Blend) -> Answers:
    parts = [_answers(inputs, each)[1] * w for each, w in zip(model.estimators_, model.weights, strict=True)]
    mean = sum(parts[1:], parts[0]) / sum(model.weights)
    if not model.target.has_classes:
        return Answers(amounts=mean)
    return Answers(shares=mean, margins=mean * 2 - 1)


def _single(inputs: Inputs, model: Estimator) -> Answers:
    features = model.features_
    if isinstance(features, TablePreparer):
        X, rows = prepared(inputs, features)
        answers = written(X, model.predictor_)
        for columns, thresholds in inputs.graph.thresholds:
            for i in np.unique(columns):
                if features.features_[i].own and i not in features.category_places_:
                    values = np.unique(thresholds[columns == i]) * features.scale_[i] + features.offset_[i]
                    rows.note(features.features_[i].place, values)
    elif isinstance(features, AsGiven) and (features.names_ or hasattr(model, "n_features_in_")):
        names = features.names_ or range(model.n_features_in_)
        X = side_by_side([inputs.of(Column(name, place, "number")) for place, name in enumerate(names)])
        answers = written(X, model.predictor_)
    else:
        raise CannotExport("a model that takes no table of columns", _USE_A_PICKLE)
    inputs.graph.thresholds.clear()
    if answers.amounts is not None:
        return Answers(amounts=_in_units(answers.amounts, model.target_))
    return _for_every_class(answers, model.target_.classes_, model.classes_)


def _in_units(amounts: Value, target: Any) -> Value:
    if isinstance(target, AdjustedTarget):
        amounts = amounts if target.output is None else amounts.columns([target.output])
        return _in_units(amounts, target.target_).maximum(target.lowest_)
    if isinstance(target, SurvivalTarget):
        logs = amounts.log() if target.exponentiates_ else amounts
        return -(logs + np.log(target.unit_)) if target.predicts_time_ else logs
    if not isinstance(target, TargetScaler):
        return amounts  # A ranker's scores have no unit.
    amounts = amounts.rescaled(target.scale_, target.offset_)
    if not isinstance(target, SkewedTarget):
        return amounts
    curved = amounts.minimum(target.highest_)
    return curved.maximum(0) ** 2 if target.curve == "sqrt" else (curved.exp() - target.shift_).maximum(0)


def _for_every_class(answers: Answers, seen: np.ndarray, classes: np.ndarray) -> Answers:
    """Add shares where the estimator has none, and columns for the classes that its rows lacked."""
    votes, margins = answers.votes or answers.shares or answers.margins, answers.margins
    assert votes is not None
    shares = answers.shares or (margins.softmax() if margins else votes)
    if len(seen) == len(classes):
        return replace(answers, shares=shares, votes=votes)
    flags = np.eye(len(classes))[label_codes(seen, classes)]
    return Answers(shares=shares @ flags, votes=answers.best.pick(flags))
