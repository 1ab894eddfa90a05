"""XGBoost, a round at a time."""

import math
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator, Params, Table
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.model.fitting.orderings import for_library, is_ordering, train_xgboost
from optuna_zoo.training.binned import Trees, binned_once, n_classes
from optuna_zoo.training.boosting import BoostingTrainer, Watch, ranking_loss

if TYPE_CHECKING:
    from xgboost import DMatrix

_KNOWN = (
    "objective quantile_alpha tweedie_variance_power n_estimators learning_rate grow_policy max_depth "
    "max_leaves min_child_weight subsample colsample_bytree colsample_bylevel colsample_bynode reg_lambda "
    "reg_alpha gamma max_cat_to_onehot scale_pos_weight enable_categorical missing random_state n_jobs "
    "verbosity"
)


class XGBoostTrainer(BoostingTrainer):
    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        from xgboost.callback import TrainingCallback

        class AfterRound(TrainingCallback):
            def after_iteration(self, model: object, epoch: int, evals_log: Params) -> bool:
                return watch(next(iter(evals_log["validation_0"].values()))[-1] if valid else math.nan)

        if is_ordering(train):
            held = valid and for_library(model, valid)
            train_xgboost(model, train, held, [AfterRound()], ranking_loss(valid))
            return
        given = {"callbacks": model.callbacks, "eval_metric": model.eval_metric}
        arguments = {**train.fit_params, "sample_weight": train.weights}
        vars(model)["callbacks"] = [AfterRound()]
        if valid is not None:
            vars(model)["eval_metric"] = None  # With no metric, XGBoost reports the objective's own loss.
            arguments["eval_set"] = [(valid.X, valid.y)]
            arguments["sample_weight_eval_set"] = None if valid.weights is None else [valid.weights]
            arguments["verbose"] = False
        model.fit(train.X, train.y, **arguments)
        vars(model).update(given)

    def shares_bins(self, model: Estimator) -> bool:
        params = {name: value for name, value in model.get_params().items() if value is not None}
        own_loss = is_classifier(model) and model.objective != "binary:logistic"
        seeded = isinstance(model.random_state, int)
        return params.keys() <= set(_KNOWN.split()) and math.isnan(model.missing) and seeded and not own_loss

    def boost_binned(self, model: Estimator, fold: Fold, watch: Watch) -> Trees:
        from xgboost import Booster, QuantileDMatrix, config_context

        params = model.get_xgb_params()
        if (classes := n_classes(fold)) > 2:
            params |= {"objective": "multi:softprob", "num_class": classes}

        def matrix(rows: Prepared, like: "DMatrix | None" = None) -> "DMatrix":
            options = {"enable_categorical": model.enable_categorical, "nthread": model.n_jobs}
            made = QuantileDMatrix(rows.X, rows.y, weight=rows.weights, ref=like, **options)
            made.feature_names = None  # They would be compared again in each round.
            return made

        def answers(X: Table, rounds: int, margins: bool) -> np.ndarray:
            return booster.inplace_predict(
                X, (0, rounds), "margin" if margins else "value", validate_features=False
            )

        with config_context(verbosity=model.verbosity):
            (train, valid), saved = binned_once(
                fold, "xgboost", lambda: (own := matrix(fold.train), matrix(fold.validation, own))
            )
            booster = Booster(params, [train, valid])
            for number in range(model.n_estimators):
                booster.update(train, number)
                if watch(float(booster.eval(valid, iteration=number).rpartition(":")[2])):
                    break
        return Trees(answers, classes > 0, saved)

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        model.get_booster().best_iteration = rounds - 1
        return model

    def relabel(self, fitted: Estimator, name: str, rounds: int) -> None:
        setattr(fitted, name, rounds)  # `set_params` would configure the fitted booster anew, and wrongly.
