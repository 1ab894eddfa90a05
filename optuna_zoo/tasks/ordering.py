"""What ranking and survival share: only the order of a model's predictions counts."""

import re
from dataclasses import replace
from typing import ClassVar

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._text import some
from optuna_zoo._types import Estimator
from optuna_zoo.estimators.common.protocol import library_of
from optuna_zoo.model.output.links import objective_of
from optuna_zoo.tasks.base import Task

# The libraries' own arguments for queries and for validation rows.
_OURS = {"group", "qid", "group_id", "group_weight", "eval_set", "eval_X"}


class Ordering(Task):
    """A subclass also supplies `_can_score`.

    Attributes:
        needed: What some rows must hold in order to be scored, in words.
    """

    losses: ClassVar[re.Pattern[str]]
    needed: ClassVar[str]

    @classmethod
    def claims(cls, estimator: Estimator) -> bool:
        loss = objective_of(estimator) if library_of(estimator) and not is_classifier(estimator) else None
        return isinstance(loss, str) and cls.losses.search(loss) is not None

    def __post_init__(self) -> None:
        if given := [name for name in self.data.fit_params if name.rpartition("__")[2] in _OURS]:
            raise ValueError(
                f"For {self.name}, leave {some(given)} out of the fit parameters. The search validates on "
                "its own folds, and a ranker gets its queries from groups."
            )
        self.feature_task = "regression"
        super().__post_init__()

    def _can_score(self, rows: np.ndarray) -> bool:
        raise NotImplementedError

    def _check_splits(self) -> None:
        """A split is left out if either of its sides has nothing to put in order."""
        plan = self.plan
        splits = [split for split in plan.splits if all(map(self._can_score, split))]
        if not splits:
            raise ValueError(f"No split has {self.needed} on both of its sides. Use fewer, larger folds.")
        if plan.test_rows is not None and not self._can_score(plan.test_rows):
            raise ValueError(f"The test rows lack {self.needed}. Raise test_size.")
        if left_out := len(plan.splits) - len(splits):
            description = f"{plan.description}, less {left_out} without {self.needed}"
            self.plan = replace(plan, splits=splits, description=description)
        super()._check_splits()

    def unit_of(self, answers: list[np.ndarray]) -> float:
        """Each loss has a scale of its own, so a blend measures answers in their standard deviation."""
        return float(np.mean([fold.std() for fold in answers])) or 1.0
