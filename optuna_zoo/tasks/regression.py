"""One amount for each row."""

from dataclasses import replace

from optuna_zoo._types import ScorerLike, TargetCoder
from optuna_zoo.data.dataset import as_vector
from optuna_zoo.data.skew import SkewedTarget
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.target import TargetScaler, as_amounts
from optuna_zoo.families import ModelSpec
from optuna_zoo.families._losses import quantile_of
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.output.interval import Interval
from optuna_zoo.model.output.shift import QuantileShift
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks import losses
from optuna_zoo.tasks.base import Curve, Task, checked_scoring


class Regression(Task):
    """Models train on the loss that the score measures. Without a score, their own loss is the score."""

    name = "regression"
    estimator_type = "regressor"

    def _read_target(self) -> Planner:
        y = as_amounts(as_vector(self.data.y, "y", self.data.X))
        self.data, self.feature_task = replace(self.data, y=y), self.name
        return self._planner()

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        own = losses.own_score(self.specs, self.data.y) if scoring is None and self.data.y.ndim == 1 else None
        return checked_scoring(self, scoring, own or "neg_root_mean_squared_error")

    def _check_splits(self) -> None:
        splits = losses.learnable_splits(self.plan.splits, self.data.y, self.specs, self.goals.every_scoring)
        if left_out := len(self.plan.splits) - len(splits):
            description = f"{self.plan.description}, less {left_out} that trained on a constant y"
            self.plan = replace(self.plan, splits=splits, description=description)
        super()._check_splits()

    def suited(self, spec: ModelSpec) -> ModelSpec:
        return losses.with_loss(spec, self.scoring.loss, self.data.y) if self.data.y.ndim == 1 else spec

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        plain = TargetScaler("never")
        if self.options.preprocess and spec.allows_target_scaling:
            plain = TargetScaler("always" if spec.family.preparation.scale_target else "extreme")
        target = SkewedTarget(plain.when, curve) if curve else plain
        return losses.adjusted(target, spec, self.goals.every_scoring)

    def output_steps(self) -> list[OutputStep]:
        if self.data.y.ndim > 1:
            return []
        loss = self.scoring.loss
        shifts = [QuantileShift(quantile_of(loss))] if loss is not None and loss.name == "pinball" else []
        return [*shifts, Interval()]
