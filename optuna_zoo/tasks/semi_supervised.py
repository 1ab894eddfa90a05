"""Classification where rows with no label train in every fold, and are never scored."""

from dataclasses import replace

import numpy as np
import pandas as pd

from optuna_zoo._types import Estimator, TargetCoder
from optuna_zoo.data.dataset import plainest
from optuna_zoo.data.gaps import PartialLabelCoder, labelled, refuse_unclear_marker
from optuna_zoo.data.splits import Planner
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.families import ModelSpec
from optuna_zoo.tasks.base import Curve
from optuna_zoo.tasks.classification import Classification


class SemiSupervised(Classification):
    own_options = {"unlabeled": "semi-supervised learning"}

    def _read_target(self) -> Planner:
        labels = self.data.labels
        stated = [last_step(spec.model).get_params().get("unlabeled") for spec in self.specs]
        self._marker = next((m for m in (self.options.unlabeled, *stated) if m is not None), None)
        refuse_unclear_marker(labels, self._marker)
        known = self._known = labelled(labels, self._marker)
        if not known.any():
            raise ValueError("No row has a label. A semi-supervised model needs a few of each class.")
        codes = self._read_labels(plainest(labels[known]))
        places = np.maximum(np.cumsum(known) - 1, 0)  # An unlabelled row borrows a label that is never read.
        self.data = replace(self.data, y=self.data.y[places], known=known)
        self.class_codes = np.where(known, codes[places], len(self.classes))
        return replace(self._planner(self.class_codes), unscored=~known, scarce=known)

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        return PartialLabelCoder(None if pd.isna(self._marker) else self._marker)

    def notes(self, estimator: Estimator) -> list[str]:
        note = (
            f"{self._known.sum():,} rows have a label. The other {(~self._known).sum():,} are never scored."
        )
        return [note, *super().notes(estimator)]
