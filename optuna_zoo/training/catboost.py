"""CatBoost, a round at a time."""

import math
import re
from types import SimpleNamespace

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.relevance import Relevance
from optuna_zoo.model.first_rounds import FirstRounds
from optuna_zoo.model.fitting.orderings import fit_booster, for_library
from optuna_zoo.training.boosting import BoostingTrainer, Watch

_NEVER = 10**9
_HIGHER_IS_BETTER = ("NDCG:", "MAP:", "Cox")
_COLUMNS = ("cat_features", "text_features", "embedding_features")


class CatBoostTrainer(BoostingTrainer):
    @property
    def takes_over(self) -> Params:
        """Without validation rows its detectors are idle, and only `use_best_model` is an error."""
        changes = super().takes_over
        name = str(self.patience)
        changes.pop(name, None)
        return changes | {name: False} if name.endswith("use_best_model") else changes

    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        from catboost import Pool

        params = model.get_params()
        own = str(params.get("objective") or params.get("loss_function")).partition(":")[0]
        losses: tuple[str, ...] = (own, "Logloss", "MultiClass", "CrossEntropy", "RMSE")
        if valid is not None and isinstance(valid.target, Relevance):
            # A metric in Python would be called for the training rows too, and stay in the pickled model.
            kind, top = valid.target.score.upper().split("@")
            losses = (f"{kind}:top={top}",)
            model.set_params(eval_metric=losses[0] + (";border=0" if kind == "MAP" else ""))

        def after_iteration(info: SimpleNamespace) -> bool:
            if valid is None:
                return not watch(math.nan)
            metrics = info.metrics["validation"]  # The loss, beside any metrics that the user asked for.
            name = next(name for loss in losses for name in metrics if re.match(f"{loss}([:;]|$)", name))
            return not watch(metrics[name][-1] * (-1 if name.startswith(_HIGHER_IS_BETTER) else 1))

        arguments = {**train.fit_params, "sample_weight": train.weights}
        ours = SimpleNamespace(after_iteration=after_iteration)
        arguments["callbacks"] = [ours]
        if valid is not None:
            held = for_library(model, valid)
            columns = {name: list(params[name]) for name in _COLUMNS if params.get(name) is not None}
            columns |= {name: arguments[name] for name in _COLUMNS if name in arguments}
            arguments["eval_set"] = Pool(held.X, held.y, weight=held.weights, **held.fit_params, **columns)
            arguments["use_best_model"] = False
            arguments["early_stopping_rounds"] = _NEVER  # The mean curve of the folds decides.
        fit_booster(model, train, arguments)

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        return FirstRounds(model, rounds)

    def relabel(self, fitted: Estimator, name: str, rounds: int) -> None:
        """A fitted CatBoost model refuses new parameters."""
