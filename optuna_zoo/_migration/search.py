"""`ZooSearchCV` of format 1."""

from optuna_zoo._migration import State, upgrades


@upgrades("ZooSearchCV")
def _search(state: State) -> None:
    state.pop("_sklearn_version", None)
    state.update(patience=None, first_trials=None, columns=None, refit=True)
    if "_findings" in state:
        schema = getattr(state["_findings"].single.features_, "schema_", None)
        state["column_kinds_"] = None if schema is None else schema.kinds
        state.update(oof_predictions_=None, n_splits_=len(state["splits_"]))
