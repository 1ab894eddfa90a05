"""What the call says about a classifier's decisions: the positive class, and whether the cut is tuned."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.dataset import Dataset, plainest
from optuna_zoo.data.target import distinct_labels, positive_class
from optuna_zoo.scoring.answers import Answers
from optuna_zoo.scoring.goals import Goals, scores_in
from optuna_zoo.scoring.scorer import stated_positive
from optuna_zoo.tasks.options import Options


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
