"""`compare`: whether one fitted model scores better than another, beyond the noise of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._text import number, some
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.dataset import Dataset, as_target, split_target
from optuna_zoo.data.gaps import AnomalyCoder
from optuna_zoo.data.relevance import DEFAULT_SCORE, Relevance
from optuna_zoo.data.survival import SurvivalTarget
from optuna_zoo.data.table import indexable
from optuna_zoo.data.target import (
    TaskName,
    as_numbers,
    distinct_labels,
    label_codes,
    matched,
    ordinary_labels,
    positive_class,
)
from optuna_zoo.scoring.orderings import CONCORDANCE, RankingScoring, query_row_score, survival_scoring
from optuna_zoo.scoring.paired import RowScore, paired_bootstrap, row_score
from optuna_zoo.scoring.scorer import Scoring, task_of_scoring
from optuna_zoo.search.estimator import ZooSearchCV


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. `print` it for a sentence.

    Attributes:
        difference: The score of `a` less that of `b`. Above zero, `a` is better.
        low: The lower end of the difference's 95% interval.
        high: Its upper end.
        scores: The scores of `a` and of `b`.
        scoring: The score's name.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> a, b = (oz.tune("ridge", X[:n], y[:n], n_trials=1, random_state=0, verbose=0) for n in (300, 30))
        >>> found = oz.compare(a, b, X[300:], y[300:])
        >>> found.low < found.difference < found.high
        True
    """

    difference: float
    low: float
    high: float
    scores: tuple[float, float]
    scoring: str

    def __str__(self) -> str:
        verdict = "a is better" if self.low > 0 else "b is better" if self.high < 0 else "Within noise"
        a, b = (number(score, 4) for score in self.scores)
        difference, low, high = (number(value, 3) for value in (self.difference, self.low, self.high))
        return (
            f"{verdict}: {self.scoring} is {a} for a and {b} for b.\n"
            f"The difference is {difference}, with a 95% interval from {low} to {high}."
        )


def compare(
    a: Any,
    b: Any,
    X: Any,
    y: Any,
    scoring: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Comparison:
    """Score two fitted models on the same rows, and give their difference with a 95% interval.

    The interval comes from a bootstrap that is paired by row. Copies of a row are drawn together.

    Args:
        a: A fitted search, or a fitted model that follows scikit-learn's conventions.
        b: Another.
        X: Rows that neither was fitted on.
        y: Their target, or the name of its column in `X`.
        scoring: A scorer or its name. The default is what `score` measures: the `scoring` that a search was
            given, or else accuracy, R² or the task's default.
        sample_weight: A weight for each row.
        groups: The rows of one group are drawn together. For rankers, they are the queries.
        time: A column's name, or a value a row. Rows are then drawn in unbroken stretches of time.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.dummy import DummyRegressor
        >>> from sklearn.linear_model import LinearRegression
        >>> X, y = load_diabetes(return_X_y=True)
        >>> a, b = (model.fit(X[:300], y[:300]) for model in (LinearRegression(), DummyRegressor()))
        >>> oz.compare(a, b, X[300:], y[300:], scoring="neg_root_mean_squared_error").low > 0
        True
    """
    if (task := _task_of(a, "a")) != (other := _task_of(b, "b")) and task and other:
        raise ValueError(f"a is for {task} and b for {other}, so they have no score in common.")
    X, y = split_target(indexable(X), y)
    data = Dataset.check(X, as_target(y, X), groups, sample_weight, time).with_copies(None)
    searches = [each._findings for each in (a, b) if isinstance(each, ZooSearchCV)]
    given = next((each.scoring for each in searches if each.scoring_is_given), None)
    task = task or other or task_of_scoring(scoring)
    shared = given if scoring is None and given else _scoring(scoring, task, (a, b), data.y)
    first, second = (_row_score(shared, model, data) for model in (a, b))
    difference, low, high = paired_bootstrap(first, second, len(data.y), data.inner)
    rows = np.arange(len(data.y))
    if np.isnan(difference):
        raise ValueError(f"{shared.name} is undefined on these rows. Check that y holds every class.")
    return Comparison(difference, low, high, (first(rows), second(rows)), shared.name)


def _task_of(model: Estimator, name: str) -> TaskName | None:
    if not hasattr(model, "__sklearn_tags__") or not hasattr(model, "predict"):
        raise TypeError(
            f"{name} must be a fitted search or a scikit-learn model that predicts, not a "
            f"{type(model).__name__}. Wrap any other model in a subclass of sklearn.base.BaseEstimator."
        )
    if isinstance(model, ZooSearchCV):
        check_is_fitted(model, "best_params_")
    if is_outlier_detector(model):
        return "anomaly"
    target = getattr(getattr(model, "best_estimator_", model), "target", None)
    if isinstance(target, Relevance | SurvivalTarget):
        return "ranking" if isinstance(target, Relevance) else "survival"
    return "classification" if is_classifier(model) else "regression" if is_regressor(model) else None


def _scoring(scoring: Any, task: TaskName | None, models: tuple[Any, Any], y: np.ndarray) -> Scoring:
    deployed = [each.best_estimator_ if isinstance(each, ZooSearchCV) else each for each in models]
    if task == "anomaly" and scoring in (None, "roc_auc"):
        coder = next((clone(each.target_) for each in deployed if hasattr(each, "rule_")), AnomalyCoder())
        coder.fit_transform(y)

        def roc_auc(model: Estimator, X: Table, y: np.ndarray, sample_weight: Any = None) -> float:
            return roc_auc_score(coder.transform(y), -model.score_samples(X), sample_weight=sample_weight)

        return Scoring.own("roc_auc", roc_auc)
    if task == "ranking":
        return RankingScoring(DEFAULT_SCORE if scoring is None else scoring, is_replaced=False)
    if task == "survival":
        return survival_scoring(CONCORDANCE if scoring is None else scoring)
    if scoring is None and task is None:
        raise ValueError("Neither model says whether it is a classifier or a regressor. Pass scoring.")
    if scoring is None:
        scoring = "r2" if task == "regression" else "accuracy"
    if task != "classification" or y.ndim > 1:
        return Scoring(scoring, task_of_scoring(scoring) if task == "anomaly" else task, None)
    classes, others = (np.asarray(each.classes_) for each in deployed)
    if not np.array_equal(label_codes(matched(others, classes), classes), np.arange(len(classes))):
        raise ValueError(f"a has the classes {some(classes.tolist())}, but b has {some(others.tolist())}.")
    coded = classes if ordinary_labels(classes) else np.arange(len(classes))
    if len(classes) != 2:
        return Scoring(scoring, task, coded)
    stated = next((each.pos_label_ for each in deployed if hasattr(each, "pos_label_")), None)
    labels = matched(y, classes)
    positive = positive_class(labels if len(distinct_labels(labels)) == 2 else classes, stated)
    return Scoring(scoring, task, coded, positive=coded[classes.tolist().index(positive)])


def _row_score(scoring: Scoring, model: Estimator, data: Dataset) -> RowScore:
    y = data.y
    if isinstance(scoring, RankingScoring):
        return query_row_score(scoring, model, data)
    if is_classifier(model) and y.ndim == 1:
        y = matched(y, np.asarray(model.classes_))
    elif is_regressor(model):
        y = as_numbers(y)
    return row_score(scoring, model, data.X, y, data.weights)
