"""Models that compare a row with stored ones: kernel machines and nearest neighbours."""

from itertools import combinations

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.estimators.kernels.kernel_ridge import SMOOTHING
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.answers import Answers, for_each_class
from optuna_zoo.model.export.converted import converted
from optuna_zoo.model.export.graph import Value, nearest

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}


def _squared_distances(X: Value, points: np.ndarray) -> Value:
    return X @ (-2 * points.T) + (points**2).sum(axis=1) + (X * X).sum()


def svm(X: Value, model: Estimator) -> Answers:
    if model.kernel not in ("linear", "rbf", "poly", "sigmoid"):
        raise CannotExport(f"the kernel {model.kernel!r}", "Choose 'rbf', 'linear', 'poly' or 'sigmoid'.")
    if hasattr(model, "predict_proba"):
        return converted(X, model)
    vectors, gamma = model.support_vectors_, model._gamma  # Only this holds what "scale" came to.
    n_classes = len(model.classes_) if is_classifier(model) else 0
    coef = _pair_coefficients(model) if n_classes > 2 else model.dual_coef_.T
    if model.kernel == "linear" or not len(vectors):
        values = X @ (vectors.T @ coef)
    elif model.kernel == "rbf":
        values = (_squared_distances(X, vectors) * -gamma).exp() @ coef
    else:
        products = X @ (gamma * vectors.T) + model.coef0
        values = (products**model.degree if model.kernel == "poly" else products.tanh()) @ coef
    values = values + model.intercept_
    if n_classes <= 2:
        return Answers(margins=for_each_class(values, 2)) if n_classes else Answers(amounts=values)
    first, second = np.eye(n_classes)[np.array(list(combinations(range(n_classes), 2))).T]
    votes = (values > 0).astype(np.float64) @ (first - second) + second.sum(axis=0)
    leads = values @ (first - second)
    margins = votes + leads / ((abs(leads) + 1) * 3)
    return Answers(margins=margins, votes=margins if model.break_ties else votes)


def _pair_coefficients(model: Estimator) -> np.ndarray:
    """Return a column for each pair of classes, from the packed form of libsvm."""
    owners = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    pairs, packed = combinations(range(len(model.classes_)), 2), model.dual_coef_
    return np.column_stack([packed[b - 1] * (owners == a) + packed[a] * (owners == b) for a, b in pairs])


def laplace_kernel(X: Value, model: Estimator) -> Answers:
    centred, projection = X - model.mean_, model.projection_
    projected = centred * projection if projection.ndim == 1 else centred @ projection
    squares = abs(_squared_distances(projected, model.landmarks_) + SMOOTHING)
    powers = squares.sqrt() if model.exponent == 1 else squares ** (model.exponent / 2)
    outputs = (-powers).exp() @ model.dual_coef_ + model.intercept_
    if not is_classifier(model):
        return Answers(amounts=outputs)
    slope, shift, width = model.link_
    scaled = (outputs - shift) / width
    arcsinh = (scaled + (scaled * scaled + 1).sqrt()).log()  # Runtimes have Asinh only for 32 bits.
    return Answers(shares=(arcsinh * slope).softmax())


def landmark_svm(X: Value, model: Estimator) -> Answers:
    centre = model.landmarks_.mean(axis=0)
    return _expanded((_squared_distances(X - centre, model.landmarks_ - centre) * -model.gamma_).exp(), model)


def polynomial(X: Value, model: Estimator) -> Answers:
    scaled, features = (X - model.offset_) / model.scale_, X.like(1)
    for factor in range(max(map(len, model.terms_))):
        has_it = X.graph.constant([len(term) > factor for term in model.terms_])
        columns = [term[min(factor, len(term) - 1)] for term in model.terms_]
        features = features * scaled.columns(columns).where(has_it, 1)
    return _expanded(features, model)


def _expanded(features: Value, model: Estimator) -> Answers:
    values = features @ model.weights_ + model.bias_
    if is_classifier(model):
        return Answers(margins=for_each_class(values, len(model.classes_)))
    return Answers(amounts=values)


def neighbours(X: Value, model: Estimator) -> Answers:
    """scikit-learn has no public view of the stored rows."""
    metric, options = model.effective_metric_, model.effective_metric_params_
    power = options.get("p") if metric == "minkowski" else _POWERS.get(metric)
    if power is None or options.get("w") is not None or callable(model.weights):
        raise CannotExport(
            f"neighbours with metric={model.metric!r} and weights={model.weights!r}",
            "Choose a Minkowski distance, and 'uniform' or 'distance'.",
        )
    k, y = model.n_neighbors, model._y
    distances, places = nearest(X, np.asarray(model._fit_X, np.float64), k, power)
    values = np.eye(len(model.classes_))[y] if is_classifier(model) else y.reshape(len(y), -1)
    picked = places.pick(values.astype(np.float64))
    if model.weights == "distance":
        weights = (1 / distances.maximum(1e-100)).shares()  # A stored row that is met exactly decides alone.
        means = (picked * weights.reshape(0, k, 1)).sum(keepdims=False)
    else:
        means = picked.sum(keepdims=False) / k
    return Answers(shares=means) if is_classifier(model) else Answers(amounts=means)
