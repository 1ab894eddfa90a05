"""Linear models and discriminant analysis."""

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.model.export.answers import Answers, for_each_class, from_logits, with_complement
from optuna_zoo.model.export.graph import Value


def _values(X: Value, model: Estimator) -> Value:
    return X @ np.atleast_2d(model.coef_).T + getattr(model, "intercept_", 0.0)


def linear(X: Value, model: Estimator) -> Answers:
    values = _values(X, model)
    if not is_classifier(model):
        return Answers(amounts=values)
    n_classes, loss = len(model.classes_), getattr(model, "loss", None)
    margins = for_each_class(values, n_classes)
    if not hasattr(model, "predict_proba"):
        return Answers(margins=margins)
    if loss == "modified_huber":
        shares = (values.maximum(-1).minimum(1) + 1) / 2
        shares = with_complement(shares) if n_classes == 2 else shares.where(shares.sum() > 0, 1).shares()
        return Answers(shares=shares, margins=margins, votes=margins)
    scheme = getattr(model, "multi_class", None)
    if scheme == "multinomial":
        return Answers(shares=margins.softmax(), margins=margins)
    each_alone = loss == "log_loss" or scheme == "ovr" or getattr(model, "solver", None) == "liblinear"
    return Answers(shares=from_logits(values, n_classes, each_alone), margins=margins, votes=margins)


def generalised(X: Value, model: Estimator) -> Answers:
    link, values = getattr(model, "link", "log"), _values(X, model)
    return Answers(amounts=values.exp() if link == "log" or (link == "auto" and model.power > 0) else values)


def class_means(X: Value, model: Estimator) -> Answers:
    return Answers(shares=_values(X, model).softmax())


def discriminant(X: Value, model: Estimator) -> Answers:
    whitening, means, freedom = model.whitening_, model.means_ - model.means_[0], model.degrees_of_freedom_
    count, _, rank = whitening.shape
    whitened = ((X - model.means_[0]) @ np.hstack(list(whitening))).reshape(0, count, rank)
    offsets = whitened - (means[:, None] @ whitening)[:, 0]
    distances = (offsets * offsets).sum(2, keepdims=False)
    if freedom < np.inf:
        distances = (distances / freedom + 1).log() * (freedom + rank)
    logits = (distances * -0.5 + model.log_scales_) / model.temperature_ + np.log(model.priors_)
    return Answers(shares=logits.softmax())
