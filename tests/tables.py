"""Generated data, and a quiet `tune`."""

import optuna_zoo as oz
from optuna_zoo.testing.tables import messy_table, numeric_table

__all__ = ["messy_table", "numeric_table", "tune"]


def tune(model, X=None, y=None, **options):
    defaults = {"n_trials": 4, "random_state": 0, "verbose": 0, "n_jobs": 1}
    if not isinstance(model, oz.Objective):
        defaults["preprocess"] = "plain"
    return oz.tune(model, X, y, **defaults | options)
