"""Where to cut a two-class model's probabilities or margins, so that its labels score best."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from optuna_zoo.estimators.linear.logistic import logistic_regression
from optuna_zoo.scoring.answers import Answers
from optuna_zoo.scoring.metric import Metric

_CUTS_A_CLASS = 100  # Candidates lie at this many quantiles of each class's answers.
_PROBES = 7  # Calls of a scorer that show whether it is a plain sum of costs.
_CALLS = 30  # Calls for each fold of a scorer that is not.
_NEVER_SURE = 1e-6  # Keeps the log-odds of 0 and 1 finite.
Formula = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class CutTuner:
    """Chooses a cut from answers whose `output` rises with the chance of `positive`.

    Attributes:
        judge: Scores answers that hold labels.
        metric: What `judge` measures, if that is known.
    """

    judge: Callable[[Answers], float]
    metric: Metric | None
    negative: Hashable
    positive: Hashable

    def labelled(self, answers: Answers, cut: float | np.ndarray) -> Answers:
        labels = np.array([self.negative, self.positive], dtype=answers.y.dtype)
        return replace(answers, output=labels[(answers.output >= cut).astype(int)])

    def best(self, folds: Sequence[Answers]) -> float:
        """The cut for the deployed model."""
        cuts = self._candidates(folds)
        if _formula(self.metric) is not None:
            folds = [*folds, *self._expected(folds)]
        return self._peak(cuts, sum(self._tally(fold, cuts) for fold in folds))

    def _expected(self, folds: Sequence[Answers]) -> list[Answers]:
        """The rows again, each as positive as a logistic curve expects. That steadies the cut on few rows."""
        every = Answers.joined(folds)
        positives = every.y == self.positive
        if positives.all() or not positives.any():
            return []
        margins = every.output.astype(np.float64)[:, None]
        if margins.min() >= 0 and margins.max() <= 1:
            margins = logit(margins.clip(_NEVER_SURE, 1 - _NEVER_SURE))
        weights = np.ones(len(margins)) if every.weights is None else every.weights
        curve = logistic_regression(C=100).fit(margins, positives, weights / weights.mean())
        shares = zip((self.negative, self.positive), curve.predict_proba(margins).T, strict=True)
        return [
            Answers(every.output, np.full_like(every.y, label), weights * share) for label, share in shares
        ]

    def cross_fitted(self, folds: Sequence[Answers]) -> list[Answers]:
        """Each fold's labels at the cut that suits the other folds. A single fold is halved for this."""
        if len(folds) > 1:
            return list(map(self.labelled, folds, self._cuts_from_others(folds)))
        half = np.empty(len(folds[0].y), dtype=int)
        half[np.argsort(folds[0].y == self.positive, kind="stable")] = np.arange(len(half)) % 2
        halves = [folds[0].part(np.flatnonzero(half == side)) for side in (0, half.max())]
        return [self.labelled(folds[0], np.array(self._cuts_from_others(halves))[half])]

    def _cuts_from_others(self, folds: Sequence[Answers]) -> list[float]:
        cuts = self._candidates(folds)
        tallies = np.array([self._tally(fold, cuts) for fold in folds])
        total = tallies.sum(axis=0)
        return [self._peak(cuts, total - own) for own in tallies]

    def _candidates(self, folds: Sequence[Answers]) -> np.ndarray:
        """Cuts halfway between answers, from one that every row passes to one that none does."""
        every = Answers.joined(folds)
        output = every.output.astype(np.float64)
        positives = every.y == self.positive
        values = np.unique(output)
        shares = np.linspace(0, 1, _CUTS_A_CLASS)
        sides = [output[side] for side in (positives, ~positives) if side.any()]
        marks = np.concatenate([np.quantile(side, shares, method="nearest") for side in sides])
        places = np.setdiff1d(np.searchsorted(values, marks), [0])
        middles = (values[places - 1] + values[places]) / 2
        return np.concatenate([[min(values[0], 0.0)], middles, [np.nextafter(max(values[-1], 1.0), np.inf)]])

    def _counts(self, fold: Answers, cuts: np.ndarray) -> np.ndarray:
        """The weights of the true and false positives, and of the false and true negatives, at each cut."""
        passed = np.searchsorted(cuts, fold.output, side="right")
        weights = np.ones(len(passed)) if fold.weights is None else fold.weights
        positives = fold.y == self.positive
        fn, tn = (
            np.bincount(passed[side], weights[side], len(cuts) + 1).cumsum()
            for side in (positives, ~positives)
        )
        return np.array([fn[-1] - fn, tn[-1] - tn, fn, tn])[:, :-1]

    def _tally(self, fold: Answers, cuts: np.ndarray) -> np.ndarray:
        """What adds up over folds: the counts if there is a formula for them, or else the scores."""
        counts = self._counts(fold, cuts)
        if _formula(self.metric) is not None:
            return counts

        def scores(calls: int) -> tuple[np.ndarray, np.ndarray]:
            places = np.unique(np.linspace(0, len(cuts) - 1, calls).round().astype(int))
            return places, np.array([self._judged(fold, cut) for cut in cuts[places]])

        places, values = scores(_PROBES)
        terms = np.column_stack([np.ones(len(cuts)), counts[0], counts[1]])
        if np.isfinite(values).all():
            line = terms @ np.linalg.lstsq(terms[places], values, rcond=None)[0]
            if np.ptp(values) > 0 and np.abs(line[places] - values).max() <= 1e-9 * np.ptp(values):
                return line
        places, values = scores(_CALLS)
        defined = np.isfinite(values)
        values[~defined] = values[defined].min() if defined.any() else 0.0
        return np.interp(np.arange(len(cuts)), places, values)

    def _judged(self, fold: Answers, cut: float) -> float:
        try:
            return self.judge(self.labelled(fold, cut))
        except (ZeroDivisionError, ValueError):  # It may be undefined where one class is never predicted.
            return np.nan

    def _peak(self, cuts: np.ndarray, tally: Any) -> float:
        if formula := _formula(self.metric):
            with np.errstate(divide="ignore", invalid="ignore"):
                tally = np.nan_to_num(formula(*tally))
        peaks = np.flatnonzero(tally == tally.max())
        return float(cuts[peaks[len(peaks) // 2]])


def gains_from_cut(metric: Metric) -> bool:
    """Whether a cut is worth tuning for one of scikit-learn's scores of labels.

    Some are accuracy by another name. Precision or recall alone is best at a cut that passes one row, or all.
    """
    name, average = metric.stock_name, metric.options.get("average")
    if name == "recall_score":
        return average == "macro"
    accuracies = ("accuracy_score", "zero_one_loss", "hamming_loss")
    one_sided = ("precision_score", "positive_likelihood_ratio", "negative_likelihood_ratio")
    return average != "micro" and name not in (*accuracies, *one_sided)


def _formula(metric: Metric | None) -> Formula | None:
    """A function of the four counts that peaks where `metric` does, for all cuts at once."""
    if metric is None or not metric.greater_is_better or metric.options.get("labels") is not None:
        return None
    if metric.stock_name in ("balanced_accuracy_score", "recall_score"):
        return lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp)
    if metric.stock_name == "matthews_corrcoef":
        return lambda tp, fp, fn, tn: (
            (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        )
    if metric.stock_name not in ("f1_score", "fbeta_score", "jaccard_score"):
        return None
    beta, average = metric.options.get("beta", 1.0), metric.options.get("average", "binary")

    def of_class(hits: np.ndarray, false_alarms: np.ndarray, misses: np.ndarray) -> np.ndarray:
        if metric.stock_name == "jaccard_score":
            return hits / (hits + false_alarms + misses)
        return hits / (hits + (false_alarms + beta**2 * misses) / (1 + beta**2))

    def averaged(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
        if average == "binary":
            return of_class(tp, fp, fn)
        positives, negatives = (tp + fn, tn + fp) if average == "weighted" else (1, 1)
        return positives * of_class(tp, fp, fn) + negatives * of_class(tn, fn, fp)

    return averaged
