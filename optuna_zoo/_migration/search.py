"""`ZooSearchCV` of format 1, and the scorer that it holds."""

import math

from optuna_zoo._migration import State, upgrades
from optuna_zoo.scoring.metric import Metric


@upgrades("ZooSearchCV")
def _search(state: State) -> None:
    state.update(patience=None, first_trials=None, columns=None, refit=True)
    state.update(time=None, final_rows="train", threshold="auto", pos_label=None)
    state.update(return_train_score=False, error_score=math.nan)
    if "_findings" in state:
        schema = getattr(state["_findings"].single.features_, "schema_", None)
        state["column_kinds_"] = None if schema is None else schema.kinds
        state.update(oof_predictions_=None, n_splits_=len(state["splits_"]))
        tested = state.get("test_score_")
        state["test_scores_"] = None if tested is None else {state["_findings"].scoring.name: tested}
        state["multimetric_"] = state.get("pareto_front_") is not None


@upgrades("Scoring")
def _scoring(state: State) -> None:
    state.update(metric=Metric.of(state["scorer"]), positive=None, cut=None, requests={})
