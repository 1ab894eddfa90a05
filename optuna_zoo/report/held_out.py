"""Answers about rows that no fit saw, in the form that the paired bootstrap scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import rankdata

from optuna_zoo._types import Table
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.splits import Split
from optuna_zoo.data.table import take
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.paired import RowScore, row_score
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import Task

Outputs = dict[str, np.ndarray]  # What each of a model's methods said, by its name.
_RANKING = ("roc_auc_score", "average_precision_score")


@dataclass(frozen=True)
class HeldOut:
    """The validation rows of all folds, one fold after the other, or the test rows.

    Attributes:
        folds: The positions of each fold's rows in the user's table.
        truths: Each fold's target and weights.
        ties: The groups, copies and time of the whole table.
        X: The whole table, if the scorer may read it.
    """

    scoring: Scoring
    classes: np.ndarray | None
    folds: list[np.ndarray]
    truths: list[tuple[np.ndarray, np.ndarray | None]]
    ties: InnerSplitter
    X: "Table | None" = field(repr=False)

    @classmethod
    def of(cls, task: Task, splits: Sequence[Split]) -> "HeldOut":
        scoring = task.scoring
        reads_rows = scoring.metric is None or (scoring.cut is not None and scoring.cut.metric is None)
        folds, truths = [valid for _, valid in splits], list(map(task.validation, splits))
        return cls(scoring, task.classes, folds, truths, task.data.inner, task.data.X if reads_rows else None)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.folds)

    @property
    def y(self) -> np.ndarray:
        return np.concatenate([y for y, _ in self.truths])

    def joined(self, folds: Sequence[Outputs]) -> Outputs:
        """Return the folds' outputs as those of one model, which can be scored in one call."""
        scoring, metric = self.scoring, self.scoring.metric
        # A fold's AUC ignores the level of its answers, so the folds are first brought to one level.
        ranks = metric is not None and metric.stock_name in _RANKING and scoring.mode != "pooled"
        join = _levelled if ranks and len(folds) > 1 else np.concatenate
        outputs = {method: join([own[method] for own in folds]) for method in folds[0]}
        if scoring.cut is not None:
            asked = [
                scoring.ask(Replay(own, self.classes), take(self.X, rows), *truth)[1]
                for own, rows, truth in zip(folds, self.folds, self.truths, strict=True)
            ]
            outputs["predict"] = np.concatenate([fold.output for fold in scoring.cut.cross_fitted(asked)])
        return outputs

    def scorer(self, outputs: Outputs) -> RowScore:
        weights = [own for _, own in self.truths if own is not None]
        model, X = Replay(outputs, self.classes), take(self.X, self.rows)
        return row_score(self.scoring, model, X, self.y, np.concatenate(weights) if weights else None)

    def constant(self, outputs: Outputs) -> Outputs:
        """Return the mean of these answers for every row, or the class that scores best."""
        n = len(self.rows)
        constant = {method: np.repeat([_typical(own)], n, axis=0) for method, own in outputs.items()}
        if self.classes is None or len(self.classes) > 2:
            return constant
        options = (constant | {"predict": np.repeat([label], n)} for label in self.classes)
        return max(options, key=lambda option: self.scorer(option)(np.arange(n)))

    def shuffled(self, outputs: Outputs, seed: int) -> Outputs:
        """Return these answers dealt to the rows at random."""
        order = np.random.default_rng(seed).permutation(len(self.rows))
        return {method: own[order] for method, own in outputs.items()}


def _typical(output: np.ndarray) -> np.ndarray:
    if output.dtype.kind == "f":
        return output.mean(axis=0)
    firsts, counts = np.unique(output.astype(str), axis=0, return_index=True, return_counts=True)[1:]
    return output[firsts[counts.argmax()]]


def _levelled(folds: list[np.ndarray]) -> np.ndarray:
    if folds[0].dtype.kind != "f":
        return np.concatenate(folds)
    if folds[0].ndim == 1:
        return np.concatenate([rankdata(own) / (len(own) + 1) for own in folds])
    return np.concatenate([own - own.mean(axis=0) for own in folds]) + np.concatenate(folds).mean(axis=0)
