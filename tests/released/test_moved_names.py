"""The names that earlier pickles and scripts use still lead somewhere."""

import importlib
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from tables import numeric_table

from optuna_zoo._migration.moved import MOVED
from optuna_zoo.model.first_rounds import FirstRounds

# As `to_code` wrote it under format 2.
SCRIPT = """
from optuna_zoo.estimators import AsGiven, PreparedModel, TargetScaler
from optuna_zoo.estimators.adjusted_target import AdjustedTarget
from sklearn.linear_model import Ridge

model = PreparedModel(
    model=Ridge(), features=AsGiven(), target=AdjustedTarget(target=TargetScaler(), shift=1.5)
)
model.fit(X, y)
"""


@pytest.mark.parametrize("old", MOVED)
def test_a_row_leads_from_a_module_that_is_gone_to_one_that_exists(old):
    (module, _, name), home = old.partition(":"), MOVED[old].partition(":")[0]
    gone = importlib.import_module(f"optuna_zoo.{module}")
    assert not hasattr(gone, "__file__") and importlib.import_module(f"optuna_zoo.{home}").__file__
    assert not name or getattr(gone, name).__module__ == f"optuna_zoo.{home}"


def test_a_script_with_a_shifted_target_runs():
    X, y = numeric_table("regression")
    exec(SCRIPT, names := {"X": X, "y": y})
    bare, model = Ridge().fit(X, y), clone(names["model"]).fit(X, y)
    np.testing.assert_allclose(model.predict(X), bare.predict(X) + 1.5)
    assert model.intercept_ == pytest.approx(bare.intercept_ + 1.5)


def test_a_catboost_blend_finds_its_fold_models_class():
    assert pickle.loads(b"coptuna_zoo.training.catboost\nFirstRounds\n.") is FirstRounds
