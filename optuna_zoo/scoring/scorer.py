"""The scorer: which one, whether it suits the task, and how it copes with folds that lack a class."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn import metrics

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import did_you_mean
from optuna_zoo.data.target import TaskName, label_codes, ordinary_labels
from optuna_zoo.estimators.replay import Replay
from optuna_zoo.scoring.formulas import FORMULAS
from optuna_zoo.space.labels import describe

Scorer = Callable[..., float]
_REGRESSION_METRIC = re.compile(r"r2_|explained_variance|error|deviance|pinball|tweedie")
_UNMOVED_BY_CLASS_WEIGHTS = ("accuracy", "neg_log_loss", "neg_brier_score")


def get_scorer(scoring: Any) -> Scorer:
    if isinstance(scoring, str):
        names = metrics.get_scorer_names()
        if scoring not in names:
            spelled = {
                "rmse": "root_mean_squared_error",
                "mse": "mean_squared_error",
                "mae": "mean_absolute_error",
                "auc": "roc_auc",
            }
            raise ValueError(
                f"Unknown scoring {scoring!r}. {did_you_mean(spelled.get(scoring.lower(), scoring), names)}"
            )
        return metrics.get_scorer(scoring)
    if not callable(scoring):
        raise TypeError(f"scoring must be a scorer's name, a scorer or a list of these, not {scoring!r}.")
    if inspect.isfunction(scoring) and next(iter(inspect.signature(scoring).parameters), "") in (
        "y_true",
        "y1",
        "labels_true",
    ):
        raise ValueError(
            f"scoring={scoring.__name__} is a metric, not a scorer. Wrap it: "
            f"sklearn.metrics.make_scorer({scoring.__name__}, greater_is_better=...)."
        )
    return scoring


def _stock_metric(scorer: Scorer) -> str | None:
    """The name of the scikit-learn metric inside a scorer. Only the scorer's `repr` makes it public."""
    match = re.match(r"make_scorer\((\w+)", repr(scorer))
    return match[1] if match and (hasattr(metrics, match[1]) or "likelihood_ratio" in match[1]) else None


def _response_methods(scorer: Scorer) -> list[str]:
    made = repr(scorer).startswith("make_scorer(")
    return re.findall(r"'(predict|predict_proba|decision_function)'", repr(scorer)) if made else []


def needs_probabilities(scorer: Scorer) -> bool:
    return _response_methods(scorer) == ["predict_proba"]


def task_of_scoring(scoring: Any) -> TaskName | None:
    metric = None if scoring is None else _stock_metric(get_scorer(scoring))
    return None if metric is None else "regression" if _REGRESSION_METRIC.search(metric) else "classification"


def takes_weights(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


@dataclass(frozen=True)
class Answers:
    """What a model said about some rows, through the method that the scorer asks for."""

    output: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None


class Scoring:
    """A scorer checked against the task.

    Attributes:
        mode: "plain" calls the scorer on each fold. When some fold lacks a class and the scorer minds,
            "padded" adds a row of weight zero for each class. Where the score is undefined all the same,
            as ROC AUC is, "pooled" scores the predictions of all folds together.
        is_stock: It is one of scikit-learn's metrics, which looks only at a model's answers.
        is_trusted: It is that, or one of ours, and so will not hang.
        ranks: It never asks for `predict`, so a detector needs no threshold.
    """

    def __init__(
        self, scoring: Any, task: TaskName | None, classes: np.ndarray | None, name: str = ""
    ) -> None:
        self.scorer, self.classes = get_scorer(scoring), classes
        self.is_stock = self.is_trusted = _stock_metric(self.scorer) is not None
        made = re.match(r"make_scorer\(([\w<>]+)", repr(self.scorer))
        self.name = name or (
            scoring if isinstance(scoring, str) else made[1] if made else describe(scoring)[:60]
        )
        self.is_named = isinstance(scoring, str)
        self._formula = FORMULAS.get(scoring) if self.is_named else None
        self._methods = _response_methods(self.scorer)
        self.needs_probabilities = needs_probabilities(self.scorer)
        self.ranks = self.is_stock and "predict" not in self._methods
        self.rewards_class_weights = self.name not in _UNMOVED_BY_CLASS_WEIGHTS
        self.mode: Literal["plain", "padded", "pooled"] = "plain"
        if (implied := task_of_scoring(scoring)) not in (None, task):
            example = "accuracy" if task == "classification" else "neg_root_mean_squared_error"
            raise ValueError(
                f"scoring={self.name!r} is for {implied}, but the task is {task}. "
                f"Use a scorer such as {example!r}, or change the model or the task."
            )

    @classmethod
    def own(cls, name: str, scorer: Scorer) -> "Scoring":
        scoring = cls(scorer, None, None, name)
        scoring.is_trusted = scoring.ranks = True
        return scoring

    def rehearse(
        self, y: np.ndarray, weights: np.ndarray | None, validation_rows: Sequence[np.ndarray]
    ) -> None:
        """Score made-up answers, to fail before the first trial and to choose `mode`."""
        if weights is not None and not takes_weights(self.scorer):
            raise ValueError(f"The scorer {self.name} takes no sample_weight. Add that argument to it.")
        if weights is not None and not all(weights[rows].any() for rows in validation_rows):
            raise ValueError(
                "sample_weight is zero in all validation rows of a fold. Drop the rows of weight zero."
            )
        if not self.is_stock:
            return
        method = self._methods[-1]

        def problem(rows: np.ndarray, score: Callable[[str, Answers], float]) -> str | None:
            answers = Answers(
                self._made_up(method, y[rows]), y[rows], None if weights is None else weights[rows]
            )
            try:
                with no_warnings():
                    return "it is undefined on these rows" if np.isnan(score(method, answers)) else None
            except (TypeError, ValueError) as error:
                return str(error)

        if cause := problem(np.arange(len(y)), self._replay):
            raise ValueError(f"scoring={self.name!r} does not suit this target: {cause}. {self._advice()}")
        if not any(problem(rows, self._replay) for rows in validation_rows):
            return
        if self.classes is not None and not any(problem(rows, self._padded) for rows in validation_rows):
            self.mode = "padded"
        elif cause := problem(np.concatenate(validation_rows), self._among_present):
            raise ValueError(
                f"scoring={self.name!r} cannot be computed on the validation rows: {cause}. "
                "Use another scorer, or a cv that validates on every class."
            )
        else:
            self.mode = "pooled"

    def _advice(self) -> str:
        if self.classes is None:
            return "Choose another scorer."
        if len(self.classes) > 2:
            return "With several classes, use a scorer such as 'f1_macro' or 'roc_auc_ovr'."
        return f"To name the positive class, use make_scorer(metric, pos_label={self.classes.tolist()[1]!r})."

    def _made_up(self, method: str, y: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return np.full(y.shape, y.mean(axis=0))
        if method == "predict":
            return y
        k = len(self.classes)
        probabilities = (np.eye(k)[label_codes(y, self.classes)] + 1) / (k + 1)
        return probabilities[:, 1] if method == "decision_function" and k == 2 else probabilities

    def score(self, estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        """One fold's score."""
        if self._formula is not None and (score := self._formula(estimator, X, y, weights)) is not None:
            return score
        if self.mode == "padded":
            return self._padded(*self.ask(estimator, X, y, weights))
        return self._plain(estimator, X, y, weights)

    def score_new_rows(self, estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        """The score on rows that were not rehearsed. `estimator` and `y` have the user's own labels."""
        if not self.is_stock or self.classes is None:
            return self._plain(estimator, X, y, weights)
        method, answers = self.ask(estimator, X, y, weights)
        if not ordinary_labels(own := estimator.classes_):
            output = label_codes(answers.output, own) if method == "predict" else answers.output
            answers = Answers(output, label_codes(y, own), weights)
        if method == "predict" or np.isin(self.classes, answers.y).all():
            return self._replay(method, answers)
        ranks = "auc" in self.name or "precision" in self.name
        return (self._among_present if ranks else self._padded)(method, answers)

    def _plain(self, estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        return float(self.scorer(estimator, X, y, **({} if weights is None else {"sample_weight": weights})))

    def ask(self, estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> tuple[str, Answers]:
        method = next((m for m in self._methods if hasattr(estimator, m)), self._methods[0])
        return method, Answers(getattr(estimator, method)(X), y, weights)

    def pool(self, asked: Sequence[tuple[str, Answers]]) -> float:
        parts = [answers for _, answers in asked]
        weights = [part.weights for part in parts if part.weights is not None]
        output, y = (
            np.concatenate([part.output for part in parts]),
            np.concatenate([part.y for part in parts]),
        )
        return self._among_present(
            asked[0][0], Answers(output, y, np.concatenate(weights) if weights else None)
        )

    def _replay(self, method: str, answers: Answers, classes: np.ndarray | None = None) -> float:
        estimator = Replay({method: answers.output}, self.classes if classes is None else classes)
        return self._plain(estimator, None, answers.y, answers.weights)

    def _padded(self, method: str, answers: Answers) -> float:
        assert self.classes is not None
        weights = np.ones(len(answers.y)) if answers.weights is None else answers.weights
        output = np.concatenate([answers.output, np.repeat(answers.output[:1], len(self.classes), axis=0)])
        y = np.concatenate([answers.y, self.classes])
        return self._replay(method, Answers(output, y, np.pad(weights, (0, len(self.classes)))))

    def _among_present(self, method: str, answers: Answers) -> float:
        """Leaves out the probabilities of classes that none of the rows has."""
        if self.classes is None or method != "predict_proba" or len(np.unique(answers.y)) < 2:
            return self._replay(method, answers)
        present = np.isin(self.classes, answers.y)
        output = answers.output[:, present] + np.finfo(float).tiny
        output /= output.sum(axis=1, keepdims=True)
        return self._replay(method, Answers(output, answers.y, answers.weights), self.classes[present])
