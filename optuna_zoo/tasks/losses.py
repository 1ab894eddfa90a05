"""Matches a regressor's loss, its score and the preparation of its target to each other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import make_scorer, mean_pinball_loss, mean_tweedie_deviance

from optuna_zoo._types import Estimator, TargetCoder
from optuna_zoo.data.splits import Split
from optuna_zoo.data.target import TargetScaler
from optuna_zoo.estimators.common.protocol import last_step, library_of
from optuna_zoo.families import ModelSpec
from optuna_zoo.families._losses import DEVIANCES, power_of, quantile_of
from optuna_zoo.model.adjusted_target import AdjustedTarget, UnitMean
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.space import Fixed, Space
from optuna_zoo.tasks.booster_objectives import offset_keys

_SCORES = {
    Loss("absolute"): "neg_mean_absolute_error",
    Loss("pinball", 0.5): "neg_mean_absolute_error",
    Loss("poisson"): "neg_mean_poisson_deviance",
    Loss("gamma"): "neg_mean_gamma_deviance",
}
_LOG_ERRORS = ("mean_squared_log_error", "root_mean_squared_log_error")
_FLOOR = 0.01  # The least prediction, as a share of the mean. With less, a few rows decide a deviance.


def own_score(specs: Iterable[ModelSpec], y: np.ndarray) -> str | Callable[..., float] | None:
    """The score that measures the loss that the user's regressors share, unless it is the squared error."""
    losses, *others = (with_loss(spec, None, y).losses for spec in specs)
    if any(other != losses for other in others):
        return None
    if len(losses) > 1:
        return MeanPinball(tuple(map(quantile_of, losses)))
    if not losses or losses[0].name == "squared" or not _suits(losses[0], y):
        return None
    (loss,) = losses
    if loss in _SCORES:
        return _SCORES[loss]
    if loss.name == "pinball":
        return make_scorer(mean_pinball_loss, greater_is_better=False, alpha=loss.parameter)
    return make_scorer(mean_tweedie_deviance, greater_is_better=False, power=loss.parameter)


def adjusted(target: TargetCoder, spec: ModelSpec, scorings: Sequence[Scoring]) -> TargetCoder:
    """The preparation of the target, such that the scores can judge whatever the model predicts."""
    if spec.family.starts_from_one and spec.followed and power_of(spec.losses[0]) > 1:
        target = UnitMean()
    output = _output(spec, scorings[0])
    floor = None if offset_keys(spec) else _floor(spec, scorings)  # It would have to include the offsets.
    if output is None and floor is None:
        return target
    assert isinstance(target, TargetScaler)
    return AdjustedTarget(target, output=output, floor=floor)


def learnable_splits(
    splits: list[Split], y: np.ndarray, specs: Sequence[ModelSpec], scorings: Sequence[Scoring]
) -> list[Split]:
    """`splits`, less the folds that no trial could pass.

    Zeros alone have no finite deviance, and CatBoost refuses a regression target that is constant.
    """
    losses = [*(scoring.loss for scoring in scorings), *(loss for spec in specs for loss in spec.losses)]
    if any(library_of(last_step(spec.model)) == "catboost" for spec in specs):
        kept = [(train, valid) for train, valid in splits if np.ptp(y[train]) > 0]
    elif any(loss and loss.name in DEVIANCES for loss in losses):
        kept = [(train, valid) for train, valid in splits if y[train].any()]
    else:
        return splits
    if not kept:
        raise ValueError("y has only one value in the training rows of every fold. Use another cv.")
    return kept


@dataclass(frozen=True)
class MeanPinball:
    """The score of a model that predicts several quantiles, a column each."""

    quantiles: tuple[float, ...]
    __name__ = "neg_mean_pinball_loss"

    def __call__(
        self, estimator: Estimator, X: object, y: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> float:
        pairs = zip(estimator.predict(X).T, self.quantiles, strict=True)
        losses = [mean_pinball_loss(y, column, alpha=q, sample_weight=sample_weight) for column, q in pairs]
        return -float(np.mean(losses))


def with_loss(spec: ModelSpec, loss: Loss | None, y: np.ndarray) -> ModelSpec:
    """`spec`, with `loss` fixed in its space if the family has that loss and the user set none."""
    usual = spec.family.usual_loss(y) if spec.by_name else None
    for each in filter(None, (loss, usual)):
        if params := spec.family.loss_params(each, spec.model, spec.arguments):
            added = {name: Fixed(value) for name, value in params.items() if name not in spec.given}
            return replace(spec, entries=Space({**spec.entries, **added}), followed=tuple(added))
    return spec


def _suits(loss: Loss, y: np.ndarray) -> bool:
    power = power_of(loss)
    return bool(power < 1 or y.min() > 0 or (power < 2 and y.min() == 0))


def _output(spec: ModelSpec, scoring: Scoring) -> int | None:
    """Of a model's several outputs, the one that a score of single predictions is about."""
    if spec.family.predicts_variance(spec.given) and scoring.metric is not None:
        return 0
    if len(spec.losses) > 1 and scoring.is_stock:
        wanted = quantile_of(scoring.loss)
        return int(np.argmin([abs(quantile_of(loss) - wanted) for loss in spec.losses]))
    return None


def _floor(spec: ModelSpec, scorings: Sequence[Scoring]) -> float | None:
    if any(loss.name in DEVIANCES for loss in spec.losses) and spec.given.get("link") != "identity":
        return None
    if any(scoring.loss and scoring.loss.name in DEVIANCES for scoring in scorings):
        return _FLOOR
    is_log = any(scoring.metric and scoring.metric.stock_name in _LOG_ERRORS for scoring in scorings)
    return 0.0 if is_log else None
