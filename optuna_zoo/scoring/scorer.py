"""The scorer: which one, whether it suits the task, and how it copes with folds that lack a class."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import is_regressor

from optuna_zoo._migration import Stored
from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import did_you_mean, some
from optuna_zoo._types import Estimator, ReadOnlyParams, ScorerLike, Table
from optuna_zoo.data.target import TaskName, as_numbers, label_codes, matched, ordinary_labels
from optuna_zoo.estimators.common.requests import declines_weights
from optuna_zoo.model.output.base import OutOfFold
from optuna_zoo.model.output.cut import positive_score
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.answers import Answers
from optuna_zoo.scoring.cut_tuner import CutTuner, gains_from_cut
from optuna_zoo.scoring.formulas import FORMULAS
from optuna_zoo.scoring.metric import Loss, Metric
from optuna_zoo.scoring.routing import is_routing, score_requests
from optuna_zoo.space.labels import describe

Scorer = Callable[..., float]
Asked = tuple[str, Answers]  # With the name of the method that answered, or `_POSITIVE_SCORE`.
_CHECKED_ROWS = 1000
_POSITIVE_SCORE = (
    "positive_score"  # The positive class's probability or margin, which a cut turns into labels.
)
_PROPER = ("log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score")
_RANKING = ("roc_auc_score", "average_precision_score")
_PROBE_ROWS = 500


def get_scorer(scoring: ScorerLike) -> Scorer:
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


def needs_probabilities(scorer: Scorer) -> bool:
    metric = Metric.of(scorer)
    return metric is not None and metric.methods == ("predict_proba",)


def task_of_scoring(scoring: ScorerLike | None) -> TaskName | None:
    metric = None if scoring is None else Metric.of(get_scorer(scoring))
    return None if metric is None else metric.task


def stated_positive(scoring: ScorerLike | None) -> Hashable:
    """The class that the user's scorer names as the positive one, if it does."""
    metric = None if scoring is None else Metric.of(get_scorer(scoring))
    if metric is None:
        return None
    parameter = inspect.signature(metric.function).parameters.get("pos_label")
    default = parameter.default if parameter and metric.stock_name is None else None
    return metric.options.get("pos_label", None if default is inspect.Parameter.empty else default)


def takes_weights(function: Callable[..., object]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


class Scoring(Stored):
    """A scorer checked against the task.

    Attributes:
        mode: "plain" calls the scorer on each fold. When some fold lacks a class and the scorer minds,
            "padded" adds a row of weight zero for each class. Where the score is undefined all the same,
            as ROC AUC is, "pooled" scores the predictions of all folds together.
        is_stock: It is one of scikit-learn's metrics, which looks only at a model's answers.
        is_trusted: It is that, or one of ours, and so will not hang.
        ranks: It never asks for `predict`, so a detector needs no threshold.
        positive: Of two `classes`, the one that a score such as F1 is about.
        cut: If the cut is tuned, what chooses it. The answers of all folds then go to `scores` together.
        requests: For each keyword that the scorer wants under metadata routing, the name that it comes by.
        omits_y: The scorer takes only a model and `X`, as it may where there is no target.
        is_weighted: It gets `sample_weight`. Under metadata routing, it may decline that.
    """

    omits_y = False
    is_weighted = True

    def __init__(
        self,
        scoring: ScorerLike,
        task: TaskName | None,
        classes: np.ndarray | None,
        name: str = "",
        positive: Hashable = None,
    ) -> None:
        self.scorer = get_scorer(scoring)
        self.classes = classes
        self.positive = positive
        self.cut: CutTuner | None = None
        metric = self.metric = Metric.of(self.scorer)
        if metric is not None and positive is not None and _lacks_positive(metric, positive):
            self.scorer = metric.scorer(pos_label=positive)
        self.omits_y = task == "reduction" and _takes_two_arguments(self.scorer)
        self.requests = score_requests(scoring)
        if is_routing():
            takes = takes_weights(metric.function if metric else self.scorer)
            self.is_weighted = takes and not declines_weights(scoring, "score")
        self.is_stock = metric is not None and metric.stock_name is not None and not self.requests
        self.is_trusted = self.is_stock
        self.is_named = isinstance(scoring, str)
        self.name = name or (
            scoring if isinstance(scoring, str) else _name_of(metric.function if metric else scoring)
        )
        self._formula = FORMULAS.get(scoring) if isinstance(scoring, str) else None
        self._methods = list(metric.methods) if metric else ["predict"]
        self.needs_probabilities = needs_probabilities(self.scorer)
        self.ranks = self.is_stock and "predict" not in self._methods
        self.rewards_class_weights = metric is None or metric.stock_name not in ("accuracy_score", *_PROPER)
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

    @property
    def loss(self) -> Loss | None:
        """The loss that a stock score of regression measures."""
        return None if self.metric is None else self.metric.loss

    @property
    def needs_all_folds(self) -> bool:
        """Whether a trial is scored by `ask` for each fold and then `scores`, rather than by `score`."""
        return self.mode == "pooled" or self.cut is not None or bool(self.requests)

    @property
    def only_asks(self) -> bool:
        """Whether it looks at nothing but the model's answers about the rows that it is given."""
        return self.metric is not None or self.cut is not None

    @property
    def judges_probabilities(self) -> bool:
        """Whether the score is best for true probabilities, and not only for their order."""
        return self.metric is not None and self.metric.stock_name in _PROPER

    def reads_labels(self, rows: Answers) -> bool:
        """Whether the score follows from what `predict` says. A plain function is tried on `rows`."""
        if self.metric is not None:
            return self._methods == ["predict"]
        probes = self._probes(rows)
        return probes is not None and bool(np.ptp(probes[0]) > 0)

    def best_cut(self, rows: Answers) -> CutTuner | None:
        """What tunes the cut for this score, if it has any to gain."""
        if self.positive is None or self.classes is None or not self.reads_labels(rows):
            return None
        if self.metric is not None and self.is_stock:
            gains = gains_from_cut(self.metric)
        else:
            probes = self._probes(rows)
            with no_warnings():
                gains = probes is not None and np.corrcoef(*probes)[0, 1] < 1 - 1e-9  # Else it is accuracy.
            gains = gains and not self._is_one_sided(rows)
        negative = self.classes[self.classes != self.positive][0]
        return CutTuner(self._judge, self.metric, negative, self.positive) if gains else None

    def _is_one_sided(self, rows: Answers) -> bool:
        """Whether one kind of mistake is free, as under precision or recall, so an extreme cut is best."""
        assert self.classes is not None
        rows = self._sample(rows)
        try:
            perfect = self._judge(replace(rows, output=rows.y))
        except (ZeroDivisionError, ValueError):  # As an odds ratio is, it may be undefined with no mistakes.
            return False
        for label, other in (self.classes, self.classes[::-1]):
            labels = rows.y.copy()
            labels[np.flatnonzero(rows.y == label)[1:]] = other
            if (labels != rows.y).any() and self._judge(replace(rows, output=labels)) == perfect < np.inf:
                return True
        return False

    def _sample(self, rows: Answers) -> Answers:
        assert self.classes is not None
        rng = np.random.default_rng(0)
        picks = [rng.permutation(np.flatnonzero(rows.y == label))[:_PROBE_ROWS] for label in self.classes]
        return rows.part(np.sort(np.concatenate(picks)))

    def _probes(self, rows: Answers) -> tuple[list[float], list[float]] | None:
        """The scores and accuracies of made-up labels. None if the scorer asks for more than labels."""
        assert self.classes is not None
        rng, rows = np.random.default_rng(0), self._sample(rows)
        y = rows.y
        scores, accuracies = [], []
        for right, share in ((0.9, 0.5), (0.6, 0.1), (0.6, 0.9), (0.2, 0.3), (0.2, 0.7)):
            guesses = self.classes[(rng.random(len(y)) < share).astype(int)]
            labels = np.where(rng.random(len(y)) < right, y, guesses)
            try:
                scores.append(self._judge(replace(rows, output=labels)))
            except Exception:  # The user's function may fail in any way on a model that only predicts.
                return None
            accuracies.append(float(np.mean(labels == y)))
        return scores, accuracies

    def _judge(self, answers: Answers) -> float:
        with no_warnings():
            return (
                self._padded("predict", answers)
                if self.mode == "padded"
                else self._replay("predict", answers)
            )

    def check(self, y: np.ndarray, weights: np.ndarray | None, validation_rows: Sequence[np.ndarray]) -> None:
        """Score made-up answers, to fail before the first trial and to choose `mode`."""
        weights = self._own(weights)
        if weights is not None and not takes_weights(self.metric.function if self.metric else self.scorer):
            raise ValueError(f"The scorer {self.name} takes no sample_weight. Add that argument to it.")
        if weights is not None and not all(weights[rows].any() for rows in validation_rows):
            raise ValueError(
                "sample_weight is zero in all validation rows of a fold. Drop the rows of weight zero."
            )
        if not self.is_stock:
            return
        method = self._methods[-1]

        def problem(rows: np.ndarray, score: Callable[[str, Answers], float]) -> str | None:
            if self.classes is not None:
                rows = _some_of_each_class(rows, y, weights)
            answers = Answers(
                self._made_up(method, y[rows]), y[rows], None if weights is None else weights[rows]
            )
            try:
                with no_warnings():
                    return "it is undefined on these rows" if np.isnan(score(method, answers)) else None
            except (TypeError, ValueError) as error:
                return str(error).rstrip(".")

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

    def _own(self, weights: np.ndarray | None) -> np.ndarray | None:
        return weights if self.is_weighted else None

    def _advice(self) -> str:
        if self.classes is None:
            return "Choose another scorer."
        if len(self.classes) > 2:
            return "With several classes, use a scorer such as 'f1_macro' or 'roc_auc_ovr'."
        return "To name the positive class, pass pos_label."

    def _made_up(self, method: str, y: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return np.full(y.shape, y.mean(axis=0))
        if method == "predict":
            return y
        k = len(self.classes)
        probabilities = (np.eye(k)[label_codes(y, self.classes)] + 1) / (k + 1)
        return probabilities[:, 1] if method == "decision_function" and k == 2 else probabilities

    def score(self, estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None) -> float:
        """One fold's score."""
        weights = self._own(weights)
        if self._formula is not None and (score := self._formula(estimator, X, y, weights)) is not None:
            return score
        if self.mode == "padded":
            return self._padded(*self.ask(estimator, X, y, weights))
        return self._plain(estimator, X, y, weights)

    def score_new_rows(
        self,
        estimator: Estimator,
        X: Table,
        y: np.ndarray,
        weights: np.ndarray | None,
        params: ReadOnlyParams | None = None,
    ) -> float:
        """The score on rows that `check` did not see. `estimator` and `y` have the user's own labels."""
        weights = self._own(weights)
        if self.classes is not None:
            y = matched(y, estimator.classes_)
        elif y is not None and is_regressor(estimator):
            y = as_numbers(y)
        if not self.is_stock or self.classes is None:
            return self._plain(estimator, X, y, weights, params)
        method, answers = self._ask(estimator, X, y, weights)
        if not ordinary_labels(own := estimator.classes_):
            output = label_codes(answers.output, own) if method == "predict" else answers.output
            answers = Answers(output, label_codes(y, own), weights)
        if method == "predict" or np.isin(self.classes, answers.y).all():
            return self._replay(method, answers)
        ranks = self.metric is not None and self.metric.stock_name in _RANKING
        return (self._among_present if ranks else self._padded)(method, answers)

    def _plain(
        self,
        estimator: Estimator,
        X: "Table | None",
        y: np.ndarray,
        weights: np.ndarray | None,
        params: ReadOnlyParams | None = None,
    ) -> float:
        scorer = self.scorer
        metadata = {
            keyword: params[name] for keyword, name in self.requests.items() if params and name in params
        }
        if metadata and (metric := Metric.of(scorer)):  # As options, they need no routing in a worker.
            scorer = metric.scorer(**metadata)
        weighted = {} if weights is None or "sample_weight" in metadata else {"sample_weight": weights}
        rows = (X,) if self.omits_y else (X, y)
        score = scorer(estimator, *rows, **weighted)
        if isinstance(score, Mapping):
            raise TypeError(
                f"The scorer {self.name} gives several scores. Pass a dict of scorers, one for each of "
                f"{some(score)}, and name the one to optimise with refit."
            )
        return float(score)

    def ask(
        self,
        estimator: Estimator,
        X: Table,
        y: np.ndarray,
        weights: np.ndarray | None,
        params: ReadOnlyParams | None = None,
    ) -> Asked:
        """One fold's answers, for `scores`. `params` is the metadata of its rows."""
        weights = self._own(weights)
        if self.cut is not None and (output := positive_score(estimator, X, self.positive)) is not None:
            reads_rows = self.cut.metric is None or self.metric is None
            return _POSITIVE_SCORE, Answers(output, y, weights, X if reads_rows else None, params or {})
        method, answers = self._ask(estimator, X, y, weights)
        return method, replace(answers, params=params or {})

    def alone(
        self,
        estimator: Estimator,
        X: Table,
        y: np.ndarray,
        weights: np.ndarray | None,
        params: ReadOnlyParams,
    ) -> float:
        """A fold model's score on some rows, with no other fold to go by."""
        if self.needs_all_folds:
            return self.pool([self.ask(estimator, X, y, weights, params)])
        return self.score(estimator, X, y, weights)

    def threshold(self, asked: Sequence[Asked]) -> float | None:
        """The best cut on all the folds' answers, if the cut is tuned."""
        if self.cut is None or asked[0][0] != _POSITIVE_SCORE:
            return None
        return self.cut.best([answers for _, answers in asked])

    def tune_cut(self, oof: OutOfFold) -> float:
        """The best cut on the positive class's out-of-fold shares."""
        assert self.cut is not None and self.classes is not None
        data, place = oof.data, list(self.classes).index(self.positive)
        weights = self._own(data.score_params.get("sample_weight", data.weights))
        every = Answers(data.y, data.y, weights, data.X, data.score_params)
        return self.cut.best(
            [replace(every.part(rows), output=shares[:, place]) for rows, shares in oof.folds]
        )

    def _ask(self, estimator: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None) -> Asked:
        method = next((m for m in self._methods if hasattr(estimator, m)), self._methods[0])
        return method, Answers(getattr(estimator, method)(X), y, weights, None if self.metric else X)

    def scores(self, asked: Sequence[Asked]) -> tuple[list[float], float]:
        """The folds' scores, none if they are pooled, and the value. Any number of folds will do."""
        if self.cut is not None and asked[0][0] == _POSITIVE_SCORE:
            asked = [("predict", fold) for fold in self.cut.cross_fitted([answers for _, answers in asked])]
        if self.mode == "pooled":
            return [], self._among_present(asked[0][0], Answers.joined([answers for _, answers in asked]))
        with no_warnings():
            scores = [(self._padded if self.mode == "padded" else self._replay)(*fold) for fold in asked]
        return scores, float(np.mean(scores))

    def pool(self, asked: Sequence[Asked]) -> float:
        return self.scores(asked)[1]

    def _replay(self, method: str, answers: Answers, classes: np.ndarray | None = None) -> float:
        estimator = Replay({method: answers.output}, self.classes if classes is None else classes, answers.X)
        return self._plain(estimator, answers.X, answers.y, answers.weights, answers.params)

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


def _some_of_each_class(rows: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Few enough to score quickly, but with every class, and with its weight if it has any."""
    kinds = pd.DataFrame({"label": y[rows], "has weight": weights is None or weights[rows] != 0})
    return rows[~kinds.duplicated().to_numpy() | (np.arange(len(rows)) < _CHECKED_ROWS)]


def _lacks_positive(metric: Metric, positive: Hashable) -> bool:
    """Whether `metric` takes a positive class, was given none, and would not assume this one."""
    parameter = inspect.signature(metric.function).parameters.get("pos_label")
    return parameter is not None and "pos_label" not in metric.options and parameter.default != positive


def _takes_two_arguments(scorer: Scorer) -> bool:
    parameters = inspect.signature(scorer).parameters.values()
    return [p.kind for p in parameters] == [inspect.Parameter.POSITIONAL_OR_KEYWORD] * 2


def _name_of(function: Callable[..., float]) -> str:
    return getattr(function, "__name__", None) or describe(function)[:60]
