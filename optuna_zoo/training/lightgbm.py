"""LightGBM, a round at a time."""

import math
from typing import TYPE_CHECKING, cast

from optuna_zoo._types import Estimator
from optuna_zoo.data.folds import Prepared
from optuna_zoo.training.boosting import BoostingTrainer, Watch

if TYPE_CHECKING:
    from lightgbm import Booster
    from lightgbm.callback import CallbackEnv


class LightGBMTrainer(BoostingTrainer):
    library = "lightgbm"

    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        from lightgbm import EarlyStopException

        trees: list[int] = []  # A round whose sample allows no split adds no tree.

        def after_round(env: "CallbackEnv") -> None:
            trees.append(cast("Booster", env.model).current_iteration())
            losses = env.evaluation_result_list or []
            if watch(losses[0][2] if valid else math.nan):
                raise EarlyStopException(env.iteration, losses)

        arguments = {**train.fit_params, "sample_weight": train.weights}
        arguments["callbacks"] = [*arguments.get("callbacks", ()), after_round]
        if valid is None:
            model.fit(train.X, train.y, **arguments)
            return
        params = model.get_params()
        metrics = {name: params[name] for name in ("metric", "metrics", "metric_types") if name in params}
        model.set_params(**dict.fromkeys(metrics, ""))  # The empty metric is the objective's own loss.
        arguments["eval_set"] = [(valid.X, valid.y)]
        arguments["eval_sample_weight"] = None if valid.weights is None else [valid.weights]
        model.fit(train.X, train.y, **arguments).set_params(**metrics)
        vars(model)["trees_by_round_"] = trees

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        model.booster_.best_iteration = model.trees_by_round_[rounds - 1]
        return model
