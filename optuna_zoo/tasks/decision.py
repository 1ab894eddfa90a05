"""How a classifier's answers become its decisions: the positive class, the cut, and calibration."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.dataset import Dataset, plainest
from optuna_zoo.data.table import take
from optuna_zoo.data.target import distinct_labels, label_codes, positive_class
from optuna_zoo.model.blend import Blend
from optuna_zoo.model.calibration import Sharpening, fit_sharpening, sharpened
from optuna_zoo.scoring.answers import Answers
from optuna_zoo.scoring.goals import Goals, scores_in
from optuna_zoo.scoring.scorer import Scoring, stated_positive
from optuna_zoo.space.labels import plain
from optuna_zoo.tasks.options import Options

# For each fold: its validation rows, and what `Task.answers` gave about them.
OutOfFold = list[tuple[np.ndarray, np.ndarray]]


class Decision:
    """Building one checks `threshold` and `pos_label`. Unless there are two classes, neither may be given.

    Args:
        classes: Those of `data.y`, or None if the task is not to tell classes apart.

    Attributes:
        label: The positive class, in the user's own terms.
        positive: The same, as `data.y` has it.
        is_fixed: The user set the cut.
    """

    def __init__(self, data: Dataset, classes: np.ndarray | None, options: Options) -> None:
        self._data = data
        self._classes = classes
        threshold: Any = options.threshold
        self._threshold = threshold
        self.label: Hashable = None
        self.positive: Hashable = None
        self.is_fixed = isinstance(threshold, Real) and not isinstance(threshold, bool)
        if not (self.is_fixed or threshold is None or threshold == "auto"):
            raise ValueError(f"threshold={threshold!r} is not valid. Pass a number, 'auto' or None.")
        if classes is None or len(classes) != 2:
            if self.is_fixed or options.pos_label is not None:
                name = "threshold" if self.is_fixed else "pos_label"
                raise ValueError(f"{name} is only for a classifier of two classes. Leave it out.")
            return
        labels = plainest(data.labels if data.known is None else data.labels[data.known])
        stated = stated_positive(next(iter(scores_in(options.scoring)), None))
        self._is_stated = stated is not None or options.pos_label is not None
        self.label = positive_class(labels, stated if options.pos_label is None else options.pos_label)
        if stated is not None and positive_class(labels, stated) != self.label:
            raise ValueError(f"pos_label={options.pos_label!r} and the scorer's own, {stated!r}, disagree.")
        self._place = list(distinct_labels(labels)).index(self.label)
        self.positive = classes[self._place]

    def tune_for(self, goals: Goals, rows: np.ndarray) -> None:
        """Give every score of labels the cut that suits the main score, if that gains from one."""
        if self._threshold != "auto" or self.positive is None:
            return
        data, main = self._data, goals.scorings[0]
        known = Answers(data.y, data.y, None, data.X, data.score_params).part(rows)
        if (cut := main.best_cut(known)) is None:
            return
        for scoring in goals.every_scoring:
            if scoring is main or scoring.reads_labels(known):
                scoring.cut = cut
        main.rewards_class_weights = False  # The cut does their job, and leaves the probabilities true.

    def fixed(self, gives_probabilities: bool) -> Params:
        """The parameters of a `PreparedModel` whose cut the user set."""
        if not self.is_fixed:
            return {}
        if gives_probabilities and not 0 <= self._threshold <= 1:
            raise ValueError(
                f"threshold={self._threshold!r} cuts a probability, so it must be between 0 and 1."
            )
        return {"threshold": float(self._threshold), "pos_label": self.positive}

    def labels(self, shares: np.ndarray) -> np.ndarray:
        """What a model with these shares for the classes predicts, before any cut is tuned."""
        assert self._classes is not None
        if not self.is_fixed:
            return self._classes[shares.argmax(axis=1)]
        return self._classes[
            np.where(shares[:, self._place] >= self._threshold, self._place, 1 - self._place)
        ]

    def deploy(self, estimator: Estimator, tuned: float | None) -> None:
        """Set the cut of a model that has the user's own labels: the one they fixed, or else `tuned`."""
        threshold = self._threshold if self.is_fixed else tuned
        if self.label is not None and threshold is not None:
            estimator.set_params(threshold=float(threshold))
        if self.label is not None and (threshold is not None or self._is_stated):
            estimator.set_params(pos_label=self.label)

    def blend_cut(self, scoring: Scoring, blend: Estimator, oof: OutOfFold) -> float | None:
        cut, data = scoring.cut, self._data
        if cut is None or not oof:
            return None
        weights = data.score_params.get("sample_weight", data.weights) if scoring.is_weighted else None
        every = Answers(data.y, data.y, weights, data.X, data.score_params)
        share = cut.best([replace(every.part(rows), output=shares[:, self._place]) for rows, shares in oof])
        return share if hasattr(blend, "predict_proba") else 2 * share - 1

    def calibrate(self, scoring: Scoring, estimator: Estimator, oof: OutOfFold) -> None:
        """Sharpen or soften the probabilities, where the score judges them and that clearly helps."""
        if self._classes is None or self.is_fixed or not scoring.judges_probabilities:
            return
        estimator.set_params(sharpening=self._sharpening(oof, always=False))

    def give_probabilities(self, estimator: Estimator, oof: OutOfFold | None) -> None:
        """Turn the margins of a model that has no probabilities into some. Its labels stay as they are."""
        has_only_margins = hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")
        if self._classes is None or self.is_fixed or not has_only_margins:
            return
        sharpening = self._sharpening(oof, always=True) if oof else (1.0, 0.0)
        estimator.set_params(sharpening=sharpening)
        if (margin := estimator.threshold) is not None:
            share = (margin + 1) / 2 if isinstance(estimator, Blend) else expit(2 * margin)
            shares = np.array([[1 - share, share]]).clip(0, 1)
            estimator.set_params(threshold=float(sharpened(shares, sharpening)[0, 1]))

    def _sharpening(self, oof: OutOfFold, always: bool) -> Sharpening | None:
        assert self._classes is not None
        rows, shares = (np.concatenate(part) for part in zip(*oof, strict=True))
        codes = label_codes(self._data.y[rows], self._classes)
        return fit_sharpening(shares, codes, take(self._data.weights, rows), always)

    def notes(self, estimator: Estimator) -> list[str]:
        notes = []
        if getattr(estimator, "threshold", None) is not None:
            what = "probability" if hasattr(estimator, "predict_proba") else "margin"
            how = "" if self.is_fixed else " Each fold was scored at the cut that suits the others."
            rule = f"predict says {plain(self.label)!r} where its {what} is at least"
            notes.append(f"{rule} {estimator.threshold:.3g}.{how}")
        if getattr(estimator, "sharpening", None) is not None:
            notes.append(
                "The final fit differs from the trial: its probabilities are calibrated on the out-of-fold "
                f"answers, by a power of {estimator.sharpening[0]:g}."
            )
        return notes
