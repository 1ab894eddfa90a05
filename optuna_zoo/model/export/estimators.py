"""Which function writes an estimator, and the estimators that are made of others."""

from collections.abc import Callable

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.model.export import CannotExport, boosters, kernels, linear, networks, trees
from optuna_zoo.model.export.answers import Answers, with_complement
from optuna_zoo.model.export.converted import converted
from optuna_zoo.model.export.graph import Value, joined

Writer = Callable[[Value, Estimator], Answers]


def writer_of(model: Estimator) -> Writer | None:
    """A subclass is written as its parent is. The check of the file refuses one that answers otherwise."""
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).__mro__)
    return next((_WRITERS[name] for name in names if name in _WRITERS), None)


def written(X: Value, model: Estimator) -> Answers:
    return (writer_of(model) or converted)(X, model)


def _calibrated(X: Value, model: Estimator) -> Answers:
    if model.method != "sigmoid":
        return converted(X, model)
    members = []
    for member in model.calibrated_classifiers_:
        inner = written(X, member.estimator)
        scores = inner.margins if hasattr(member.estimator, "decision_function") else inner.shares
        if scores is None:
            return converted(X, model)
        slopes, shifts = -np.array([(each.a_, each.b_) for each in member.calibrators]).T
        if len(model.classes_) == 2:
            members.append(with_complement((scores.columns([1]) * slopes + shifts).sigmoid()))
        else:
            members.append((scores * slopes + shifts).sigmoid().shares())
    return Answers(shares=sum(members[1:], members[0]) / len(members))


def _bagging(X: Value, model: Estimator) -> Answers:
    parts = []
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        answers = written(X.columns(columns), member)
        part = answers.amounts
        if is_classifier(model):
            flags = np.eye(len(model.classes_))[member.classes_.astype(int)]
            part = answers.best.pick(flags) if answers.shares is None else answers.shares @ flags
        assert part is not None
        parts.append(part)
    mean = sum(parts[1:], parts[0]) / len(parts)
    return Answers(shares=mean) if is_classifier(model) else Answers(amounts=mean)


def _adaboost(X: Value, model: Estimator) -> Answers:
    members = [written(X, member) for member in model.estimators_]
    weights = model.estimator_weights_[: len(members)]
    if not is_classifier(model):
        return Answers(amounts=_weighted_median(joined([m.amounts for m in members if m.amounts]), weights))
    n_classes = len(model.classes_)
    votes = np.where(np.eye(n_classes), 1, -1 / (n_classes - 1)) / model.estimator_weights_.sum()
    parts = [member.best.pick(votes) * weight for member, weight in zip(members, weights, strict=True)]
    margins = sum(parts[1:], parts[0])
    shares = (margins / (n_classes - 1)).softmax()
    return Answers(shares=shares, margins=margins * 2 if n_classes == 2 else margins)


def _weighted_median(values: Value, weights: np.ndarray) -> Value:
    graph, size = values.graph, values.graph.constant([len(weights)], np.int64)
    ordered, places = graph.ops("TopK", [values, size], [np.float64, np.int64], largest=0)
    reached = graph.op("CumSum", places.pick(weights), size.like(1)) >= weights.sum() / 2
    return graph.op("GatherElements", ordered, reached.astype(np.int32).argmax().reshape(-1, 1), axis=1)


def _constant(X: Value, model: Estimator) -> Answers:
    """The model of a fold that held one class."""
    if model.strategy != "prior":
        raise CannotExport(f"DummyClassifier(strategy={model.strategy!r})", "Choose another model.")
    return Answers(shares=X.columns([0]).isnan().astype(np.float64) * 0 + model.class_prior_)


def _pair(name: str) -> str:
    return f"{name}Classifier {name}Regressor"


_LINEAR = (
    "LinearRegression Ridge RidgeCV ElasticNet ElasticNetCV LassoCV HuberRegressor QuantileRegressor "
    "LinearSVR SGDRegressor LogisticRegression RidgeClassifier LinearSVC SGDClassifier"
)
_WRITERS: dict[str, Writer] = {
    f"{library}.{name}": writer
    for library, names, writer in (
        ("lightgbm", "LGBMModel", boosters.lightgbm),
        ("xgboost", "XGBModel", boosters.xgboost),
        ("catboost", "CatBoost", boosters.catboost),
        ("optuna_zoo", "FirstRounds", boosters.first_rounds),
        ("optuna_zoo", "NeuralNet", networks.neural_net),
        ("optuna_zoo", _pair("LaplaceKernel"), kernels.laplace_kernel),
        ("optuna_zoo", "LandmarkSVC LandmarkSVR", kernels.landmark_svm),
        ("optuna_zoo", _pair("Polynomial"), kernels.polynomial),
        ("optuna_zoo", "DiscriminantClassifier", linear.discriminant),
        ("optuna_zoo", "ClassMeansClassifier", linear.class_means),
        ("optuna_zoo", "CoxRegression", linear.linear),
        ("sklearn", _LINEAR, linear.linear),
        ("sklearn", "TweedieRegressor PoissonRegressor GammaRegressor", linear.generalised),
        ("sklearn", " ".join(map(_pair, ("DecisionTree", "RandomForest", "ExtraTrees"))), trees.forest),
        ("sklearn", _pair("GradientBoosting"), trees.gradient_boosting),
        ("sklearn", _pair("HistGradientBoosting"), trees.hist_gradient_boosting),
        ("sklearn", _pair("Bagging"), _bagging),
        ("sklearn", _pair("AdaBoost"), _adaboost),
        ("sklearn", "SVC NuSVC SVR NuSVR", kernels.svm),
        ("sklearn", _pair("KNeighbors"), kernels.neighbours),
        ("sklearn", _pair("MLP"), networks.mlp),
        ("sklearn", "CalibratedClassifierCV", _calibrated),
        ("sklearn", "FrozenEstimator", lambda X, model: written(X, model.estimator)),
        ("sklearn", "DummyClassifier", _constant),
    )
    for name in names.split()
}
