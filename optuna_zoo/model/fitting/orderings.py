"""Hands queries and censored times to a booster, in the form that its library takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Params, TargetCoder
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.relevance import are_grades, checked_queries
from optuna_zoo.estimators.common.protocol import last_step, library_of
from optuna_zoo.model.fitting.inner_splits import fit_plainly
from optuna_zoo.model.fitting.pipelines import fit_earlier_steps
from optuna_zoo.model.output.links import objective_of

if TYPE_CHECKING:
    from xgboost import DMatrix

ORDERINGS = ("ranking", "survival")  # The tasks in which only the order of the predictions counts.


def is_ordering(rows: Prepared) -> bool:
    return rows.target.task in ORDERINGS


def fit_ordering(model: Estimator, train: Prepared) -> None:
    """Fit `model`, which may be a pipeline. Any other model than a booster gets `train.y` as it is."""
    if not library_of(last_step(model)):
        fit_plainly(model, train)
        return
    model, train, _ = fit_earlier_steps(model, train)
    train = for_training(model, train)
    lacks_argument = "label_lower_bound" in train.fit_params or (
        "qid" in train.fit_params and not has_fit_parameter(model, "qid")
    )
    if lacks_argument:
        train_xgboost(model, train, callbacks=model.callbacks)
    else:
        fit_booster(model, train, {**train.fit_params, "sample_weight": train.weights})


def fit_booster(model: Estimator, train: Prepared, arguments: Params) -> None:
    """Call the model's own `fit`. CatBoost would warn that a regression loss ignores the queries."""
    if "group_id" in arguments:
        with no_warnings():
            model.fit(train.X, train.y, **arguments)
    else:
        model.fit(train.X, train.y, **arguments)


def by_query(rows: Prepared) -> Prepared:
    """For ranking, each query's rows together and with their mean weight. Other rows stay as they are."""
    if rows.target.task != "ranking":
        return rows
    queries = checked_queries(rows.inner.queries)
    if rows.weights is not None:
        rows = replace(
            rows, weights=np.bincount(queries, rows.weights)[queries] / np.bincount(queries)[queries]
        )
    return rows if (np.diff(queries) >= 0).all() else rows.part(np.argsort(queries, kind="stable"))


def for_training(model: Estimator, train: Prepared) -> Prepared:
    """As `for_library`, on rows in any order. It may change the gains of the unfitted `model`."""
    train = for_library(model, by_query(train))
    if train.target.task != "ranking" or are_grades(train.y):
        return train
    # The usual gain of these two losses, 2 ** relevance, is only for small grades.
    params, loss = model.get_params(), objective_of(model)
    if loss == "rank:ndcg" and "ndcg_exp_gain" not in params:
        model.set_params(ndcg_exp_gain=False)
    elif "group" in train.fit_params and loss in (None, "lambdarank") and "label_gain" not in params:
        gains, grades = np.unique(train.y, return_inverse=True)
        model.set_params(label_gain=gains.tolist())
        train = replace(train, y=grades)
    return train


def for_library(model: Estimator, rows: Prepared) -> Prepared:
    """`rows`, which come `by_query`, with the labels, weights and fit parameters for this booster."""
    if not is_ordering(rows):
        return rows
    changed = _with_queries if rows.target.task == "ranking" else _with_times
    y, weights, arguments = changed(model, rows)
    return replace(rows, y=y, weights=weights, fit_params={**rows.fit_params, **arguments})


def _with_queries(model: Estimator, rows: Prepared) -> tuple[np.ndarray, np.ndarray | None, Params]:
    queries, library, weights = checked_queries(rows.inner.queries), library_of(model), rows.weights
    _, firsts, sizes = np.unique(queries, return_index=True, return_counts=True)
    if library == "lightgbm":
        return rows.y, weights, {"group": sizes}
    if library == "catboost":
        return rows.y, None, {"group_id": queries, "group_weight": weights}
    if str(objective_of(model)).startswith("rank:"):
        return rows.y, None if weights is None else weights[firsts], {"qid": queries}
    return rows.y, weights, {}


def _with_times(model: Estimator, rows: Prepared) -> tuple[np.ndarray, np.ndarray | None, Params]:
    check_survival_weights(model, rows.weights)
    time, event = rows.y["time"], rows.y["event"]
    if not _predicts_time(model):
        # A Cox loss needs only the order of the times, which survives 32-bit floats and is never zero.
        ranks = 2 * np.unique(time, return_inverse=True)[1] + 1.0
        return np.where(event, ranks, -(ranks + 1)), rows.weights, {}
    time = time / rows.target.unit_
    time = np.maximum(time, time[time > 0].min(initial=1.0) / 2)  # Zero has no logarithm.
    if library_of(model) == "catboost":
        return np.column_stack([time, np.where(event, time, -1)]), rows.weights, {}
    return time, rows.weights, {"label_lower_bound": time, "label_upper_bound": np.where(event, time, np.inf)}


def check_survival_weights(booster: Estimator, weights: np.ndarray | None) -> None:
    """CatBoost takes weights under these losses, but a row with a tiny one still counts in full."""
    if library_of(booster) == "catboost" and weights is not None and np.ptp(weights[weights > 0]):
        raise ValueError("CatBoost's survival losses do not honour sample_weight. Use 'xgboost' or 'cox'.")


def _predicts_time(booster: Estimator) -> bool:
    return "aft" in str(objective_of(booster)).lower()


def target_for(model: Estimator, target: Any) -> TargetCoder:
    """The fitted `target`, set to turn this model's output into a risk if the task is survival."""
    booster = last_step(model)
    if target.task != "survival" or not (library := library_of(booster)):
        return target
    return target.for_output(_predicts_time(booster), exponentiates=library == "xgboost")


def train_xgboost(
    model: Estimator,
    train: Prepared,
    valid: Prepared | None = None,
    callbacks: list[Any] | None = None,
    metric: Callable[[np.ndarray], float] | None = None,
) -> None:
    """Fit through `xgboost.train`, since `XGBRegressor.fit` takes neither queries nor bounds on a time.

    The callbacks see `metric` of the predictions for `valid`, or else the objective's own loss.
    """
    import xgboost

    def matrix(rows: Prepared) -> "DMatrix":
        options = {name: getattr(model, name) for name in ("missing", "enable_categorical", "feature_types")}
        options |= {name: v for name, v in rows.fit_params.items() if name not in ("verbose", "xgb_model")}
        options.setdefault("feature_weights", model.feature_weights)
        return xgboost.DMatrix(rows.X, rows.y, weight=rows.weights, nthread=model.n_jobs, **options)

    params = model.get_xgb_params() | {"eval_metric": None, "disable_default_eval_metric": metric is not None}
    with xgboost.config_context(verbosity=model.verbosity):
        booster = xgboost.train(
            params,
            matrix(train),
            model.get_num_boosting_rounds(),
            evals=[] if valid is None else [(matrix(valid), "validation_0")],
            custom_metric=None if metric is None else lambda scores, _: ("own", metric(scores)),
            verbose_eval=False,
            xgb_model=train.fit_params.get("xgb_model"),
            callbacks=callbacks,
        )
        given = {name: getattr(model, name) for name in ("base_score", "booster", "feature_types")}
        model.load_model(booster.save_raw())
    vars(model).update(given)
