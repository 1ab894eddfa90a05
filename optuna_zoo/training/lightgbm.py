"""LightGBM, a round at a time."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.folds import Fold, Prepared
from optuna_zoo.model.fitting.orderings import for_library
from optuna_zoo.training.binned import Trees, binned_once, n_classes
from optuna_zoo.training.boosting import BoostingTrainer, Watch, ranking_loss

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset
    from lightgbm.callback import CallbackEnv

_BINNING = ("subsample_for_bin", "max_bin", "random_state", "feature_pre_filter")
_WRAPPERS_OWN = ("n_estimators", "importance_type")
_TRAINING = (
    "boosting_type objective alpha tweedie_variance_power learning_rate num_leaves max_depth min_split_gain "
    "min_child_weight min_child_samples subsample subsample_freq colsample_bytree reg_alpha reg_lambda "
    "extra_trees data_sample_strategy top_rate other_rate cat_smooth cat_l2 max_cat_to_onehot "
    "min_data_per_group force_col_wise verbosity n_jobs"
)
_KNOWN = {*_BINNING, *_WRAPPERS_OWN, *_TRAINING.split()}


class LightGBMTrainer(BoostingTrainer):
    def boost(self, model: Estimator, train: Prepared, valid: Prepared | None, watch: Watch) -> None:
        from lightgbm import EarlyStopException

        trees: list[int] = []  # A round whose sample allows no split adds no tree.
        own_loss = ranking_loss(valid)

        def after_round(env: "CallbackEnv") -> None:
            trees.append(cast("Booster", env.model).current_iteration())
            losses = env.evaluation_result_list or []
            if watch(losses[0 if own_loss is None else -1][2] if valid else math.nan):
                raise EarlyStopException(env.iteration, losses)

        arguments = {**train.fit_params, "sample_weight": train.weights, "callbacks": [after_round]}
        if valid is None:
            model.fit(train.X, train.y, **arguments)
            return
        params = model.get_params()
        metrics = {name: params[name] for name in ("metric", "metrics", "metric_types") if name in params}
        model.set_params(**dict.fromkeys(metrics, ""))  # The empty metric is the objective's own loss.
        arguments["eval_set"] = [(valid.X, valid.y)]
        arguments["eval_sample_weight"] = None if valid.weights is None else [valid.weights]
        if (
            own_loss is not None
        ):  # LightGBM's own metric is not read, and would refuse labels that are no grades.
            arguments["eval_set"], arguments["eval_at"] = [(valid.X, np.zeros(len(valid.y)))], [1]
            arguments["eval_group"] = [for_library(model, valid).fit_params["group"]]
            arguments["eval_metric"] = lambda _, predictions: ("own", own_loss(predictions), False)
        model.fit(train.X, train.y, **arguments).set_params(**metrics)
        vars(model)["trees_by_round_"] = trees

    def shares_bins(self, model: Estimator) -> bool:
        params = {name: value for name, value in model.get_params().items() if value is not None}
        own_loss = "objective" in params and is_classifier(model)
        seeded = isinstance(params.get("random_state"), int) and params.get("n_jobs", 0) > 0
        return (
            params.keys() <= _KNOWN and params.get("feature_pre_filter") is False and seeded and not own_loss
        )

    def boost_binned(self, model: Estimator, fold: Fold, watch: Watch) -> Trees:
        from lightgbm import Booster, Dataset

        params = {k: v for k, v in model.get_params().items() if v is not None and k not in _WRAPPERS_OWN}
        if classes := n_classes(fold):
            params |= (
                {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
            )
        params.setdefault("objective", "regression")

        def both() -> tuple["Dataset", "Dataset"]:
            own, held = fold.train, fold.validation
            train = Dataset(own.X, own.y, weight=own.weights, params=params)
            return train.construct(), train.create_valid(
                held.X, held.y, held.weights, params=params
            ).construct()

        (train, valid), saved = binned_once(fold, ("lightgbm", *map(params.get, _BINNING)), both)
        booster = Booster(params, train).add_valid(valid, "validation")
        trees = []
        for _ in range(model.n_estimators):
            booster.update()
            trees.append(booster.current_iteration())
            if watch(booster.eval_valid()[0][2]):
                break

        def answers(X: Table, rounds: int, margins: bool) -> np.ndarray:
            return np.asarray(booster.predict(X, 0, trees[rounds - 1], margins, num_threads=model.n_jobs))

        return Trees(answers, classes > 0, saved)

    def truncated(self, model: Estimator, rounds: int) -> Estimator:
        model.booster_.best_iteration = model.trees_by_round_[rounds - 1]
        return model
