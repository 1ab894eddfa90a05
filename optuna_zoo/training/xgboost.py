"""XGBoost, a round at a time."""

import math

from optuna_zoo._types import Estimator, Params
from optuna_zoo.data.folds import Prepared
from optuna_zoo.training.boosting import BoostingTrainer, Watch


class XGBoostTrainer(BoostingTrainer):
    library = "xgboost"

    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        from xgboost.callback import TrainingCallback

        class AfterRound(TrainingCallback):
            def after_iteration(self, model: object, epoch: int, evals_log: Params) -> bool:
                return watch(next(iter(evals_log["validation_0"].values()))[-1] if valid else math.nan)

        given = {"callbacks": model.callbacks, "eval_metric": model.eval_metric}
        arguments = {**train.fit_params, "sample_weight": train.weights}
        vars(model)["callbacks"] = [*(model.callbacks or []), AfterRound()]
        if valid is not None:
            vars(model)["eval_metric"] = None  # With no metric, XGBoost reports the objective's own loss.
            if "disable_default_eval_metric" in (keywords := getattr(model, "kwargs", None) or {}):
                given["kwargs"] = keywords
                vars(model)["kwargs"] = keywords | {"disable_default_eval_metric": False}
            arguments["eval_set"] = [(valid.X, valid.y)]
            arguments["sample_weight_eval_set"] = None if valid.weights is None else [valid.weights]
            arguments["verbose"] = False
        model.fit(train.X, train.y, **arguments)
        vars(model).update(given)

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        model.get_booster().best_iteration = rounds - 1
        return model

    def relabel(self, fitted: Estimator, name: str, rounds: int) -> None:
        setattr(fitted, name, rounds)  # `set_params` would configure the fitted booster anew, and wrongly.
